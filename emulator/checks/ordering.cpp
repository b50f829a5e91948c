#include "checks/ordering.hpp"

#include <algorithm>

#include "execute/access.hpp"

namespace cupola::emulator {
namespace {

LaneOrders& lane_orders(Warp& warp) {
  if (!warp.order.lanes) warp.order.lanes = std::make_unique<LaneOrders>();
  return *warp.order.lanes;
}

void join_lanes(ThreadClock& result, const LaneOrders& orders, LaneMask lanes) {
  const ThreadClock* last = nullptr;
  for (const unsigned lane : LanesOf{lanes & orders.knowing}) {
    if (!last || *last != orders.acquired[lane]) result.join(orders.acquired[lane]);
    last = &orders.acquired[lane];
  }
}

/// For each lane of the warp, the time before which `lanes` can release its accesses.
Lanes fenced_times(const Warp& warp, LaneMask lanes, Scope scope) {
  const LaneOrders& orders = *warp.order.lanes;
  const Lanes& fenced = orders.fenced[static_cast<unsigned>(scope)];
  Lanes times{};
  for (const unsigned lane : LanesOf{lanes}) {
    for (unsigned other = 0; other < kLanes; ++other) {
      const std::uint32_t known = std::max(warp.order.sync_time, orders.synced[lane][other]);
      times[other] = std::max(times[other], std::min(known, std::max(fenced[lane], fenced[other])));
    }
    times[lane] = std::max(times[lane], fenced[lane]);
  }
  return times;
}

}  // namespace

void order_block(Block& block) {
  BlockOrder& order = block.order;
  ++order.time;
  // In CUDA's idiom the writers fence, all meet, and one thread signals.
  for (const unsigned scope : {0, 1}) {
    if (order.fence_time[scope] > order.barrier_time) order.fenced_barrier_time[scope] = order.time;
  }
  order.barrier_time = order.time;
  for (Warp& warp : block.warps) {
    LaneOrders* orders = warp.order.lanes.get();
    if (!orders) continue;
    join_lanes(order.acquired, *orders, kAllLanes);
    for (const unsigned lane : LanesOf{std::exchange(orders->knowing, 0)}) orders->acquired[lane] = {};
  }
}

void order_lanes(Warp& warp, LaneMask lanes) {
  const std::uint32_t now = ++warp.block->order.time;
  if ((warp.live & ~lanes) == 0) {
    warp.order.sync_time = now;
  } else {
    LaneOrders& orders = lane_orders(warp);
    Lanes times{};
    for (const unsigned lane : LanesOf{lanes}) {
      for (unsigned i = 0; i < kLanes; ++i) times[i] = std::max(times[i], orders.synced[lane][i]);
      times[lane] = now;
    }
    for (const unsigned lane : LanesOf{lanes}) orders.synced[lane] = times;
  }
  if (!warp.order.lanes || !warp.order.lanes->knowing) return;
  ThreadClock shared;
  join_lanes(shared, *warp.order.lanes, lanes);
  learn(warp, lanes, shared);
}

void fence(Warp& warp, LaneMask lanes, Scope scope) {
  BlockOrder& order = warp.block->order;
  ++order.time;
  for (unsigned each = 0; each <= static_cast<unsigned>(scope); ++each) {
    order.fence_time[each] = order.time;
    order.fenced_barrier_time[each] = order.barrier_time;
    Lanes& fenced = lane_orders(warp).fenced[each];
    for (const unsigned lane : LanesOf{lanes}) fenced[lane] = order.time;
  }
}

ThreadClock fenced_clock(const Warp& warp, LaneMask lanes, Scope scope) {
  const Block& block = *warp.block;
  ThreadClock result = block.order.acquired;
  const std::uint32_t barrier_time = block.order.fenced_barrier_time[static_cast<unsigned>(scope)];
  result.add(ThreadClock::of_block(block.number), barrier_time);
  if (!warp.order.lanes) return result;
  join_lanes(result, *warp.order.lanes, lanes);
  const Lanes times = fenced_times(warp, lanes, scope);
  const std::uint32_t least = std::ranges::min(times.words);
  if (least > barrier_time) result.add(ThreadClock::of_warp(block.number, warp.index), least);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    if (times[lane] <= std::max(least, barrier_time)) continue;
    result.add(ThreadClock::of_thread(block.number, warp.thread(lane)), times[lane]);
  }
  return result;
}

void learn(Warp& warp, LaneMask lanes, const ThreadClock& clock) {
  if (!clock) return;
  LaneOrders& orders = lane_orders(warp);
  orders.knowing |= lanes;
  // Neighbouring lanes mostly know the same.
  ThreadClock before;
  ThreadClock after = clock;
  for (const unsigned lane : LanesOf{lanes}) {
    if (orders.acquired[lane] != before) {
      after = before = orders.acquired[lane];
      after.join(clock);
    }
    orders.acquired[lane] = after;
  }
}

void release_at(Warp& warp, LaneMask lanes, const Place& place) {
  Block& block = *warp.block;
  const auto [block_fence, device_fence] = block.order.fence_time;
  const bool is_global = place.region->space == Space::global;
  if (block_fence > (is_global ? device_fence : 0)) {
    block.order.releases[place.address()].join(fenced_clock(warp, lanes, Scope::block));
  }
  if (!is_global || device_fence == 0) return;
  const ThreadClock clock = fenced_clock(warp, lanes, Scope::device);
  auto& allocation = static_cast<Allocation&>(*place.region);
  const std::lock_guard lock(allocation.releases_mutex);
  Allocation::Release& release = allocation.releases[place.offset];
  if (release.last_block < block.grid.first_unordered_block) release.clock = {};
  release.last_block = std::max(release.last_block, block.number);
  release.clock.join(clock);
  allocation.has_releases = true;
}

void acquire_at(Warp& warp, LaneMask lanes, const Place& place) {
  const Block& block = *warp.block;
  if (!block.order.releases.empty()) {
    const auto found = block.order.releases.find(place.address());
    if (found != block.order.releases.end()) learn(warp, lanes, found->second);
  }
  if (place.region->space != Space::global) return;
  auto& allocation = static_cast<Allocation&>(*place.region);
  if (!allocation.has_releases) return;
  std::unique_lock lock(allocation.releases_mutex);
  const auto found = allocation.releases.find(place.offset);
  if (found == allocation.releases.end() || found->second.last_block < block.grid.first_unordered_block) return;
  const ThreadClock clock = found->second.clock;
  lock.unlock();
  learn(warp, lanes, clock);
}

}  // namespace cupola::emulator
