#pragma once

// Launches that a framework traces first, with arrays that have no memory yet, and runs later.

#include <vector>

#include "cupola/launch/kernel_registry.hpp"
#include "cupola/launch/work_size.hpp"

namespace cupola {

/// An array's type, shape and strides, to stand for it while tracing. It cannot be launched with.
class AbstractArray final : public ForeignArray {
 public:
  /// `strides` are in elements, and none means C order. Throws ValueError unless there is one for each axis.
  AbstractArray(DType dtype, std::vector<std::int64_t> shape, std::vector<std::int64_t> strides = {},
                bool is_read_only = false);

  /// Nothing.
  std::optional<CUstream> stream(int /*gpu*/) const override { return std::nullopt; }
  /// Null.
  std::shared_ptr<const void> storage() const override { return nullptr; }
  /// A copy.
  std::shared_ptr<const ForeignArray> share() const override { return std::make_shared<AbstractArray>(*this); }
  /// Throws, so that no launch takes it.
  void check_in_place() const override;

  friend Argument to_argument(const AbstractArray& array);

 private:
  DType dtype_;
  std::vector<std::int64_t> shape_;
  std::vector<std::int64_t> strides_;
  bool is_read_only_;
};

/// For `trace_effects` and `record_launch`.
Argument to_argument(const AbstractArray& array);

/// What a launch may change.
struct LaunchEffects {
  /// One for each argument.
  std::vector<bool> is_written;
  /// Empty unless it uses memory that a framework does not see: a writable variable, or what is behind a raw address.
  /// Then it says which, and what to do.
  std::string unseen_memory;
  /// Whether a raw address is among that. Nothing where an array could hold addresses, and the kernel has no PTX to
  /// tell.
  std::optional<bool> has_raw_address = false;
};

/// Compiles the instance that these arguments pick for `device`, and launches nothing.
LaunchEffects trace_effects(const RegisteredKernel& kernel, std::span<const Argument> arguments, const Device& device);

/// Checks a launch as `launch` would, and gives bytes from which `launch_recorded` runs it in this process. Its arrays
/// must be abstract and in C order: the read-only ones are its inputs, and the others its outputs. `over` replaces the
/// grid and the block.
std::string record_launch(const std::string& key, const LaunchConfig& config, const std::optional<WorkSize>& over,
                          std::span<const Argument> arguments, const Device& device = Device::current());

/// The memory of a recorded array.
struct RecordedArray {
  CUdeviceptr address = 0;
  std::span<const std::int64_t> shape;
};

/// Queues a recorded launch. The caller orders the arrays and keeps them alive. Further inputs are ignored.
void launch_recorded(std::string_view record, const StreamRef& stream, std::span<const RecordedArray> inputs,
                     std::span<const RecordedArray> outputs);

/// An `XLA_FFI_Handler` that calls `launch_recorded` with a custom call's stream, operands and results. The record is
/// the call's one attribute.
void* xla_handler() noexcept;

}  // namespace cupola
