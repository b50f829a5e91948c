// Spreads a grid's blocks over host threads. A worker runs one block at a time until a block waits for another.

#include "execute/launch.hpp"

#include <algorithm>
#include <cfenv>
#include <system_error>
#include <thread>

#include "checks/deadlock.hpp"
#include "checks/streams.hpp"
#include "execute/block.hpp"
#include "support/limits.hpp"

namespace cupola::emulator {
namespace {

/// A shorter launch is not worth a thread.
constexpr std::uint64_t kNanosecondsAlone = 300'000;
/// Rounds of waiting before a worker starts another block, and before it sleeps between rounds.
constexpr unsigned kRoundsToAdmit = 8;
constexpr unsigned kRoundsToSleep = 256;

/// As many as an A100 holds, so that a kernel which counts on that many does not hang.
std::uint64_t resident_limit(const Grid& grid) {
  if (grid.launch.cooperative) return grid.blocks;
  return std::max(grid.launch.multiprocessors, 108U) *
         std::min<std::uint64_t>(32, 2048 / round_up(grid.threads, kLanes));
}

/// The caller's thread may flush subnormals or round another way.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

class Scheduler {
 public:
  explicit Scheduler(Grid& grid) : grid_(grid), deadlocks_(grid) {}

  /// Calls `recruit` once, if the launch turns out to be long.
  void run(std::function<void()> recruit) {
    const std::uint64_t start = nanoseconds();
    for (std::uint64_t rounds = 1; !grid_.is_stopping.load(std::memory_order_relaxed); ++rounds) {
      if (resident_.empty() && !admit()) return;
      if (grid_.launch.cancel && grid_.launch.cancel->load(std::memory_order_relaxed)) fail_cancelled(*resident_[0]);
      if (recruit && (rounds < 8 || rounds % 8 == 0) && nanoseconds() - start > kNanosecondsAlone) {
        std::exchange(recruit, nullptr)();
      }
      run_round();
    }
  }

 private:
  bool admit() {
    if (next_ == end_) {
      // Claims in runs keep the workers off each other's cache lines, but blocks that wait must start in order.
      const std::uint64_t count = has_waited_ ? 1 : std::clamp<std::uint64_t>(grid_.blocks / 256, 1, 16);
      next_ = std::min(grid_.next_block.fetch_add(count, std::memory_order_relaxed), grid_.blocks);
      end_ = std::min(next_ + count, grid_.blocks);
      if (next_ == end_) return false;
    }
    if (spare_.empty()) spare_.push_back(std::make_unique<Block>(grid_, worker_));
    if (!resident_.empty()) ++grid_.extra_blocks;
    resident_.push_back(std::move(spare_.back()));
    spare_.pop_back();
    resident_.back()->start(next_++);
    return true;
  }

  void run_round() {
    bool all_wait = true;
    bool has_worked = false;
    for (std::size_t i = 0; i < resident_.size();) {
      Block& block = *resident_[i];
      const Round round = block.run_round();
      has_worked |= round.has_worked;
      all_wait &= round.has_yielded && block.live_threads != 0;
      if (block.live_threads != 0) {
        ++i;
        continue;
      }
      spare_.push_back(std::move(resident_[i]));
      resident_.erase(resident_.begin() + static_cast<std::ptrdiff_t>(i));
      if (!resident_.empty()) --grid_.extra_blocks;
    }
    if (has_worked) deadlocks_.note_work();
    waiting_rounds_ = all_wait ? waiting_rounds_ + 1 : 0;
    if (all_wait) wait(has_worked);
  }

  void wait(bool has_worked) {
    has_waited_ = true;
    // Doubling keeps the cost of a barrier across the grid linear.
    if (waiting_rounds_ % kRoundsToAdmit == 0) {
      const std::size_t before = resident_.size();
      while (resident_.size() < 2 * before && (next_ != end_ || grid_.extra_blocks < resident_limit(grid_)) && admit())
        continue;
      if (resident_.size() > before) waiting_rounds_ = 0;
    }
    if (!has_worked) deadlocks_.check(resident_);
    if (waiting_rounds_ > kRoundsToSleep && !has_worked) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else if (waiting_rounds_ > 2 && !has_worked) {
      std::this_thread::yield();
    }
  }

  Grid& grid_;
  Worker worker_;
  DeadlockDetector deadlocks_;
  std::vector<std::unique_ptr<Block>> resident_;
  std::vector<std::unique_ptr<Block>> spare_;
  /// The blocks that it has claimed.
  std::uint64_t next_ = 0;
  std::uint64_t end_ = 0;
  unsigned waiting_rounds_ = 0;
  bool has_waited_ = false;
};

void work(Grid& grid, std::function<void()> recruit, std::exception_ptr& error) noexcept {
  const DefaultFloatingPoint environment;
  try {
    Scheduler(grid).run(std::move(recruit));
  } catch (FaultError& caught) {
    grid.fail(std::move(caught.fault));
  } catch (...) {
    const std::lock_guard lock(grid.mutex);
    error = std::current_exception();
    grid.is_stopping = true;
  }
}

}  // namespace

Outcome run(const Kernel& kernel, const Launch& launch) {
  Grid grid(kernel, launch);
  std::exception_ptr error;
  std::vector<std::thread> helpers;
  const auto recruit = [&] {
    static const unsigned cpus = cpu_limit();
    const std::uint64_t unclaimed = grid.blocks - std::min(grid.next_block.load(), grid.blocks);
    const std::uint64_t wanted = std::min<std::uint64_t>((launch.workers ? launch.workers : cpus) - 1, unclaimed);
    try {
      while (helpers.size() < wanted) helpers.emplace_back([&] { work(grid, nullptr, error); });
    } catch (const std::system_error&) {
      // The threads that did start can do all of it.
      return;
    }
  };
  work(grid, recruit, error);
  for (std::thread& helper : helpers) helper.join();
  if (error) std::rethrow_exception(error);
  for (const auto& [key, allocation] : grid.allocations) {
    if (!grid.outcome) grid.outcome = check_launch_use(*allocation, *grid.record, launch.order);
  }
  return std::move(grid.outcome);
}

}  // namespace cupola::emulator
