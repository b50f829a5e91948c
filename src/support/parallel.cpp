#include "support/parallel.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "support/interrupt.hpp"
#include "support/variables.hpp"

namespace cupola {

void run_in_parallel(std::size_t count, int width, const std::function<void(std::size_t)>& task,
                     const std::function<void(std::size_t done)>& report) {
  const VariableSnapshot for_the_threads;
  const Blocking blocking;
  std::mutex mutex;
  std::condition_variable changed;
  std::size_t done = 0;
  std::exception_ptr error;
  std::atomic<std::size_t> next = 0;
  std::atomic<bool> is_stopped = false;
  const auto attempt = [&](const auto& action) {
    try {
      action();
    } catch (...) {
      const std::lock_guard lock(mutex);
      if (!is_stopped.exchange(true)) error = std::current_exception();
    }
    changed.notify_one();
  };
  const auto work = [&] {
    interrupt_when(&is_stopped);
    for (std::size_t index = 0; !is_stopped && (index = next++) < count;) {
      attempt([&] {
        task(index);
        const std::lock_guard lock(mutex);
        ++done;
      });
    }
  };

  std::vector<std::thread> threads;
  attempt([&] {
    while (threads.size() < std::min<std::size_t>(count, std::max(width, 1))) threads.emplace_back(work);
    for (std::size_t seen = 0; seen < count && !is_stopped;) {
      std::unique_lock lock(mutex);
      changed.wait_for(lock, std::chrono::milliseconds(20), [&] { return done > seen || is_stopped; });
      const bool has_news = std::exchange(seen, done) != done;
      lock.unlock();
      check_interrupt();
      if (has_news && report) report(seen);
    }
  });
  for (std::thread& thread : threads) thread.join();
  if (error) std::rethrow_exception(error);
}

}  // namespace cupola
