#pragma once

#include "cupola/launch/launch.hpp"
#include "cupola/runtime/capture.hpp"
#include "cupola/support/small_array.hpp"
#include "launch/encode.hpp"
#include "launch/native_config.hpp"

namespace cupola {

/// A launch that has passed every check, in the form that the driver takes. It refers to its arguments' sources.
class PreparedLaunch {
 public:
  /// `target` gives the GPU and context; its stream may be null where the launch is for a graph's node.
  PreparedLaunch(const StreamRef& target, const LaunchConfig& config, const Kernel& kernel,
                 std::span<const Argument> arguments);

  const NativeConfig& config() const noexcept { return config_; }
  void** parameters() noexcept { return const_cast<void**>(parameters_.data()); }
  /// The arguments' operands, each marked as the kernel uses it, and the kernel's own.
  std::span<const Operand> operands() const noexcept { return operands_.span().first(operand_count_); }

 private:
  const Signature& signature_;
  NativeConfig config_;
  SmallArray<Slot> slots_;
  SmallArray<const void*> parameters_;
  SmallArray<Operand> operands_;
  std::size_t operand_count_ = 0;
};

/// Throws for a launch that `call` refused, naming the limit that it broke. `target`'s context must be current.
[[noreturn]] void explain_launch(CUresult status, const char* call, const StreamRef& target, const LaunchConfig& config,
                                 const Kernel& kernel);

}  // namespace cupola
