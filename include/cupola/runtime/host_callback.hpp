#pragma once

#include <memory>

#include "cupola/runtime/release_queue.hpp"

namespace cupola {

/// Marks a scope that runs as a stream's or a graph's host callback, where the driver may not be called. A Handle that
/// is dropped or closed in it lets go of its object as `drop` does.
class HostCallback {
 public:
  /// Begins the scope on this thread.
  HostCallback() noexcept;
  ~HostCallback();
  HostCallback(const HostCallback&) = delete;
  HostCallback& operator=(const HostCallback&) = delete;

  /// Whether this thread is in such a scope.
  static bool is_running() noexcept;

  /// Lets go of `owner`: now or, in such a scope, at the next `release_queued`.
  static void drop(std::shared_ptr<const void> owner);

 private:
  NoRelease no_release_;
};

}  // namespace cupola
