#pragma once

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

namespace cupola::io {

inline constexpr int kMostThreads = 16;

/// The one T of this process, never destroyed. A forked child, which has none of the parent's threads, gets its own.
template <class T>
T& per_process() {
  struct Entry {
    pid_t process = getpid();
    T value;
  };
  static std::atomic<Entry*> current;
  Entry* entry = current.load();
  if (entry && entry->process == getpid()) return entry->value;
  auto fresh = std::make_unique<Entry>();
  return (current.compare_exchange_strong(entry, fresh.get()) ? fresh.release() : entry)->value;
}

/// Threads that are started when they are first needed, and then kept.
class Workers {
 public:
  /// Runs tasks in order of arrival, on up to `width` threads. A task must not throw.
  void post(std::function<void()> task, int width);

 private:
  void serve();

  std::mutex mutex_;
  std::condition_variable arrived_;
  std::deque<std::function<void()>> tasks_;
  int threads_ = 0;
  std::size_t idle_ = 0;
};

/// Streams wait for these, so they never call CUDA, where they could wait for a stream.
struct HostWorkers : Workers {};
/// These copy to and from GPUs.
struct DeviceWorkers : Workers {};
/// These drop what a finished transfer held, and run its callbacks.
struct CompletionWorkers : Workers {};
/// This one waits for the transfers in streams that have callbacks or followers, and so notices a lost context.
struct Watcher : Workers {};

}  // namespace cupola::io
