// cp.async and mbarrier.

#include <algorithm>

#include "checks/divergence.hpp"
#include "cupola/support/text.hpp"
#include "execute/access.hpp"
#include "instructions/common.hpp"
#include "instructions/memory.hpp"

namespace cupola::emulator {
namespace {

constexpr uint32_t kMaxCount = (1 << 20) - 1;

/// Reads `count` bytes, and fills the rest with zeros.
Words read_source(const Thread& thread, Address address, unsigned size, unsigned count) {
  if (count == size) return load(thread, locate(thread, Space::global, address, size, false), size);
  Words value;
  for (unsigned i = 0; i < count; ++i) {
    const Word byte = load(thread, locate(thread, Space::global, address + i, 1, false, i == 0 ? size : 1), 1)[0];
    Word& word = value[i / 4];
    word = {word.bits | byte.bits << i % 4 * 8, word.undefined | byte.undefined << i % 4 * 8,
            std::max(word.origin, byte.origin)};
  }
  return value;
}

/// The inputs are the target, the source and the number of bytes to read. The copy lands when its thread waits.
const Op* start_copy(Warp& warp, const Op& op) {
  const unsigned size = op.mode.size;
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Place target = locate_operand(thread, true);
    const uint32_t count = thread.defined(4, "is the size of a copy");
    if (count > size) thread.fail(Fault::Kind::illegal_instruction, concat("a copy of ", size, " bytes reads ", count));
    Words value = count ? read_source(thread, address_in(thread, 2, 0), size, count) : Words{};
    LaneState& state = warp.state(lane);
    state.copies.push_back({&op, target.region, static_cast<uint32_t>(target.offset), state.committed_groups, value});
    const uint32_t bits[] = {value[0].bits, value[1].bits, value[2].bits, value[3].bits};
    if (!warp.is_checked || std::memcmp(bits, target.region->data + target.offset, size) == 0) continue;
    // Until then the target holds no value that can be used.
    for (Word& word : value) word = {word.bits, ~0U, kInFlight | warp.site(op, lane)};
    store(thread, target, size, value);
  }
  return op.next();
}

/// Lands the lane's copies of the groups below `limit`.
void land_copies(Warp& warp, unsigned lane, std::uint64_t limit) {
  std::vector<AsyncCopy>& copies = warp.state(lane).copies;
  auto each = copies.begin();
  for (; each != copies.end() && each->group < limit; ++each) {
    store({warp, *each->op, lane}, {each->region, each->offset}, each->op->mode.size, each->words);
  }
  copies.erase(copies.begin(), each);
}

const Op* commit_copies(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) ++warp.state(lane).committed_groups;
  return op.next();
}

const Op* wait_for_copies(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const std::uint64_t groups = warp.state(lane).committed_groups;
    land_copies(warp, lane, groups - std::min(groups, op.immediate));
  }
  return op.next();
}

enum class Action : std::uint8_t {
  init,
  invalidate,
  arrive,
  arrive_and_drop,
  after_copies,
  arrive_after_copies,
  test,
  test_parity
};

MemoryBarrier& find_barrier(const Thread& thread, Place place) {
  auto& barriers = thread.warp.block->memory_barriers;
  if (place.region->space != Space::shared)
    thread.fail(Fault::Kind::illegal_instruction, "an mbarrier must be in shared memory");
  if (static_cast<Action>(thread.op.mode.variant) == Action::init) return barriers[place.address()] = {};
  const auto found = barriers.find(place.address());
  if (found != barriers.end()) return found->second;
  thread.fail(Fault::Kind::uninitialized,
              concat("the mbarrier at ", place.region->describe(place.address()), " has not been initialized"),
              place.region->name);
}

void arrive(const Thread& thread, MemoryBarrier& barrier, uint32_t count) {
  if (count > barrier.pending) {
    thread.fail(Fault::Kind::illegal_instruction,
                concat(count, " arrive at an mbarrier that waits for ", barrier.pending));
  }
  thread.warp.has_worked = true;
  barrier.pending -= count;
  if (barrier.pending != 0) return;
  barrier.pending = barrier.expected;
  barrier.completed = barrier.arriving;
  ++barrier.phase;
}

