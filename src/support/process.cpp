#include "cupola/support/process.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

namespace cupola::process {
namespace {

std::atomic<bool> is_forked;
std::atomic<bool> is_exiting;

}  // namespace

void note_cuda_started() {
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_atfork(nullptr, nullptr, [] { is_forked.store(true, std::memory_order_relaxed); });
    // Registered after the driver's own exit handlers, so it runs before them.
    std::atexit(note_exit);
  });
}

void note_exit() noexcept { is_exiting.store(true, std::memory_order_relaxed); }

bool forked() noexcept { return is_forked.load(std::memory_order_relaxed); }

bool exiting() noexcept { return is_exiting.load(std::memory_order_relaxed); }

}  // namespace cupola::process
