// Atomics, volatile accesses and fences.

#include <algorithm>
#include <cmath>

#include "checks/definedness.hpp"
#include "checks/divergence.hpp"
#include "execute/access.hpp"
#include "instructions/common.hpp"
#include "instructions/float_formats.hpp"
#include "instructions/half.hpp"
#include "instructions/memory.hpp"

namespace cupola::emulator {
namespace {

enum class Update : std::uint8_t { add, both, either, exclusive, min, max, increment, decrement, exchange, compare };

Scope scope_of(const Op& op) { return op.mode.flags & kBlockScope ? Scope::block : Scope::device; }

/// Where each active lane's address points.
class Places {
 public:
  Places(Warp& warp, const Op& op, bool writes) : warp_(warp) {
    for (const unsigned lane : LanesOf{warp.active}) places_[lane] = locate_operand({warp, op, lane}, writes);
  }

  Place operator[](unsigned lane) const { return places_[lane]; }

  /// Calls `action` for each run of lanes that share a place.
  void each_run(void (*action)(Warp&, LaneMask, const Place&)) const {
    for (LaneMask rest = warp_.active; rest;) {
      const Place place = places_[*LanesOf{rest}];
      LaneMask run = 0;
      for (; rest && places_[*LanesOf{rest}] == place; rest &= rest - 1) run |= 1U << *LanesOf{rest};
      if (place.region->cells) action(warp_, run, place);
    }
  }

 private:
  Warp& warp_;
  std::array<Place, kLanes> places_;
};

void before_write(Warp& warp, const Op& op, const Places& places, bool is_lock) {
  if (!warp.is_checked) return;
  note_store(warp, op);
  if (op.mode.flags & kReleases) fence(warp, warp.active, scope_of(op));
  // A block's accesses to its shared memory keep their order, so a lock there works without a fence.
  if (is_lock && places[warp.first_lane()].region->space == Space::shared) fence(warp, warp.active, Scope::block);
  if (warp.block->order.fence_time[0] != 0) places.each_run(release_at);
}

uint64_t atomic_float_sum(uint64_t a, uint64_t b, Type type, bool is_global) {
  if (is_half(type)) return add_halves(a, b, type);
  if (type == Type::f64) {
    const auto x = std::bit_cast<double>(a);
    const auto y = std::bit_cast<double>(b);
    if (!std::isunordered(x, y)) return std::isnan(x + y) ? 0xFFF8000000000000 : std::bit_cast<uint64_t>(x + y);
    return is_global ? (std::isnan(y) ? b : a) : (std::isnan(x) ? a : b) | kQuietBit;
  }
  // Only global memory's adder flushes subnormals.
  const auto single = [&](uint64_t bits) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(is_global ? flush(bits, type) : bits));
  };
  const float sum = single(a) + single(b);
  return std::isnan(sum) ? 0x7FFFFFFF : std::bit_cast<std::uint32_t>(single(std::bit_cast<std::uint32_t>(sum)));
}

uint64_t updated(const Mode& mode, uint64_t old, uint64_t b, uint64_t c, bool is_global) {
  const unsigned bits = bits_of(mode.type);
  const auto is_less = [&](uint64_t x, uint64_t y) {
    return is_signed(mode.type) ? sign_extend(x, bits) < sign_extend(y, bits) : x < y;
  };
  switch (static_cast<Update>(mode.variant)) {
    case Update::add:
      return is_float(mode.type) ? atomic_float_sum(old, b, mode.type, is_global) : (old + b) & low_bits(bits);
    case Update::both: return old & b;
    case Update::either: return old | b;
    case Update::exclusive: return old ^ b;
    case Update::min: return is_less(b, old) ? b : old;
    case Update::max: return is_less(old, b) ? b : old;
    case Update::increment: return old >= b ? 0 : old + 1;
    case Update::decrement: return old == 0 || old > b ? b : old - 1;
    case Update::exchange: return b;
    default: return old == b ? c : old;
  }
}

/// Returns the old value and the new. The host may be using the same word.
template <class T>
std::pair<uint64_t, uint64_t> update(const Mode& mode, Place place, uint64_t b, uint64_t c) {
  auto* word = reinterpret_cast<T*>(place.region->data + place.offset);
  const bool is_global = place.region->space == Space::global;
  T old = __atomic_load_n(word, __ATOMIC_ACQUIRE);
  for (;;) {
    const auto value = static_cast<T>(updated(mode, old, b, c, is_global));
    if (!is_global) *word = value;
    if (!is_global || value == old ||
        __atomic_compare_exchange_n(word, &old, value, true, __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE)) {
      return {old, value};
    }
  }
}

/// The shadow of an atomic's new value, from those of the old one and of its operands.
Words updated_shadow(const Thread& thread, const Words& old, bool has_changed) {
  const auto kind = static_cast<Update>(thread.op.mode.variant);
  if (kind == Update::exchange) return {thread.word(2), thread.word(3)};
  if (kind == Update::compare && !old[0].undefined && !old[1].undefined) {
    return has_changed ? Words{thread.word(4), thread.word(5)} : old;
  }
  Words result = old;
  for (unsigned i = 0; i < 2; ++i) {
    const Word operand = thread.word(2 + i);
    if (kind == Update::both && !operand.undefined) {
      result[i].undefined &= operand.bits;
    } else if (kind == Update::either && !operand.undefined) {
      result[i].undefined &= ~operand.bits;
    } else {
      for (const Word& input : {old[0], old[1], thread.word(2), thread.word(3)}) spoil(result[i], input);
    }
  }
  return result;
}

