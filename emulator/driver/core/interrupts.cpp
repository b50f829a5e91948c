#include "driver/core/interrupts.hpp"

#include <csignal>
#include <cstdint>
#include <utility>

#include "driver/core/lock.hpp"

namespace cupola::emulator::driver {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto kTick = 20ms;
/// A program that handles Ctrl-C and goes on keeps the results of kernels that end within this.
constexpr auto kGrace = 500ms;

std::atomic<bool> stop;
std::atomic<bool> pressed;
int running = 0;
/// How often the last running kernel has ended.
std::uint64_t pauses = 0;
bool watcher_sleeps = false;
auto& changed = *new std::condition_variable;
struct sigaction programs_handler{};

void on_interrupt(int number, siginfo_t* info, void* context) {
  // A handler that was installed over this one may call it in turn.
  static std::atomic<bool> inside;
  if (inside.exchange(true)) return;
  pressed = true;
  if (programs_handler.sa_flags & SA_SIGINFO) {
    programs_handler.sa_sigaction(number, info, context);
  } else {
    programs_handler.sa_handler(number);
  }
  inside = false;
}

/// Without a handler of the program's, Ctrl-C ends the process or is to be ignored.
void listen() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN || action.sa_sigaction == on_interrupt) return;
  programs_handler = action;
  action.sa_sigaction = on_interrupt;
  action.sa_flags |= SA_SIGINFO;
  sigaction(SIGINT, &action, nullptr);
}

void stop_listening() {
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_sigaction == on_interrupt) sigaction(SIGINT, &programs_handler, nullptr);
}

/// Listens for Ctrl-C until no kernel is running.
void watch_long_run() {
  const std::uint64_t run = pauses;
  pressed = false;
  for (auto deadline = Clock::time_point::max(); pauses == run; wait_for(changed, kTick)) {
    listen();
    if (pressed.exchange(false)) deadline = std::min(deadline, Clock::now() + kGrace);
    if (Clock::now() >= deadline) stop = true;
  }
  stop_listening();
}

/// Short kernels are over within a tick, and never touch the program's handler.
void watch() {
  for (;;) {
    const std::uint64_t before = pauses;
    const bool was_running = running > 0;
    wait_for(changed, kTick);
    if (pauses != before) continue;
    if (was_running) watch_long_run();
    watcher_sleeps = true;
    while (running == 0) wait(changed);
    watcher_sleeps = false;
  }
}

}  // namespace

std::atomic<bool>& stop_flag() { return stop; }

RunningKernel::RunningKernel() {
  const Locked locked;
  static bool is_watched = false;
  if (!is_watched) start_thread("cupola-watch", watch);
  is_watched = true;
  ++running;
  if (watcher_sleeps) changed.notify_all();
}

RunningKernel::~RunningKernel() {
  const Locked locked;
  if (--running == 0) ++pauses;
}

void stop_kernels() {
  stop = true;
  for (const auto deadline = Clock::now() + 1s; running > 0 && Clock::now() < deadline;) wait_for(changed, 1ms);
}

}  // namespace cupola::emulator::driver
