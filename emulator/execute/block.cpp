#include "execute/block.hpp"

#include <algorithm>
#include <cstring>

#include "checks/divergence.hpp"
#include "cupola/support/text.hpp"

namespace cupola::emulator {

void SharedArray::forget() {
  std::memset(defined, 0, size);
  defined_prefix.store(0, std::memory_order_relaxed);
  if (has_origins) std::memset(origins, 0, size * sizeof(Origin));
  has_origins.store(false, std::memory_order_relaxed);
  reads.clear();
}

Block::Block(Grid& grid, Worker& worker) : grid(grid), worker(worker), warps((grid.threads + kLanes - 1) / kLanes) {
  register_storage = Pages(warps.size() * grid.rows * sizeof(Lanes) + alignof(Lanes));
  registers =
      reinterpret_cast<std::byte*>(round_up(reinterpret_cast<Address>(register_storage.data()), alignof(Lanes)));
  stacks = Pages(warps.size() * kLanes * grid.stack_bytes);

  const Launch& launch = grid.launch;
  for (const std::uint32_t slot : grid.function.shared_slots) {
    const bool is_dynamic = slot == kDynamicSharedSlot;
    SharedArray& array = shared.emplace_back();
    array.space = Space::shared;
    array.base = shared_address(slot);
    array.size = is_dynamic ? launch.dynamic_shared_bytes : grid.program.shared[slot].size;
    array.name = is_dynamic ? concat("dynamic shared memory ", grid.function.dynamic_shared_name)
                            : grid.program.shared[slot].name;
    array.storage = Pages(array.size);
    array.data = array.storage.data();
    if (grid.is_checked) {
      array.shadow = Pages(shadow_size(array.size));
      attach_shadow(array, array.shadow.data());
    }
    shared_by_slot.resize(slot + 1);
    shared_by_slot[slot] = &array;
  }

  for (unsigned axis = 0; axis < 3; ++axis) {
    uniform(Uniform::block_size, axis) = launch.block[axis];
    uniform(Uniform::grid_size, axis) = launch.grid[axis];
  }
  uniform(Uniform::multiprocessors) = std::max(launch.multiprocessors, 1U);
  uniform(Uniform::dynamic_shared_bytes) = launch.dynamic_shared_bytes;
  uniform(Uniform::total_shared_bytes) = launch.dynamic_shared_bytes + grid.kernel.shared_bytes;
  uniform(Uniform::workspace_high) = grid.workspace >> 32;
  uniform(Uniform::workspace_low) = grid.workspace;
  uniform(Uniform::grid_id) = grid.record->first_block;
  for (unsigned i = 0; i < warps.size(); ++i) warps[i].prepare(*this, i);
}

void Block::start(std::uint64_t block_index) {
  index = block_index;
  number = grid.record->first_block + index % grid.record->blocks;
  live_threads = grid.threads;
  idle_rounds = 0;
  last_poll = {};
  std::ranges::copy(coordinates(index, grid.launch.grid), &uniform(Uniform::block_index));
  uniform(Uniform::multiprocessor) = static_cast<std::uint32_t>(index) % uniform(Uniform::multiprocessors);
  for (Warp& warp : warps) warp.start();
  for (const unsigned each : LanesOf{std::exchange(open_barriers, 0)}) barriers[each] = {};
  if (!memory_barriers.empty()) memory_barriers.clear();
  if (grid.is_checked) {
    order = {};
    for (SharedArray& array : shared) array.forget();
  }
  if (SharedArray* reserved = shared_at(shared_address(kReservedSharedSlot))) {
    std::memset(reserved->data, 0, reserved->size);
    reserved->mark_written(0, reserved->size);
  }
}

Round Block::run_round() {
  round = {};
  for (Warp& warp : warps) {
    const auto can_run = [](const Path& path) { return path.state <= Path::State::yielded; };
    if (std::ranges::none_of(warp.paths, can_run)) continue;
    round.has_run = true;
    if (warp.wake_time && nanoseconds() < warp.wake_time) {
      round.has_yielded = true;
      continue;
    }
    warp.wake_time = 0;
    warp.take_turn();
    round.has_worked |= warp.has_worked;
  }
  if (!round.has_run) fail_blocked(*this);
  if (round.has_worked) {
    idle_rounds = 0;
    polls_shared = polls_global = polls_host = false;
  }
  return round;
}

}  // namespace cupola::emulator
