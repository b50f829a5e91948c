#include <cerrno>
#include <cstdio>

#include "cupola/support/error.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/engine/exit.hpp"
#include "io/engine/scheduler.hpp"
#include "io/engine/transfer_state.hpp"
#include "io/engine/workers.hpp"
#include "support/interrupt.hpp"

namespace cupola::io {
namespace {

constexpr std::chrono::milliseconds kMoment{50};
constexpr int kMomentsToStop = 10;

}  // namespace

TransferState::TransferState(std::string path, bool write, std::uint64_t total)
    : path_(std::move(path)), write_(write), total_(total), process_(getpid()), range_([&] {
        return concat(write ? "write " : "read ", format_bytes(total), write ? " to " : " from ", path_);
      }) {}

TransferState::~TransferState() { print_unreported(); }

void TransferState::print_unreported() noexcept {
  // A forked child has only a copy of its parent's failure, whose mutex may be locked for good.
  if (is_reported() || process_ != getpid()) return;
  try {
    check();
  } catch (const std::exception& error) {
    if (reported_.exchange(true)) return;
    std::fprintf(stderr, "cupola: a transfer that nobody waited for failed: %s\n", error.what());
  }
}

void TransferState::detach(std::shared_ptr<void> owner, bool uses_cuda, std::function<void()> watch) {
  finish_transfers_at_exit(uses_cuda);
  const std::lock_guard lock(mutex_);
  owner_ = std::move(owner);
  watch_ = std::move(watch);
  detached_ = true;
  // A later transfer may be waiting for it already.
  if (watched_) start_watcher();
}

void TransferState::fail(std::exception_ptr error) noexcept {
  const std::lock_guard lock(mutex_);
  if (!error_ && phase_ == Phase::moving) {
    error_ = std::move(error);
    unreported_ = write_ && detached_;
    if (unreported_) count_unreported_failures(1);
  }
  stopped_ = true;
}

void TransferState::cancel() {
  {
    const std::lock_guard lock(mutex_);
    if (error_ || phase_ != Phase::moving) return;
    const std::string action = concat("stopped after ", done_.load(), " of ", total_, " bytes while ");
    error_ = std::make_exception_ptr(FileError(action + (write_ ? "writing" : "reading"), path_, ECANCELED));
    cancelled_ = true;
    stopped_ = true;
  }
  Scheduler::instance().note_cancelled(*this);
}

void TransferState::end() noexcept {
  const auto self = shared_from_this();
  Scheduler& scheduler = Scheduler::instance();
  scheduler.note_ended(*this);
  if (!detached_) scheduler.remove(*this, false);
  std::unique_lock lock(mutex_);
  range_.end();
  phase_ = detached_ ? Phase::ended : Phase::done;
  changed_.notify_all();
  lock.unlock();
  if (detached_) per_process<CompletionWorkers>().post([self] { self->finish(); }, kMostThreads);
}

void TransferState::abandon() noexcept {
  if (!detached_) end();
}

void TransferState::finish() {
  std::unique_lock lock(mutex_);
  const bool failed = error_ && !cancelled_;
  auto held = std::pair(std::move(owner_), std::exchange(watch_, {}));
  lock.unlock();
  const auto drop = [&] { held = {}; };
  host_hooks().run_dropping ? host_hooks().run_dropping(drop) : drop();
  Scheduler::instance().remove(*this, failed);
  lock.lock();
  phase_ = Phase::done;
  const auto callbacks = std::move(callbacks_);
  changed_.notify_all();
  lock.unlock();
  for (const auto& callback : callbacks) callback();
}

bool TransferState::reaches(Phase phase) {
  const Blocking blocking;
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, kMoment, [&] { return phase_ >= phase; })) return true;
  if (process_ != getpid()) {
    // Its threads did not come along in the fork, so it would never end.
    error_ =
        std::make_exception_ptr(FileError("a forked child cannot wait for its parent's transfer of", path_, ECANCELED));
    cancelled_ = true;
    phase_ = Phase::done;
    return true;
  }
  const std::function<void()> watch = watch_;
  lock.unlock();
  if (watch) watch();
  return false;
}

void TransferState::wait_for_end() {
  while (!reaches(Phase::ended)) continue;
}

std::uint64_t TransferState::wait(const Progress& progress) {
  try {
    while (!reaches(Phase::done)) {
      check_interrupt();
      if (progress) progress(done_, total_);
    }
  } catch (...) {
    cancel();
    // One that holds its own memory may be left to end by itself, should it be queued behind a long kernel.
    for (int moments = 1; !reaches(Phase::ended); ++moments) {
      if (moments >= kMomentsToStop && detached_) break;
    }
    throw;
  }
  reported_ = true;
  if (unreported_.exchange(false) && process_ == getpid()) count_unreported_failures(-1);
  check();
  if (progress) progress(total_, total_);
  return total_;
}

void TransferState::start_watcher() {
  if (watch_) per_process<Watcher>().post([self = shared_from_this()] { self->wait_for_end(); }, 1);
}

void TransferState::watch_in_background() {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(watched_, true)) start_watcher();
}

void TransferState::on_done(std::function<void()> callback) {
  watch_in_background();
  std::unique_lock lock(mutex_);
  if (phase_ == Phase::done) {
    lock.unlock();
    return callback();
  }
  callbacks_.push_back(std::move(callback));
}

void TransferState::check() {
  const std::lock_guard lock(mutex_);
  if (error_) std::rethrow_exception(error_);
}

void TransferState::forget_failure() noexcept {
  const std::lock_guard lock(mutex_);
  error_ = nullptr;
}

bool TransferState::is_done() {
  const std::lock_guard lock(mutex_);
  return phase_ == Phase::done;
}

std::uint64_t Transfer::wait(const Progress& progress) const { return std::shared_ptr(share())->wait(progress); }
bool Transfer::is_done() const { return share()->is_done(); }
void Transfer::cancel() const { share()->cancel(); }
void Transfer::on_done(std::function<void()> callback) const { share()->on_done(std::move(callback)); }
void Transfer::check() const { share()->check(); }
std::uint64_t Transfer::bytes_done() const { return share()->done(); }
std::uint64_t Transfer::bytes_total() const { return share()->total(); }

}  // namespace cupola::io
