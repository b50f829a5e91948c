#pragma once

#include "cupola/support/host.hpp"
#include "memory/allocation.hpp"

namespace cupola {

/// The scope of queueing work on buffers. It holds them and the stream, which another Python thread may close
/// meanwhile.
class Queueing {
 public:
  Queueing(const Stream& stream, const Buffer& first, const Buffer& second)
      : held_stream_(stream.share()),
        held_{first.share(), second.share()},
        stream_(stream.ref()),
        scope_(stream_.context) {}

  CUstream stream() const noexcept { return stream_.handle; }

  /// Where a graph has just captured the work, gives it the first buffer as the destination, and with a `count` of 2
  /// the second as the source.
  void keep_in_capture(std::size_t count) const {
    if (!capture::any()) return;
    capture::Use uses[] = {use_by_graph(held_[0], capture::Use::Role::destination),
                           use_by_graph(held_[1], capture::Use::Role::source)};
    capture::keep(stream(), std::span(uses, count));
  }

 private:
  std::shared_ptr<void> held_stream_;
  std::shared_ptr<BufferState> held_[2];
  StreamRef stream_;
  Blocking blocking_;
  ContextScope scope_;
};

}  // namespace cupola
