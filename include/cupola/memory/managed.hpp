#pragma once

#include <vector>

#include "cupola/memory/buffer.hpp"

namespace cupola {

/// A buffer of managed memory, with advice on where its pages should be. Each call throws if the memory is not managed.
class ManagedBuffer : public Buffer {
 public:
  explicit ManagedBuffer(Buffer buffer) noexcept : Buffer(std::move(buffer)) {}

  /// Whether each processor that reads it gets a copy of its own.
  bool read_mostly() const;
  void set_read_mostly(bool value) const;
  /// Where its pages stay by choice.
  std::optional<Location> preferred_location() const;
  void set_preferred_location(const std::optional<Location>& location) const;
  /// Who keeps it mapped wherever it is: GPUs, and the host as a whole.
  std::vector<Location> accessed_by() const;
  void set_accessed_by(const std::vector<Location>& locations) const;

  /// Queues a move of its pages.
  void prefetch(const Location& location, const Stream& stream) const;
  /// Queues dropping its contents, so that its pages need not be moved. These two need a CUDA 13 driver.
  void discard(const Stream& stream) const;
  void discard_prefetch(const Location& location, const Stream& stream) const;
};

/// The same for many buffers in one call. `locations` is one for all, or one for each.
void prefetch_batch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations);
void discard_batch(const Stream& stream, std::span<const Buffer> buffers);
void discard_prefetch_batch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations);

}  // namespace cupola
