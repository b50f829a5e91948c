#include "cupola/support/process.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "support/starting.hpp"

namespace cupola::process {
namespace {

std::atomic<bool> is_forked;
std::atomic<bool> is_exiting;
std::atomic<bool> has_started;
std::atomic<int> starting;

[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] {
  if (has_started || starting > 0) is_forked = true;
});

}  // namespace

Starting::Starting() noexcept { ++starting; }

Starting::~Starting() { --starting; }

void note_cuda_started() {
  // Registered after the driver's own exit handlers, so it runs before them.
  if (!has_started.exchange(true)) std::atexit(note_exit);
}

bool cuda_started() noexcept { return has_started; }

void note_exit() noexcept { is_exiting.store(true, std::memory_order_relaxed); }

bool forked() noexcept { return is_forked.load(std::memory_order_relaxed); }

bool exiting() noexcept { return is_exiting.load(std::memory_order_relaxed); }

}  // namespace cupola::process
