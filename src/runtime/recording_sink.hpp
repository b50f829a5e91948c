#pragma once

#include <cuda.h>

#include <memory>
#include <span>
#include <string>

#include "cupola/runtime/recording.hpp"

namespace cupola {

struct Argument;
class Buffer;
struct BufferState;
class Kernel;
struct LaunchConfig;
struct Operand;
struct Target;

/// `height` rows of `width` bytes.
struct RowCopy {
  CUdeviceptr target = 0;
  CUdeviceptr source = 0;
  std::size_t width = 0;
  std::size_t height = 1;
  std::size_t target_pitch = 0;
  std::size_t source_pitch = 0;
};

/// Takes the work of a function that is being recorded, after the usual checks.
class recording::Sink {
 public:
  virtual void add_launch(const Target& target, const LaunchConfig& config, const Kernel& kernel,
                          std::span<const Argument> arguments) = 0;
  virtual void add_copy(const Target& target, const Buffer& to, const Buffer& from, const RowCopy& copy) = 0;
  /// `value` has `width` bytes.
  virtual void add_fill(const Target& target, const Buffer& buffer, std::uint32_t value, std::size_t width) = 0;
  /// It may have no address yet.
  virtual void add_allocation(const std::shared_ptr<BufferState>& allocation) = 0;
  /// Notes that the work depends on an argument's value, if that is one of the function's numbers.
  virtual void note_read(const Argument& argument) = 0;
  /// Whether the memory is another on each call.
  virtual bool changes(const Buffer& buffer) = 0;

  /// The first thing that was refused. It is kept, since the function may catch the error and go on without that.
  std::string refusal;

 protected:
  ~Sink() = default;
};

}  // namespace cupola
