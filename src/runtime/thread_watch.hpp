#pragma once

#include <cstdint>

namespace cupola::recording {

/// Notices work that other threads queue while this one records. The function may have handed it to them, and a replay
/// would then leave it out. To find out, record again and hold that work back: only such a function fails to go on.
class ThreadWatch {
 public:
  /// With `holds_back`, other threads wait for its end, or until no recording has made progress for three seconds.
  explicit ThreadWatch(bool holds_back) noexcept;
  ~ThreadWatch();
  ThreadWatch(const ThreadWatch&) = delete;
  ThreadWatch& operator=(const ThreadWatch&) = delete;

  bool holds_back() const noexcept { return holds_back_; }
  void note_progress() const noexcept;
  /// Whether another thread has queued work since it was made.
  bool has_seen_work() const noexcept;

 private:
  bool holds_back_;
  std::uint64_t count_at_start_;
};

}  // namespace cupola::recording
