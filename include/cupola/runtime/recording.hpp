#pragma once

// How the folders below graph/ find out that this thread is recording a function for `graphed`.

#include <atomic>
#include <string_view>

#include "cupola/api/driver_watch.hpp"
#include "cupola/support/error.hpp"

namespace cupola {

/// A function given to `graphed` did something that a replay could not repeat.
class RecordingError : public StateError {
 public:
  using StateError::StateError;
};

namespace recording {

class Sink;

/// Above 0 while any thread records, or has yet to queue what it recorded.
extern std::atomic<int> open_count;
/// What `current` gives while any thread records.
Sink* sink_of_this_thread() noexcept;
/// Notes in `sink` that `what` cannot be recorded, and throws RecordingError.
[[noreturn]] void refuse(Sink& sink, std::string_view what);

/// What takes this thread's work in place of the driver, or null.
inline Sink* current() noexcept {
  return open_count.load(std::memory_order_relaxed) > 0 ? sink_of_this_thread() : nullptr;
}

/// While recording, throws RecordingError that `what`, such as "a wait for a stream", cannot be recorded.
inline void forbid(std::string_view what) {
  if (Sink* sink = current()) [[unlikely]] {
    refuse(*sink, what);
  }
}

/// Makes `sink` this thread's for a scope. With null, the scope is Cupola's own upkeep, and no part of the function.
class Scope {
 public:
  /// Scopes may nest.
  explicit Scope(Sink* sink) noexcept;
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  api::DriverWatch::Pause pause_;
  Sink* own_;
  Sink* outer_;
};

}  // namespace recording
}  // namespace cupola
