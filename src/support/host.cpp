#include "cupola/support/host.hpp"

#include <unistd.h>

#include <cstdio>

#include <sys/syscall.h>
#include "cupola/support/error.hpp"
#include "support/interrupt.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace {

HostHooks installed;
thread_local const std::atomic<bool>* stop_flag = nullptr;

}  // namespace

void set_host_hooks(const HostHooks& hooks) noexcept {
  installed = hooks;
  const VariableSnapshot first;
}

const HostHooks& host_hooks() noexcept { return installed; }

Blocking::Blocking() noexcept : token_(installed.release ? installed.release() : nullptr) {}

Blocking::~Blocking() {
  if (token_) installed.reacquire(token_);
}

bool hears_interrupts() noexcept {
  thread_local const bool is_main = syscall(SYS_gettid) == getpid();  // glibc 2.28 has no wrapper.
  return stop_flag || (installed.check_interrupt && is_main);
}

void interrupt_when(const std::atomic<bool>* flag) noexcept { stop_flag = flag; }

void check_interrupt() {
  if (stop_flag && *stop_flag) throw StateError("interrupted");
  if (!stop_flag && installed.check_interrupt) installed.check_interrupt();
}

void warn_of_leak(const std::string& message) noexcept {
  if (installed.warn_of_leak && installed.warn_of_leak(message)) return;
  std::fprintf(stderr, "cupola: warning: %s\n", message.c_str());
}

void warn(const std::string& message) {
  if (installed.warn) {
    installed.warn(message);
  } else {
    std::fprintf(stderr, "cupola: warning: %s\n", message.c_str());
  }
}

}  // namespace cupola
