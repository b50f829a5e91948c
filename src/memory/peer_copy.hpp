#pragma once

// Copies that may be between two GPUs. A pool's memory belongs to no context, so the driver's plain calls cannot reach
// it from another GPU without peer access. Its peer calls can, but they cannot be captured.

#include "api/driver.hpp"
#include "cupola/memory/buffer.hpp"
#include "runtime/recording_sink.hpp"

namespace cupola {

/// The contexts of the two sides.
struct Peers {
  /// Nothing unless they are the memory of two GPUs.
  static std::optional<Peers> between(const Buffer& target, const Buffer& source);

  CUcontext target;
  CUcontext source;
};

/// These need the stream's context to be current.
void queue_copy(const RowCopy& copy, const std::optional<Peers>& peers, CUstream stream);
void queue_fill(CUdeviceptr target, std::uint32_t value, std::size_t width, std::size_t count, CUstream stream);

}  // namespace cupola
