#pragma once

#include <atomic>

#include "cupola/memory/buffer.hpp"
#include "graph/node_resources.hpp"

namespace cupola {

/// The buffers and arrays of an executable graph. A launch names its stream, and is ordered against them as a kernel's
/// launch on that stream would be.
class LaunchOperands {
 public:
  explicit LaunchOperands(std::span<const SharedUses> nodes);

  bool empty() const noexcept { return memories_.empty(); }
  /// Makes `stream` wait for allocations and for other libraries' streams.
  void before_launch(const StreamRef& stream) const;
  /// Tells buffers of the launch, and other libraries of its writes. Returns whether the next launch on this stream
  /// can do without both calls, because the stream's own order is all that the operands need.
  bool after_launch(const Stream& stream, const StreamRef& target);

 private:
  struct Memory {
    std::shared_ptr<const void> owner;
    BufferState* buffer;
    const ForeignArray* array;
    bool is_written = false;
    bool is_copied = false;
  };

  std::vector<Memory> memories_;
  /// Each launch of a graph follows the one before, so only the first waits for the allocations.
  std::atomic<bool> was_launched_ = false;
};

}  // namespace cupola
