#pragma once

#include <vector>

#include "cupola/memory/buffer.hpp"

namespace cupola {

/// A buffer of managed memory, with advice on where its pages should be. Each call throws if the memory is not managed.
class ManagedBuffer : public Buffer {
 public:
  /// Shares the memory of `buffer`, without checking yet that it is managed.
  explicit ManagedBuffer(Buffer buffer) noexcept : Buffer(std::move(buffer)) {}

  /// Whether each processor that reads it gets a copy of its own.
  bool read_mostly() const;
  /// With true, reads get fast everywhere and a write must drop the other copies.
  void set_read_mostly(bool value) const;
  /// Where its pages stay by choice.
  std::optional<Location> preferred_location() const;
  /// Moves nothing by itself: see `prefetch`. An empty location withdraws the advice.
  void set_preferred_location(const std::optional<Location>& location) const;
  /// Where the latest prefetch asked it to go, unless its pages differ in that. It may not have arrived.
  std::optional<Location> last_prefetch_location() const;
  /// Who keeps it mapped wherever it is: GPUs, and the host as a whole.
  std::vector<Location> accessed_by() const;
  /// Replaces the list. Those on it reach the pages where they are, without a fault.
  void set_accessed_by(const std::vector<Location>& locations) const;

  /// Queues a move of its pages.
  void prefetch(const Location& location, const Stream& stream) const;
  /// Queues dropping its contents, so that its pages need not be moved. It needs a CUDA 13 driver.
  void discard(const Stream& stream) const;
  /// `discard`, then `prefetch`, in one step: for memory about to be overwritten at `location`.
  void discard_prefetch(const Location& location, const Stream& stream) const;
};

/// Queues moves of many managed buffers in one call. `locations` is one for all, or one for each.
void prefetch_batch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations);
/// `ManagedBuffer::discard` for many buffers in one call.
void discard_batch(const Stream& stream, std::span<const Buffer> buffers);
/// `ManagedBuffer::discard_prefetch` for many buffers. `locations` is one for all, or one for each.
void discard_prefetch_batch(const Stream& stream, std::span<const Buffer> buffers, std::span<const Location> locations);

}  // namespace cupola
