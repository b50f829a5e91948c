#pragma once

#include <array>
#include <atomic>

#include "cupola/runtime/stream.hpp"
#include "cupola/support/process.hpp"
#include "runtime/captures.hpp"

namespace cupola {

/// Where a stream runs, other than a default one. It is found out once.
struct StreamHome {
  StreamRef ref;
  /// The number of its context, if calls on the stream work whichever context is current. Else 0.
  unsigned long long direct_context_id;
  Context context;
};

struct StreamState {
  StreamState() = default;
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;
  ~StreamState();

  /// Its home, where launches and copies need no ContextScope. Else null.
  const StreamHome* direct() const noexcept {
    const StreamHome* known = home.load(std::memory_order_acquire);
    return known && known->direct_context_id != 0 && !process::forked() ? known : nullptr;
  }

  /// A borrowed stream's is looked up on first use. A default stream has none.
  std::atomic<const StreamHome*> home{nullptr};
  CUstream handle = nullptr;
  bool owned = false;
  /// For a default stream, its GPU, or -1 to follow the thread.
  int device = -1;
  std::shared_ptr<void> owner;
  /// The plain events that `record` made last. Making and destroying one costs more than recording it, so one that
  /// nobody else holds is recorded again. Two serve a loop that keeps its last event while it records the next.
  std::array<std::shared_ptr<EventState>, 2> spare_events;
  std::atomic_flag spare_events_busy;
};

/// Whether any library is capturing one of the streams that Cupola made.
bool is_any_own_stream_captured();

/// Whether two streams are one. Each context has default streams of its own.
inline bool is_same_stream(const StreamRef& a, const StreamRef& b) noexcept {
  return a.context == b.context && (a.handle == b.handle || (is_legacy(a.handle) && is_legacy(b.handle)));
}

/// A new event behind the work now in `stream`.
Event record_event(const StreamRef& stream);
/// Makes later work on `stream` wait for `event`.
void queue_wait(const StreamRef& stream, const Event& event);

}  // namespace cupola
