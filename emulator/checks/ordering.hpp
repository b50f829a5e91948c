#pragma once

#include <array>
#include <bitset>
#include <unordered_map>

#include "checks/thread_clock.hpp"
#include "program/op.hpp"

/// What barriers, fences and atomics order within a launch. Each block has a clock that ticks at each of them.
namespace cupola::emulator {

struct Block;
struct Place;

enum class Scope : std::uint8_t { block, device };

/// Allocated when the warp first needs it.
struct LaneOrders {
  /// `synced[i][j]`: lane i follows what lane j did before this time.
  std::array<Lanes, kLanes> synced{};
  /// By scope, each lane's last fence.
  std::array<Lanes, 2> fenced{};
  std::array<ThreadClock, kLanes> acquired;
  /// The lanes that have an entry in `acquired`.
  LaneMask knowing = 0;
};

struct WarpOrder {
  /// When all of its lanes last met.
  std::uint32_t sync_time = 0;
  std::unique_ptr<LaneOrders> lanes;
};

/// The threads that stored the value that a word already had. They may read it as their own.
struct SameValueStores {
  std::uint32_t first_time = 0;
  std::bitset<1024> threads;
};

struct BlockOrder {
  std::uint32_t time = 1;
  /// The block's start counts as one.
  std::uint32_t barrier_time = 1;
  /// By scope, the last barrier that a fence covers, and the last fence.
  std::array<std::uint32_t, 2> fenced_barrier_time{};
  std::array<std::uint32_t, 2> fence_time{};
  /// What all threads know through their last barrier.
  ThreadClock acquired;
  /// Releases that only this block may acquire, by address.
  std::unordered_map<std::uint64_t, ThreadClock> releases;
  std::unordered_map<std::uint64_t, SameValueStores> same_value_stores;
};

/// A barrier of the whole block.
void order_block(Block& block);
/// The lanes have met at a warp's intrinsic.
void order_lanes(Warp& warp, LaneMask lanes);
void fence(Warp& warp, LaneMask lanes, Scope scope);
/// What the lanes' fences let them pass on.
ThreadClock fenced_clock(const Warp& warp, LaneMask lanes, Scope scope);
void learn(Warp& warp, LaneMask lanes, const ThreadClock& clock);
/// Call these before an atomic or volatile write, and after such a read.
void release_at(Warp& warp, LaneMask lanes, const Place& place);
void acquire_at(Warp& warp, LaneMask lanes, const Place& place);

}  // namespace cupola::emulator
