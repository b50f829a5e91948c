#pragma once

#include <atomic>

namespace cupola::api {

/// Notices other code's calls of the driver on this thread, however it found the driver's functions. The driver takes a
/// mutex in every call that queues work or waits for it, so the first watch redirects its calls of pthread_mutex_lock.
class DriverWatch {
 public:
  /// Nothing is noticed in its scope. Each of Cupola's own calls has one.
  class Pause {
   public:
    Pause() noexcept : watch_(count_.load(std::memory_order_relaxed) > 0 ? activate(nullptr) : nullptr) {}
    ~Pause() {
      if (watch_) activate(watch_);
    }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    DriverWatch* watch_;
  };

  /// Throws if the driver cannot be watched.
  DriverWatch();
  ~DriverWatch();
  DriverWatch(const DriverWatch&) = delete;
  DriverWatch& operator=(const DriverWatch&) = delete;

  /// Whether other code has called the driver. Simple queries, such as for the current GPU, may go unnoticed.
  bool has_noticed() const noexcept { return has_noticed_; }

 private:
  /// Returns the watch that was this thread's.
  static DriverWatch* activate(DriverWatch* watch) noexcept;
  static int lock(void* mutex) noexcept;

  /// Of all threads.
  static std::atomic<int> count_;
  DriverWatch* outer_;
  bool has_noticed_ = false;
};

}  // namespace cupola::api
