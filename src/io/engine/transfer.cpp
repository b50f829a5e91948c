#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "cupola/support/error.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "io/engine/transfer_state.hpp"
#include "io/engine/workers.hpp"

namespace cupola::io {
namespace {

constexpr std::chrono::milliseconds kMoment{50};
constexpr int kMomentsToStop = 10;

/// The transfers that have outlived their calls.
struct Detached {
  std::mutex mutex;
  std::unordered_set<std::shared_ptr<TransferState>> transfers;
};

bool is_of_this_process(const std::shared_ptr<TransferState>& detached) {
  const std::lock_guard lock(per_process<Detached>().mutex);
  return per_process<Detached>().transfers.contains(detached);
}

/// Writes are finished, so that none is lost; reads are stopped, so that none outlasts the driver.
void end_all_at_exit() {
  std::unique_lock lock(per_process<Detached>().mutex);
  const auto transfers = per_process<Detached>().transfers;
  lock.unlock();
  // Writes come first: in a stream, one may be about to store what a read has yet to bring.
  for (const auto& transfer : transfers) {
    if (!transfer->is_write()) continue;
    transfer->wait_for_end();
    try {
      transfer->check();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "cupola: a write failed at exit: %s\n", error.what());
    }
  }
  for (const auto& transfer : transfers) transfer->cancel();
  for (const auto& transfer : transfers) transfer->wait_for_end();
}

}  // namespace

TransferState::TransferState(std::string path, bool write, std::uint64_t total)
    : path_(std::move(path)), write_(write), total_(total), range_([&] {
        return concat(write ? "write " : "read ", format_bytes(total), write ? " to " : " from ", path_);
      }) {}

TransferState::~TransferState() {
  try {
    if (!reported_ && !cancelled_) check();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cupola: a transfer that nobody waited for failed: %s\n", error.what());
  }
}

void TransferState::detach(std::shared_ptr<void> owner, bool uses_cuda, std::function<void()> watch) {
  owner_ = std::move(owner);
  watch_ = std::move(watch);
  // The handler must run before the driver's own, so it is registered again for the first transfer that uses CUDA.
  static std::array<std::once_flag, 2> registered;
  std::call_once(registered.at(uses_cuda), [] { std::atexit(end_all_at_exit); });
  const std::lock_guard lock(per_process<Detached>().mutex);
  per_process<Detached>().transfers.insert(shared_from_this());
}

void TransferState::fail(std::exception_ptr error) noexcept {
  const std::lock_guard lock(mutex_);
  if (!error_ && phase_ == Phase::moving) error_ = std::move(error);
  stopped_ = true;
}

void TransferState::cancel() {
  const std::lock_guard lock(mutex_);
  if (error_ || phase_ != Phase::moving) return;
  const std::string action = concat("stopped after ", done_.load(), " of ", total_, " bytes while ");
  error_ = std::make_exception_ptr(FileError(action + (write_ ? "writing" : "reading"), path_, ECANCELED));
  cancelled_ = true;
  stopped_ = true;
}

void TransferState::end() noexcept {
  std::unique_lock lock(mutex_);
  range_.end();
  phase_ = owner_ ? Phase::ended : Phase::done;
  changed_.notify_all();
  if (phase_ == Phase::done) return;
  lock.unlock();
  per_process<Finishers>().post([self = shared_from_this()] { self->finish(); }, kMostThreads);
}

void TransferState::finish() {
  std::unique_lock lock(mutex_);
  {
    const auto held = std::pair(std::move(owner_), std::exchange(watch_, {}));
    lock.unlock();
  }
  {
    const std::lock_guard all(per_process<Detached>().mutex);
    per_process<Detached>().transfers.erase(shared_from_this());
  }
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
  if (owner_ && !is_of_this_process(shared_from_this())) {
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
      if (moments >= kMomentsToStop && is_of_this_process(shared_from_this())) break;
    }
    throw;
  }
  {
    const std::lock_guard lock(mutex_);
    reported_ = true;
  }
  check();
  if (progress) progress(total_, total_);
  return total_;
}

void TransferState::on_done(std::function<void()> callback) {
  std::unique_lock lock(mutex_);
  if (phase_ == Phase::done) {
    lock.unlock();
    return callback();
  }
  if (watch_ && callbacks_.empty())
    per_process<Watcher>().post([self = shared_from_this()] { self->wait_for_end(); }, 1);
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

bool TransferState::is_settled() {
  const std::lock_guard lock(mutex_);
  return phase_ == Phase::done && (!error_ || reported_ || cancelled_);
}

std::uint64_t Transfer::wait(const Progress& progress) const { return std::shared_ptr(share())->wait(progress); }
bool Transfer::is_done() const { return share()->is_done(); }
void Transfer::cancel() const { share()->cancel(); }
void Transfer::on_done(std::function<void()> callback) const { share()->on_done(std::move(callback)); }
void Transfer::check() const { share()->check(); }
std::uint64_t Transfer::bytes_done() const { return share()->done(); }
std::uint64_t Transfer::bytes_total() const { return share()->total(); }

}  // namespace cupola::io
