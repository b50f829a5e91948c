#pragma once

#include <cuda.h>

#include "cupola/launch/launch_config.hpp"

namespace cupola {

/// Whether it has one of the attributes that only tune a launch or widen its limits.
inline bool has_hints(const LaunchConfig& config) {
  return config.access_policy_window || config.preferred_cluster || config.mem_sync_domain ||
         config.mem_sync_domain_map || config.preferred_shared_memory_carveout ||
         config.nvlink_util_centric_scheduling || config.portable_cluster_size_mode || config.shared_memory_mode;
}

/// Whether the launch records an event or gives a handle, which only a launch into a stream can.
inline bool has_results(const LaunchConfig& config) {
  return config.programmatic_event || config.trigger_at_block_start || config.launch_completion_event ||
         config.device_updatable_node;
}

/// A LaunchConfig as the driver takes it, with the grid counted in blocks. It points into itself, so it stays put.
struct NativeConfig : CUlaunchConfig {
  NativeConfig(const LaunchConfig& config, CUstream stream)
      : CUlaunchConfig{config.grid.x,
                       config.grid.y,
                       config.grid.z,
                       config.block.x,
                       config.block.y,
                       config.block.z,
                       static_cast<unsigned>(config.shmem_size),
                       stream,
                       attributes_,
                       0} {
    if (config.cluster || config.is_cooperative || config.programmatic_stream_serialization ||
        config.cluster_scheduling_policy_preference || config.priority != 0 || config.shmem_size != sharedMemBytes ||
        has_hints(config) || has_results(config)) {
      complete(config);
    }
  }
  NativeConfig(const NativeConfig&) = delete;
  NativeConfig& operator=(const NativeConfig&) = delete;

  /// After a launch, hands on what the driver wrote into the attributes.
  void give_results(const LaunchConfig& config) const;

 private:
  void complete(const LaunchConfig& config);
  void add_hints(const LaunchConfig& config);
  void add_results(const LaunchConfig& config);
  CUlaunchAttributeValue& add(CUlaunchAttributeID id);

  /// Room for one of each.
  CUlaunchAttribute attributes_[16];
};

}  // namespace cupola
