#include "cupola/support/host.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <forward_list>

#include "cupola/support/error.hpp"
#include "support/interrupt.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace {

constexpr HostHooks kNoHooks;
/// Each extension module installs its own when it is imported, while other threads may be reading the last.
constinit std::atomic<const HostHooks*> installed = &kNoHooks;
thread_local const std::atomic<bool>* stop_flag = nullptr;

}  // namespace

void set_host_hooks(const HostHooks& hooks) noexcept {
  static auto& all = *new std::forward_list<HostHooks>;  // NOLINT(bugprone-unhandled-exception-at-new)
  installed = &all.emplace_front(hooks);
  const VariableSnapshot first;
}

const HostHooks& host_hooks() noexcept { return *installed; }

Blocking::Blocking() noexcept {
  const auto release = host_hooks().release;
  token_ = release ? release() : nullptr;
}

Blocking::~Blocking() {
  if (token_) host_hooks().reacquire(token_);
}

bool hears_interrupts() noexcept {
  thread_local const bool is_main = syscall(SYS_gettid) == getpid();  // glibc 2.28 has no wrapper.
  return stop_flag || (host_hooks().check_interrupt && is_main);
}

void interrupt_when(const std::atomic<bool>* flag) noexcept { stop_flag = flag; }

void check_interrupt() {
  if (stop_flag && *stop_flag) throw StateError("interrupted");
  if (!stop_flag && host_hooks().check_interrupt) host_hooks().check_interrupt();
}

void warn_of_leak(const std::string& message) noexcept {
  if (host_hooks().warn_of_leak && host_hooks().warn_of_leak(message)) return;
  std::fprintf(stderr, "cupola: warning: %s\n", message.c_str());
}

void warn(const std::string& message) {
  if (host_hooks().warn) {
    host_hooks().warn(message);
  } else {
    std::fprintf(stderr, "cupola: warning: %s\n", message.c_str());
  }
}

}  // namespace cupola
