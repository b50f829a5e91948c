#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "cupola/launch/launch_attributes.hpp"
#include "cupola/runtime/event.hpp"

namespace cupola {

/// A size in up to three dimensions, from integers of any type. Each must be from 1 to 2^32 - 1.
struct Dim3 {
  unsigned x = 1;
  unsigned y = 1;
  unsigned z = 1;

  constexpr Dim3() = default;
  /// Implicit, so that `.grid = 4` and `.block = {16, 16}` work. Throws ValueError for a size out of range.
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X width, Y height = 1, Z depth = 1) : x(checked(width)), y(checked(height)), z(checked(depth)) {}

  /// The product, which stops at 2^64 - 1.
  std::uint64_t count() const noexcept;
  /// "(4, 2, 1)".
  std::string string() const;

  friend bool operator==(const Dim3&, const Dim3&) = default;

 private:
  [[noreturn]] static void refuse(const std::string& value);

  template <class T>
  static constexpr unsigned checked(T value) {
    if (value < 1 || !std::in_range<unsigned>(value)) refuse(std::to_string(value));
    return static_cast<unsigned>(value);
  }
};

/// Whether a cluster's blocks are spread over the multiprocessors or packed onto them. It has the driver's numbers.
enum class ClusterSchedulingPolicy : std::uint8_t { standard, spread, load_balancing };

/// The shape of a launch.
struct LaunchConfig {
  /// Blocks in the grid, or clusters where `cluster` is set.
  Dim3 grid;
  /// Blocks in a cluster.
  std::optional<Dim3> cluster;
  /// Threads in a block.
  Dim3 block;
  /// Dynamic shared memory, in bytes a block. Any amount up to the GPU's limit works.
  std::size_t shmem_size = 0;
  /// All blocks run at once, so that they may synchronise across the grid.
  bool is_cooperative = false;
  /// Programmatic dependent launch: the kernel may start before the one ahead of it in the stream has ended.
  bool programmatic_stream_serialization = false;
  /// Nothing leaves it to the kernel.
  std::optional<ClusterSchedulingPolicy> cluster_scheduling_policy_preference;
  /// As a stream's, where a lower number goes first. With 0 it has its stream's.
  int priority = 0;
  /// How the L2 cache keeps one range of memory.
  std::optional<AccessPolicyWindow> access_policy_window;
  /// A multiple of `cluster` that the GPU uses instead where it has room. It needs sm_100.
  std::optional<Dim3> preferred_cluster;
  /// Fences wait only for the traffic of their own domain. Nothing takes the stream's.
  std::optional<MemSyncDomain> mem_sync_domain;
  std::optional<MemSyncDomainMap> mem_sync_domain_map;
  /// The percentage of the L1 cache that should serve as shared memory.
  std::optional<unsigned> preferred_shared_memory_carveout;
  /// A hint to place the blocks so that NVLink is best used.
  bool nvlink_util_centric_scheduling = false;
  /// Whether a cluster may be larger than all GPUs allow. Nothing leaves it to the kernel.
  std::optional<ClusterSizeMode> portable_cluster_size_mode;
  /// The same for shared memory. Nothing allows all that the GPU has, short of oversized.
  std::optional<SharedMemoryMode> shared_memory_mode;
  /// Recorded when every block has called `cudaTriggerProgrammaticLaunchCompletion`, or has ended.
  std::optional<Event> programmatic_event;
  /// Each block gives that signal as it starts.
  bool trigger_at_block_start = false;
  /// Recorded when every block has started, or later.
  std::optional<Event> launch_completion_event;
  /// In a capture, gets the handle through which kernels can change this launch's node.
  std::optional<DeviceUpdatableNode> device_updatable_node;

  friend bool operator==(const LaunchConfig&, const LaunchConfig&) = default;
};

}  // namespace cupola
