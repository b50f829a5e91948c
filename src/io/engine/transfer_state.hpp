#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <string>
#include <vector>

#include "api/nvtx.hpp"
#include "cupola/io/transfer.hpp"

namespace cupola::io {

/// How far a transfer has come, and how it ended.
class TransferState : public std::enable_shared_from_this<TransferState> {
 public:
  TransferState(std::string path, bool write, std::uint64_t total);
  /// Prints a failure that nobody was told of.
  ~TransferState();

  /// For a transfer that outlives its call: keeps `owner` until the end, and makes the exit of the process wait.
  /// `watch` is called now and then while someone waits.
  void detach(std::shared_ptr<void> owner, bool uses_cuda, std::function<void()> watch = {});

  void advance(std::uint64_t bytes) noexcept { done_ += bytes; }
  /// Stops the transfer. The first failure is the one reported.
  void fail(std::exception_ptr error) noexcept;
  void cancel();
  bool is_stopped() const noexcept { return stopped_; }
  /// Says that nothing touches the memory any more. It makes no CUDA call, so a stream's callback may use it.
  void end() noexcept;
  /// Ends a transfer whose call has thrown, unless it is detached and so ends by itself.
  void abandon() noexcept;

  std::uint64_t wait(const Progress& progress);
  /// Waits for `end`, heeding nothing else.
  void wait_for_end();
  /// The same for a moment at most. Gives whether it has ended.
  bool ends_soon() { return reaches(Phase::ended); }
  /// Has a lost context noticed, even if nobody waits.
  void watch_in_background();
  void on_done(std::function<void()> callback);
  void check();
  /// Leaves the exception to whoever has caught it, where workers may hold this for longer.
  void forget_failure() noexcept;
  bool is_done();
  /// Whether the user has heard how it ended, or has cancelled it.
  bool is_reported() const noexcept { return reported_ || cancelled_; }
  /// Prints a failure that nobody has been told of.
  void print_unreported() noexcept;
  bool is_detached() const noexcept { return detached_; }

  bool is_write() const noexcept { return write_; }
  std::uint64_t done() const noexcept { return done_; }
  std::uint64_t total() const noexcept { return total_; }

  /// Its place in the order of the calls, which the Scheduler gives it.
  std::uint64_t number = 0;

 private:
  enum class Phase { moving, ended, done };

  void finish();
  /// Needs the mutex.
  void start_watcher();
  /// Waits a moment at most.
  bool reaches(Phase phase);

  std::string path_;
  bool write_;
  std::uint64_t total_;
  pid_t process_;
  api::ProfilerRange range_;
  std::atomic<std::uint64_t> done_ = 0;
  std::atomic<bool> stopped_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  Phase phase_ = Phase::moving;
  std::exception_ptr error_;
  std::atomic<bool> reported_ = false;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> detached_ = false;
  /// Whether it is a failed write that counts against the exit status.
  std::atomic<bool> unreported_ = false;
  bool watched_ = false;
  std::shared_ptr<void> owner_;
  std::function<void()> watch_;
  std::vector<std::function<void()>> callbacks_;
};

}  // namespace cupola::io
