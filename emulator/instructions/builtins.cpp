// malloc, free and the other functions that kernels call in the driver.

#include "instructions/builtins.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "execute/access.hpp"

namespace cupola::emulator {
namespace {

struct Heap {
  std::map<Address, std::uint64_t> sizes;
  std::uint64_t used = 0;
};

struct Heaps {
  std::mutex mutex;
  std::map<int, Heap> by_device;
};

Heaps& heaps() {
  static auto* const instance = new Heaps;
  return *instance;
}

/// 0 when the heap is full.
Address allocate_on_heap(const Thread& thread, std::uint64_t size) {
  const Grid& grid = thread.warp.block->grid;
  const std::lock_guard lock(heaps().mutex);
  Heap& heap = heaps().by_device[grid.launch.device];
  const std::uint64_t taken = round_up(std::max<std::uint64_t>(size, 1), 16);
  if (size > grid.launch.heap_bytes || heap.used + taken > grid.launch.heap_bytes) return 0;
  const Site& site = (*grid.program.sites)[thread.warp.site(thread.op, thread.lane)];
  const Address address = allocate(
      std::max<std::uint64_t>(size, 1),
      {.kind = MemoryKind::heap, .name = concat("the memory from malloc at ", site), .device = grid.launch.device});
  heap.used += heap.sizes[address] = taken;
  return address;
}

const Op* run_malloc(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Address address = allocate_on_heap(thread, thread.defined64(0, "is the size for malloc"));
    thread.set(0, {static_cast<std::uint32_t>(address)});
    thread.set(1, {static_cast<std::uint32_t>(address >> 32)});
  }
  warp.has_worked = true;
  return op.next();
}

const Op* run_free(Warp& warp, const Op& op) {
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    const Address address = address_in(thread, 0, 0);
    if (address == 0) continue;
    const std::lock_guard lock(heaps().mutex);
    Heap& heap = heaps().by_device[warp.block->grid.launch.device];
    const auto found = heap.sizes.find(address);
    if (found == heap.sizes.end()) {
      const Fault fault = address_fault(address);
      thread.fail(Fault::Kind::invalid_free, concat("invalid free of ", fault.message), fault.object);
    }
    heap.used -= found->second;
    heap.sizes.erase(found);
    release(address);
  }
  warp.has_worked = true;
  return op.next();
}

const Op* run_set_conditional(Warp& warp, const Op& op) {
  Grid& grid = warp.block->grid;
  for (const unsigned lane : LanesOf{warp.active}) {
    const Thread thread{warp, op, lane};
    if (!grid.launch.set_conditional)
      thread.fail(Fault::Kind::invalid_call, "cudaGraphSetConditional is called outside a graph");
    const std::uint64_t handle = thread.defined64(0, "is a conditional's handle");
    const std::uint32_t value = thread.defined(2, "decides a graph's condition");
    const std::lock_guard lock(grid.mutex);
    grid.launch.set_conditional(handle, value);
  }
  return op.next();
}

constexpr Builtin kBuiltins[] = {{"vprintf", run_printf, 1, 4},
                                 {"__assertfail", run_failed_assertion, 0, 9},
                                 {"malloc", run_malloc, 2, 2},
                                 {"free", run_free, 0, 2},
                                 {"cudaGraphSetConditional", run_set_conditional, 0, 3}};

}  // namespace

const Builtin* find_builtin(std::string_view name) {
  const Builtin* found = std::ranges::find(kBuiltins, name, &Builtin::name);
  return found == std::end(kBuiltins) ? nullptr : found;
}

void release_heap(int device) {
  const std::lock_guard lock(heaps().mutex);
  for (const auto& [address, size] : heaps().by_device[device].sizes) release(address);
  heaps().by_device.erase(device);
}

}  // namespace cupola::emulator