/// The state that an arrival gives has the phase in its low word and the pending count in its high one.
const Op* run_mbarrier(Warp& warp, const Op& op) {
  const auto action = static_cast<Action>(op.mode.variant);
  std::array<Place, kLanes> places;
  for (const unsigned lane : LanesOf{warp.active}) {
    places[lane] = locate_operand({warp, op, lane}, true);
    if (action == Action::after_copies || action == Action::arrive_after_copies) land_copies(warp, lane, UINT64_MAX);
  }
  const bool releases = warp.is_checked && action >= Action::arrive && action < Action::test;
  if (releases) fence(warp, warp.active, Scope::block);
  LaneMask unreleased = releases ? warp.active : 0;
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Place place = places[lane];
    MemoryBarrier& barrier = find_barrier(thread, place);
    const uint32_t operand = thread.defined(2, "is an mbarrier's count or phase");
    if (unreleased >> lane & 1) {
      LaneMask lanes = 0;
      for (const unsigned other : LanesOf{unreleased}) lanes |= places[other] == place ? 1U << other : 0;
      barrier.arriving.join(fenced_clock(warp, lanes, Scope::block));
      unreleased &= ~lanes;
    }
    if (action == Action::init) {
      if (operand == 0 || operand > kMaxCount)
        thread.fail(Fault::Kind::illegal_instruction, concat("an mbarrier cannot wait for ", operand));
      barrier.expected = barrier.pending = operand;
      store(thread, place, 8, {});
      continue;
    }
    if (warp.is_checked) check_access(thread, *place.region, place.offset, 8, AccessKind::atomic_read);
    if (action == Action::invalidate) {
      warp.block->memory_barriers.erase(place.address());
    } else if (action >= Action::test) {
      const bool is_complete = (operand ^ barrier.phase) & 1;
      thread.set(0, {is_complete ? ~0U : 0});
      if (is_complete) learn(warp, 1U << lane, barrier.completed);
      if (!is_complete) note_poll(thread, place);
    } else if (action != Action::after_copies) {
      for (unsigned i = 0; i < op.outputs; ++i) thread.set(i, {i == 0 ? barrier.phase : barrier.pending});
      if (action == Action::arrive_and_drop) barrier.expected -= std::min(operand, barrier.expected);
      arrive(thread, barrier, operand);
    }
  }
  return op.next();
}

void emit_mbarrier(Decoder& d, Action action, unsigned address, std::span<const Row> outputs, Row operand) {
  const Space space = d.take_space();
  d.take_type(Type::b64);
  if (space != Space::generic && space != Space::shared) d.unsupported();
  const Pointer pointer = d.pointer(address, space);
  Op& op = d.emit(run_mbarrier, outputs, std::array{pointer.base.low, pointer.base.high, operand});
  op.mode = {.space = pointer.space, .size = 8, .variant = static_cast<std::uint8_t>(action)};
  op.immediate = pointer.offset;
}

void decode_mbarrier(Decoder& d) {
  if (d.take("init")) return emit_mbarrier(d, Action::init, 0, {}, d.source(1, Type::u32).low);
  if (d.take("inval")) return emit_mbarrier(d, Action::invalidate, 0, {}, kZero);
  if (d.take("pending_count"))
    return emit_move(d, Type::u32, d.destination(0, Type::u32), {d.source(1, d.take_type(Type::b64)).high});
  d.take("cta");
  if (d.take("test_wait")) {
    d.take("acquire");
    const bool has_parity = d.take("parity");
    const Row phase = d.source(2, has_parity ? Type::u32 : Type::b64).low;
    return emit_mbarrier(d, has_parity ? Action::test_parity : Action::test, 1,
                         std::array{d.destination(0, Type::pred).low}, phase);
  }
  const bool drops = d.take_one({"arrive", "arrive_drop"});
  d.take("release");
  d.take("noComplete");
  const Value state = d.destination(0, Type::b64);
  const Row count = d.operand_count() > 2 ? d.source(2, Type::u32).low : d.constant(1);
  emit_mbarrier(d, drops ? Action::arrive_and_drop : Action::arrive, 1, std::array{state.low, state.high}, count);
}

void decode_copy(Decoder& d) {
  const bool is_cached = d.take_one({"cg", "ca"});
  d.take_one({"shared", "shared::cta"});
  d.require("global");
  const bool has_count = d.operand_count() > 3U + d.has("L2::cache_hint");
  take_cache_hints(d, 3 + has_count);
  const std::uint64_t size = d.literal(2);
  if (size != 16 && (!is_cached || (size != 4 && size != 8))) d.invalid(concat("it cannot copy ", size, " bytes"));
  Row count = d.constant(size);
  if (has_count && d.is_predicate(d.operand(3))) {
    count = d.compute(select_handler(), {kZero, count, d.source(3, Type::pred).low}, Flow::bits);
  } else if (has_count) {
    count = d.source(3, Type::u32).low;
  }
  const Pointer to = d.pointer(0, Space::shared);
  const Pointer from = d.pointer(1, Space::global);
  const Value source = d.temporary(Type::u64);
  d.emit(add_handler(Type::u64), Type::u64, source, {from.base, d.constant64(from.offset)}, Flow::integer);
  Op& op = d.emit(start_copy, {}, {to.base.low, to.base.high, source.low, source.high, count});
  op.mode = {.space = Space::shared, .size = static_cast<std::uint8_t>(size)};
  op.immediate = to.offset;
}

void decode_cp(Decoder& d) {
  d.require("async");
  if (d.take("mbarrier")) {
    d.require("arrive");
    return emit_mbarrier(d, d.take("noinc") ? Action::arrive_after_copies : Action::after_copies, 0, {}, d.constant(1));
  }
  const auto action = d.take_any({"commit_group", "wait_all", "wait_group"});
  if (!action) return decode_copy(d);
  if (action != 2U) d.emit(commit_copies, Rows32{}, Rows32{});
  const std::uint64_t pending = action == 2U ? d.literal(0) : 0;
  if (action != 0U) d.emit(wait_for_copies, Rows32{}, Rows32{}).immediate = pending;
}

}  // namespace

Opcodes async_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"cp", decode_cp}, {"mbarrier", decode_mbarrier}};
  return kOpcodes;
}

}  // namespace cupola::emulator
