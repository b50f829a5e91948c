#include "runtime/thread_watch.hpp"

#include <chrono>
#include <thread>

#include "cupola/runtime/recording.hpp"
#include "cupola/support/host.hpp"

namespace cupola::recording {
namespace {

using WatchClock = std::chrono::steady_clock;

constexpr auto kLongestStall = std::chrono::seconds(3);

// These are atomics and not under a lock, which a fork could find taken.
std::atomic<int> holding_watches{0};
std::atomic<WatchClock::time_point> latest_progress;
std::atomic<std::uint64_t> work_count{0};
/// The work that was held back and could wait no longer.
std::atomic<std::uint64_t> overdue_count{0};
thread_local int own_watches = 0;

const std::atomic<std::uint64_t>& counter_for(bool holds_back) { return holds_back ? overdue_count : work_count; }

}  // namespace

ThreadWatch::ThreadWatch(bool holds_back) noexcept : holds_back_(holds_back), count_at_start_(counter_for(holds_back)) {
  note_progress();
  ++own_watches;
  if (holds_back_) ++holding_watches;
}

ThreadWatch::~ThreadWatch() {
  --own_watches;
  if (holds_back_) --holding_watches;
}

void ThreadWatch::note_progress() const noexcept {
  if (holds_back_) latest_progress = WatchClock::now();
}

bool ThreadWatch::has_seen_work() const noexcept { return counter_for(holds_back_) != count_at_start_; }

void admit_beside_recording(std::string_view what) {
  forbid(what);
  // Cupola's own upkeep on a thread that records.
  if (own_watches > 0) return;
  if (holding_watches > 0) {
    const Blocking blocking;
    while (holding_watches > 0) {
      if (WatchClock::now() > latest_progress.load() + kLongestStall) {
        ++overdue_count;
        break;
      }
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  ++work_count;
}

}  // namespace cupola::recording
