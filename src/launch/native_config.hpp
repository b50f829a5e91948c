#pragma once

#include <cuda.h>

#include "cupola/launch/launch_config.hpp"

namespace cupola {

/// A LaunchConfig as the driver takes it, with the grid counted in blocks. It points into itself, so it stays put.
struct NativeConfig : CUlaunchConfig {
  NativeConfig(const LaunchConfig& config, CUstream stream);
  NativeConfig(const NativeConfig&) = delete;
  NativeConfig& operator=(const NativeConfig&) = delete;

 private:
  CUlaunchAttributeValue& add(CUlaunchAttributeID id);

  CUlaunchAttribute attributes_[3];
};

}  // namespace cupola
