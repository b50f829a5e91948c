#pragma once

#include <atomic>
#include <vector>

#include "cupola/runtime/stream.hpp"

namespace cupola {

/// Collects the streams in which this thread queues Cupola's work during a scope.
class StreamWatch {
 public:
  StreamWatch();
  ~StreamWatch();
  StreamWatch(const StreamWatch&) = delete;
  StreamWatch& operator=(const StreamWatch&) = delete;

  /// `owner` is null for another library's stream.
  static void note(const StreamRef& stream, const Stream* owner) {
    if (count_.load(std::memory_order_relaxed) > 0) [[unlikely]] {
      note_here(stream, owner);
    }
  }

  /// In the order of their first use.
  const std::vector<Stream>& streams() const noexcept { return streams_; }

 private:
  static void note_here(const StreamRef& stream, const Stream* owner);

  static std::atomic<int> count_;
  StreamWatch* outer_;
  std::vector<Stream> streams_;
};

}  // namespace cupola
