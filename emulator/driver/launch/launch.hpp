#pragma once

#include <span>

#include "driver/launch/code.hpp"
#include "execute/launch.hpp"

namespace cupola::emulator::driver {

/// A launch that has been checked, with a copy of its arguments.
struct KernelLaunch {
  std::shared_ptr<const Instance> instance;
  std::size_t index = 0;
  /// As the kernel sees them, with zeros between.
  std::vector<std::byte> arguments;
  std::vector<CUlaunchAttribute> attributes;
  /// As the caller named it. Null in a graph.
  CUstream stream = nullptr;
  Launch launch;
};

/// `params.ctx` is the context to run in, and `params.func` the kernel.
std::shared_ptr<KernelLaunch> prepare_launch(const CUDA_KERNEL_NODE_PARAMS_v3& params,
                                             std::span<const CUlaunchAttribute> attributes);
Task launch_task(std::shared_ptr<const KernelLaunch> launch);

}  // namespace cupola::emulator::driver