const Op* run_atomic(Warp& warp, const Op& op) {
  const Places places(warp, op, true);
  const auto kind = static_cast<Update>(op.mode.variant);
  const unsigned size = op.mode.size;
  before_write(warp, op, places, kind >= Update::exchange);
  bool any_has_changed = false;
  StripeLock lock;
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Place place = places[lane];
    Region& region = *place.region;
    if (region.cells && region.space == Space::global) lock.lock(place.address());
    const auto operand = [&](unsigned i) {
      return uint64_t{warp.input(op, i + 1)[lane]} << 32 | warp.input(op, i)[lane];
    };
    const auto [old, value] = (size == 4   ? update<std::uint32_t>
                               : size == 8 ? update<uint64_t>
                                           : update<std::uint16_t>)(op.mode, place, operand(2), operand(4));
    const bool has_changed = old != value;
    any_has_changed |= has_changed;
    Words result{{{static_cast<std::uint32_t>(old)}, {static_cast<std::uint32_t>(old >> 32)}}};
    if (region.cells) {
      const bool may_wait = !has_changed && kind != Update::add;
      check_access(thread, region, place.offset, size,
                   may_wait                  ? AccessKind::atomic_read
                   : kind == Update::compare ? AccessKind::atomic_retry
                                             : AccessKind::atomic_write);
      if (!region.is_all_defined()) {
        region.extend_defined_prefix();
        load_shadow(thread, place, size, result);
      }
      if (warp.is_tracking || result[0].undefined || result[1].undefined) {
        store_shadow(thread, place, size, updated_shadow(thread, result, has_changed));
      }
    }
    for (unsigned i = 0; i < op.outputs; ++i) thread.set(i, result[i]);
  }
  lock.unlock();
  warp.has_worked |= any_has_changed;
  if (!any_has_changed) note_poll({warp, op, warp.first_lane()}, places[warp.first_lane()]);
  if (warp.is_checked && op.outputs != 0) places.each_run(acquire_at);
  return op.next();
}

Types types_of(Update update) {
  if (update == Update::add) return kLongIntegerTypes | kFloatTypes | kHalfTypes;
  if (update == Update::min || update == Update::max) return kLongIntegerTypes;
  if (update == Update::increment || update == Update::decrement) return Type::u32;
  return update == Update::compare ? kBitTypes : Types{Type::b32, Type::b64};
}

void decode_atomic(Decoder& d) {
  const unsigned address = d.opcode() == "atom" ? 1 : 0;
  Mode mode{.flags = take_scope(d)};
  if (d.take_any({"relaxed", "acquire", "release", "acq_rel"}) > 1U) mode.flags |= kReleases;
  const Space space = d.take_space();
  mode.variant = d.take_one({"add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"});
  const auto update = static_cast<Update>(mode.variant);
  if (space > Space::shared || (address == 0 && update >= Update::exchange)) d.unsupported();
  mode.type = d.take_type(types_of(update));
  if (is_half(mode.type)) d.require("noftz");
  mode.size = bits_of(mode.type) / 8;
  const bool counts = update == Update::add || update == Update::exclusive || update == Update::increment ||
                      update == Update::decrement;
  if (!counts) mode.flags |= kIdempotent;
  take_cache_hints(d, address + 2);
  const Pointer pointer = d.pointer(address, space);
  const Value b = d.source(address + 1, mode.type);
  const Value c = update == Update::compare ? d.source(address + 2, mode.type) : Value{};
  std::vector<Row> outputs;
  if (address) append_rows(outputs, d.destination(0, mode.type), mode.type);
  Op& op = d.emit(run_atomic, outputs, std::array{pointer.base.low, pointer.base.high, b.low, b.high, c.low, c.high});
  op.mode = mode;
  op.mode.space = pointer.space;
  op.immediate = pointer.offset;
  op.role = Role::store;
}

const Op* run_fence(Warp& warp, const Op& op) {
  if (scope_of(op) == Scope::device) std::atomic_thread_fence(std::memory_order_seq_cst);
  if (warp.is_checked) fence(warp, warp.active, scope_of(op));
  return op.next();
}

void decode_fence(Decoder& d) {
  if (d.opcode() == "fence") d.take_any({"sc", "acq_rel", "acquire", "release"});
  const bool is_local = d.take_one({"cta", d.opcode() == "fence" ? "gpu" : "gl", "sys"}) == 0;
  d.emit(run_fence, Rows32{}, Rows32{}).mode.flags = is_local ? kBlockScope : 0;
}

}  // namespace

const Op* load_atomically(Warp& warp, const Op& op) {
  const Places places(warp, op, false);
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Words value = load(thread, places[lane], op.mode.size, AccessKind::atomic_read);
    for (unsigned i = 0; i < op.outputs; ++i) thread.set(i, value[i]);
  }
  std::atomic_thread_fence(std::memory_order_acquire);
  note_poll({warp, op, warp.first_lane()}, places[warp.first_lane()]);
  if (warp.is_checked) places.each_run(acquire_at);
  return op.next();
}

const Op* store_atomically(Warp& warp, const Op& op) {
  const Places places(warp, op, true);
  before_write(warp, op, places, false);
  std::atomic_thread_fence(std::memory_order_release);
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    Words value;
    for (unsigned i = 2; i < op.inputs; ++i) value[i - 2] = thread.word(i);
    store(thread, places[lane], op.mode.size, value, AccessKind::atomic_write);
  }
  return op.next();
}

Opcodes atomic_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"atom", decode_atomic}, {"red", decode_atomic}, {"membar", decode_fence}, {"fence", decode_fence}};
  return kOpcodes;
}

}  // namespace cupola::emulator
