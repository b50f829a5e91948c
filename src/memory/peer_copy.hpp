#pragma once

// Copies that may be between two GPUs. A pool's memory belongs to no context, so the driver's plain calls cannot reach
// it from another GPU without peer access. Its peer calls can, but they cannot be captured.

#include "api/driver.hpp"
#include "cupola/memory/buffer.hpp"

namespace cupola {

/// The contexts of the two sides.
struct Peers {
  /// Nothing unless they are the memory of two GPUs.
  static std::optional<Peers> between(const Buffer& target, const Buffer& source);

  CUcontext target;
  CUcontext source;
};

/// These need the stream's context to be current.
void queue_copy(CUdeviceptr target, CUdeviceptr source, std::size_t size, const std::optional<Peers>& peers,
                CUstream stream);
void queue_copy(const CUDA_MEMCPY2D& rows, const std::optional<Peers>& peers, CUstream stream);

}  // namespace cupola
