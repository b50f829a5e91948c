#include "execute/access.hpp"

#include <algorithm>
#include <cstring>

#include "checks/definedness.hpp"
#include "checks/origins.hpp"
#include "cupola/support/text.hpp"
#include "instructions/memory.hpp"

namespace cupola::emulator {
namespace {

bool may_use(const Allocation& allocation, const Launch& launch, bool writes) {
  return (writes ? allocation.writers : allocation.readers) >> launch.device % 32 & 1;
}

std::string describe_access(unsigned size, bool writes) {
  return concat(writes ? "write" : "read", " of ", size, size == 1 ? " byte" : " bytes");
}

[[noreturn]] void fail_bounds(const Thread& thread, unsigned size, bool writes, const std::string& where,
                              const std::string& object = {}) {
  thread.fail(Fault::Kind::out_of_bounds, concat("out-of-bounds ", describe_access(size, writes), " at ", where),
              object);
}

Place locate_global(const Thread& thread, Address address, unsigned size, bool writes) {
  Block& block = *thread.warp.block;
  Region*& hint = block.worker.hint(thread.op, writes);
  if (!hint || !hint->holds(address, 1) || hint->is_freed) hint = find_global(block, address, writes);
  if (hint && hint->holds(address, size)) return {hint, address - hint->base};
  if (const auto allocation = hint ? nullptr : allocation_at(address)) {
    const bool is_read_only = may_use(*allocation, block.grid.launch, false);
    thread.fail(Fault::Kind::out_of_bounds,
                concat(describe_access(size, writes), " at ", allocation->describe(address), ", which ",
                       is_read_only ? "kernels can only read"
                                    : concat("device ", block.grid.launch.device, " has no access to")),
                allocation->name);
  }
  const Fault fault = address_fault(address);
  if (fault.kind == Fault::Kind::out_of_bounds) fail_bounds(thread, size, writes, fault.message, fault.object);
  thread.fail(fault.kind, concat("use after free: ", describe_access(size, writes), " at ", fault.message),
              fault.object);
}

Place locate_local(const Thread& thread, std::uint32_t address, unsigned size, bool writes) {
  Warp& warp = thread.warp;
  const Grid& grid = warp.block->grid;
  // The frames of the lane's calls, from the kernel's on.
  const Function* function = &grid.function;
  std::uint32_t frame = kFrameGap;
  for (std::size_t depth = 0; !warp.states.empty() && depth < warp.states[thread.lane].calls.size(); ++depth) {
    const std::uint32_t next = frame + frame_span(function->frame_bytes);
    if (address < next - kFrameGap / 2) break;
    frame = next;
    function = warp.states[thread.lane].calls[depth].callee;
  }
  Region variables{.base = frame, .size = function->frame_bytes};
  if (variables.holds(address, size)) return {&warp.stack, std::uint64_t{thread.lane} * grid.stack_bytes + address};
  variables.name = concat("the local variables of ", readable_name(function->name));
  fail_bounds(thread, size, writes, variables.describe(address), variables.name);
}

Place locate_in(const Thread& thread, Region* region, std::uint32_t address, unsigned size, bool writes) {
  if (!region)
    fail_bounds(thread, size, writes, concat("the shared address ", hex(address), ", which is in no variable"));
  if (!region->holds(address, size)) fail_bounds(thread, size, writes, region->describe(address), region->name);
  if (writes && region->space == Space::param)
    thread.fail(Fault::Kind::out_of_bounds, "write to the kernel's parameters");
  return {region, address - region->base};
}

/// Whether never-written bytes may be the padding of a struct that is being copied.
bool may_be_padding(const Op& op, Place place, unsigned size) {
  const std::uint8_t* defined = place.region->defined;
  if (std::any_of(defined + place.offset, defined + place.offset + size, [](std::uint8_t bits) { return bits; }))
    return true;
  if (op.role == Role::load && (op.mode.flags & kSetsBitField)) return true;
  if (op.role != Role::load || is_float(op.mode.type) || (size > 1 && !(op.mode.flags & kFollowsMember))) return false;
  return defined[place.offset & ~std::uint64_t{std::max(2 * size, 8U) - 1}] != 0;
}

Origin early_read_origin(const Thread& thread, Place place, std::uint32_t copy_site) {
  return kResult | origin_at(thread, place.region, Fault::Kind::race, [&] {
           return concat("race on ", place.region->describe(place.address()),
                         ": it is read before the asynchronous copy at ",
                         (*thread.warp.block->grid.program.sites)[copy_site], " has been waited for");
         });
}

/// Local memory counts as written. It has a shadow only once an uninitialized value has been stored in it.
void add_stack_shadow(Warp& warp) {
  Region& stack = warp.stack;
  if (!warp.stack_shadow.data()) warp.stack_shadow = Pages(stack.size * (1 + sizeof(Origin)));
  stack.defined = reinterpret_cast<std::uint8_t*>(warp.stack_shadow.data());
  stack.origins = reinterpret_cast<Origin*>(stack.defined + stack.size);
  std::memset(stack.defined, 0xFF, stack.size);
}

/// A volatile access of 16 bytes is whole on a GPU, and CUB counts on that.
void lock_if_needed(StripeLock& lock, Place place, unsigned size, AccessKind kind) {
  if (place.region->space != Space::global) return;
  if (place.region->cells || (size == 16 && is_atomic(kind))) lock.lock(place.address());
}

}  // namespace

Region* find_global(Block& block, Address address, bool writes) {
  auto& known = block.worker.allocations;
  const auto after = known.upper_bound(address);
  Allocation* allocation = after == known.begin() ? nullptr : std::prev(after)->second;
  if (!allocation || !allocation->holds(address, 1) || allocation->is_freed) {
    const auto found = allocation_at(address);
    if (!found) return nullptr;
    block.grid.hold(found);
    allocation = known[found->base] = found.get();
  }
  return may_use(*allocation, block.grid.launch, writes) ? allocation : nullptr;
}

Place locate(const Thread& thread, Space space, Address address, unsigned size, bool writes, unsigned alignment) {
  Block& block = *thread.warp.block;
  if (space == Space::generic) space = space_of(address);
  const Place place = space == Space::global   ? locate_global(thread, address, size, writes)
                      : space == Space::local  ? locate_local(thread, address, size, writes)
                      : space == Space::shared ? locate_in(thread, block.shared_at(address), address, size, writes)
                                               : locate_in(thread, &block.grid.parameters, address, size, writes);
  if (address & ((alignment ? alignment : size) - 1)) {
    const std::string where = space == Space::local ? concat("the local address ", hex(address & UINT32_MAX))
                                                    : place.region->describe(place.address());
    thread.fail(Fault::Kind::misaligned, concat("misaligned ", describe_access(size, writes), " at ", where),
                place.region->name);
  }
  return place;
}

Origin origin_at(const Thread& thread, const Region* region, Fault::Kind kind,
                 const std::function<std::string()>& describe) {
  Origin& origin = thread.warp.block->worker.origins[{thread.warp.site(thread.op, thread.lane), region, kind}];
  if (origin) return origin;
  Fault read = thread.fault(kind, describe());
  if (region) read.object = region->name;
  return origin = add_origin(std::move(read));
}

void load_shadow(const Thread& thread, Place place, unsigned size, Words& value) {
  const Region& region = *place.region;
  if (region.is_all_defined()) return;
  for (unsigned i = 0; i < size; ++i) {
    const auto undefined = static_cast<std::uint8_t>(~region.defined[place.offset + i]);
    if (!undefined) continue;
    Word& word = value[i / 4];
    word.undefined |= std::uint32_t{undefined} << i % 4 * 8;
    const Origin stored = region.has_origins ? region.origins[place.offset + i] : 0;
    if (word.origin && !(stored & kResult)) continue;
    word.origin = stored & kInFlight ? early_read_origin(thread, place, stored & ~kInFlight) : stored;
    if (stored) continue;
    word.origin = origin_at(thread, &region, Fault::Kind::uninitialized, [&] {
      return concat("read of ", region.describe(place.address() + i), ", which was never written");
    });
    if (!may_be_padding(thread.op, place, size)) word.origin |= kResult;
  }
}

void store_shadow(const Thread& thread, Place place, unsigned size, const Words& value) {
  Region& region = *place.region;
  for (unsigned i = 0; i < size; ++i) {
    const Word& word = value[i / 4];
    const auto undefined = static_cast<std::uint8_t>(word.undefined >> i % 4 * 8);
    if (undefined && !region.defined) {
      if (region.space == Space::local) {
        add_stack_shadow(thread.warp);
      } else if ((word.origin & kResult) && static_cast<Allocation&>(region).is_host_visible()) {
        fail_undefined(thread, word.origin,
                       concat("reaches the host at ", region.describe(place.address() + i)).c_str());
      }
    }
    if (!region.defined) continue;
    region.defined[place.offset + i] = ~undefined;
    if (!undefined) continue;
    region.shorten_defined_prefix(place.offset + i);
    if (!region.has_origins) region.has_origins = true;
    region.origins[place.offset + i] = word.origin;
  }
}

Words load(const Thread& thread, Place place, unsigned size, AccessKind kind) {
  StripeLock lock;
  lock_if_needed(lock, place, size, kind);
  if (place.region->cells) check_access(thread, *place.region, place.offset, size, kind);
  std::uint32_t bits[4] = {};
  copy_value(bits, place.region->data + place.offset, size);
  Words value{{{bits[0]}, {bits[1]}, {bits[2]}, {bits[3]}}};
  load_shadow(thread, place, size, value);
  return value;
}

void store(const Thread& thread, Place place, unsigned size, const Words& value, AccessKind kind) {
  StripeLock lock;
  lock_if_needed(lock, place, size, kind);
  const std::uint32_t bits[4] = {value[0].bits, value[1].bits, value[2].bits, value[3].bits};
  if (place.region->cells) check_access(thread, *place.region, place.offset, size, kind, bits);
  if (thread.warp.is_checked) store_shadow(thread, place, size, value);
  // A loop that waits may store what it polled, for the other threads to see.
  thread.warp.has_worked |= thread.warp.polls == 0 || std::memcmp(place.region->data + place.offset, bits, size) != 0;
  copy_value(place.region->data + place.offset, bits, size);
}

void note_poll(const Thread& thread, Place place) {
  Warp& warp = thread.warp;
  Block& block = *warp.block;
  if (place.region->space == Space::local) return;
  ++warp.polls;
  block.last_poll = {place.region, place.address(), warp.site(thread.op, thread.lane), warp.thread(thread.lane)};
  if (place.region->space != Space::global) {
    block.polls_shared = true;
    return;
  }
  const auto& allocation = static_cast<const Allocation&>(*place.region);
  block.polls_global = true;
  // Another process may write memory that is shared with it.
  block.polls_host |=
      allocation.is_host_visible() || allocation.descriptor >= 0 || allocation.options.kind == MemoryKind::mapped;
}

}  // namespace cupola::emulator
