#pragma once

#include <atomic>

#include "cupola/memory/buffer.hpp"
#include "graph/holdings.hpp"

namespace cupola {

/// The memory of an executable graph, as far as its launches must be ordered against it. A launch names its stream, so
/// it waits for other libraries' streams and for allocations, as a kernel's would.
class LaunchOperands {
 public:
  explicit LaunchOperands(std::span<const std::shared_ptr<const Batch>> batches);

  /// Makes `stream` wait, and tells other libraries which of their arrays are written. Returns whether any memory is
  /// shared with another library, so that later launches need this too.
  bool order_launch(const StreamRef& stream);

 private:
  struct Memory {
    std::shared_ptr<const void> owner;
    const BufferState* buffer;
    const ForeignArray* array;
    bool is_written;
  };

  std::vector<Memory> memories_;
  /// Each launch of a graph follows the one before, so only the first waits for the allocations.
  std::atomic<bool> is_allocated_ = false;
};

}  // namespace cupola
