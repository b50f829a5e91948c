#pragma once

#include <cuda.h>

#include "cupola/launch/launch_config.hpp"

namespace cupola {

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
        config.cluster_scheduling_policy_preference || config.priority != 0 || config.shmem_size != sharedMemBytes) {
      complete(config);
    }
  }
  NativeConfig(const NativeConfig&) = delete;
  NativeConfig& operator=(const NativeConfig&) = delete;

 private:
  void complete(const LaunchConfig& config);
  CUlaunchAttributeValue& add(CUlaunchAttributeID id);

  CUlaunchAttribute attributes_[5];
};

}  // namespace cupola
