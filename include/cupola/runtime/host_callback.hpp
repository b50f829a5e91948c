#pragma once

#include <atomic>
#include <memory>

#include "cupola/runtime/release_queue.hpp"

namespace cupola {

/// Marks a scope that runs as a stream's or a graph's host callback, where the driver may not be called.
class HostCallback {
 public:
  /// Begins the scope on this thread.
  HostCallback() noexcept;
  ~HostCallback();
  HostCallback(const HostCallback&) = delete;
  HostCallback& operator=(const HostCallback&) = delete;

  /// Says that callbacks may need the host's global lock. From then on, even quick calls of the driver release it.
  static void expect() noexcept { expected_.store(true, std::memory_order_relaxed); }
  /// Whether `expect` has been called.
  static bool is_expected() noexcept { return expected_.load(std::memory_order_relaxed); }

  /// Whether this thread is in such a scope.
  static bool is_running() noexcept;

  /// Lets go of `owner`: now or, in such a scope, at the next `release_queued`.
  static void drop(std::shared_ptr<const void> owner);

 private:
  static std::atomic<bool> expected_;

  NoRelease no_release_;
};

}  // namespace cupola
