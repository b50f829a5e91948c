// What becomes of transfers when the process ends.

#include "cupola/io/exit.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <thread>

#include "io/engine/exit.hpp"
#include "io/engine/scheduler.hpp"
#include "io/engine/transfer_state.hpp"
#include "io/engine/workers.hpp"

namespace cupola::io {
namespace {

constexpr std::chrono::seconds kLongestStall{30};

struct UnreportedFailures {
  std::atomic<int> count = 0;
};

/// A process's id, since a forked child inherits the handler without the thread.
std::atomic<pid_t> hears_sigterm;
sem_t sigterm_arrived;

std::uint64_t bytes_done(const Scheduler::Transfers& transfers) {
  std::uint64_t done = 0;
  for (const auto& transfer : transfers) done += transfer->done();
  return done;
}

/// A write may be waiting for another transfer, so the progress of any counts.
bool ends_without_stalling(TransferState& write, const Scheduler::Transfers& all) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point moved_at = Clock::now();
  for (std::uint64_t seen = 0; !write.ends_soon();) {
    if (const std::uint64_t done = bytes_done(all); std::exchange(seen, done) != done) moved_at = Clock::now();
    if (Clock::now() - moved_at > kLongestStall) return false;
  }
  return true;
}

int finish(int status, bool may_give_up) {
  const Scheduler::Transfers transfers = Scheduler::instance().detached();
  bool stalled = false;
  for (const auto& transfer : transfers) {
    if (!transfer->is_write()) continue;
    if (may_give_up) {
      stalled = stalled || !ends_without_stalling(*transfer, transfers);
    } else {
      transfer->wait_for_end();
    }
    transfer->print_unreported();
  }
  return (status & 0xFF) == 0 && per_process<UnreportedFailures>().count > 0 ? EXIT_FAILURE : status;
}

void at_exit(int status, void* /*unused*/) {
  // Writes come first: in a stream, one may be about to store what a read has yet to bring.
  const int final_status = finish(status, false);
  // Reads are stopped, so that none outlasts the driver.
  const Scheduler::Transfers transfers = Scheduler::instance().detached();
  for (const auto& transfer : transfers) transfer->cancel();
  for (const auto& transfer : transfers) transfer->wait_for_end();
  // glibc goes on with the remaining handlers, which `_exit` would skip.
  if (final_status != status) std::exit(final_status);
}

/// The signal has its default action again by now.
void on_sigterm(int /*number*/) {
  const int saved = errno;
  hears_sigterm == getpid() ? sem_post(&sigterm_arrived) : raise(SIGTERM);
  errno = saved;
}

}  // namespace

void count_unreported_failures(int change) noexcept { per_process<UnreportedFailures>().count += change; }

void finish_transfers_at_exit(bool uses_cuda) {
  // The handler must run before the driver's own, so it is registered again for the first transfer that uses CUDA.
  static std::array<std::once_flag, 2> registered;
  std::call_once(registered.at(uses_cuda), [] { on_exit(at_exit, nullptr); });
}

int finish_writes(int status) noexcept { return finish(status, status != 0); }

void finish_writes_on_sigterm() {
  struct sigaction action{};
  sigaction(SIGTERM, nullptr, &action);
  if (action.sa_handler != SIG_DFL && action.sa_handler != on_sigterm) return;
  if (hears_sigterm.exchange(getpid()) == getpid()) return;
  sem_init(&sigterm_arrived, 0, 0);
  std::thread([] {
    while (sem_wait(&sigterm_arrived) != 0) continue;
    finish_writes(EXIT_FAILURE);
    kill(getpid(), SIGTERM);
  }).detach();
  action.sa_handler = on_sigterm;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGTERM, &action, nullptr);
}

}  // namespace cupola::io
