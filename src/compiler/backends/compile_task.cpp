#include "compiler/backends/compile_task.hpp"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <optional>
#include <utility>

#include "cupola/compiler/exit.hpp"
#include "cupola/support/host.hpp"
#include "support/interrupt.hpp"

namespace cupola::compiler {

struct CompileTask::State {
  std::function<void()> task;
  std::exception_ptr error;
  /// Until it has been joined.
  std::optional<pthread_t> thread;
  std::atomic<bool> abandoned = false;
  /// Once abandoned, it is a link of a list, and its own owner.
  State* next = nullptr;
  std::shared_ptr<State> self;
};

namespace {

constexpr std::chrono::milliseconds kMoment{20};
constexpr rlim_t kLargestStack = rlim_t{1} << 30;

/// With no lock, for a fork to be safe at any time.
std::atomic<CompileTask::State*> last_abandoned;
thread_local const CompileTask::State* running = nullptr;

[[maybe_unused]] const int registered = pthread_atfork(nullptr, nullptr, [] { last_abandoned = nullptr; });

void perform(CompileTask::State& state) noexcept {
  try {
    std::exchange(state.task, {})();
  } catch (...) {
    state.error = std::current_exception();
  }
}

void* enter(void* state) {
  pthread_setname_np(pthread_self(), "cupola-compile");
  running = static_cast<CompileTask::State*>(state);
  perform(*static_cast<CompileTask::State*>(state));
  return nullptr;
}

std::optional<pthread_t> start_thread(CompileTask::State& state) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  // As much stack as the main thread has. Where that is unlimited, a thread's would be 2 MiB.
  if (rlimit limit{}; getrlimit(RLIMIT_STACK, &limit) == 0) {
    pthread_attr_setstacksize(&attributes, std::min(limit.rlim_cur, kLargestStack));
  }
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, enter, &state);
  pthread_attr_destroy(&attributes);
  return status == 0 ? std::optional(thread) : std::nullopt;
}

/// Whether the thread has ended by `deadline`.
bool join(CompileTask::State& state, const timespec* deadline) noexcept {
  if (state.thread && pthread_timedjoin_np(*state.thread, nullptr, deadline) == 0) state.thread.reset();
  return !state.thread;
}

timespec from_now(std::chrono::nanoseconds time) {
  const auto total = (std::chrono::system_clock::now().time_since_epoch() + time).count();
  return {.tv_sec = total / std::nano::den, .tv_nsec = total % std::nano::den};
}

void list_as_abandoned(CompileTask::State* state) noexcept {
  state->next = last_abandoned.load();
  while (!last_abandoned.compare_exchange_weak(state->next, state)) continue;
}

}  // namespace

CompileTask::CompileTask(std::function<void()> task) : state_(std::make_shared<State>()) {
  const timespec now = from_now({});
  join_abandoned(&now);
  state_->task = std::move(task);
  state_->thread = start_thread(*state_);
  // At a limit on threads, compiling matters more than being able to stop.
  if (!state_->thread) perform(*state_);
}

CompileTask::~CompileTask() {
  if (!state_ || !state_->thread) return;
  state_->abandoned = true;
  state_->self = state_;
  list_as_abandoned(state_.get());
  // The program cannot know of this thread.
  if (static std::atomic_flag hooked; !hooked.test_and_set()) std::atexit(stop_compilers);
}

void CompileTask::wait() {
  const Blocking blocking;
  for (;; check_interrupt()) {
    if (const timespec soon = from_now(kMoment); join(*state_, &soon)) return;
  }
}

void CompileTask::check() const {
  if (state_->error) std::rethrow_exception(state_->error);
}

void run_interruptibly(std::function<void()> task) {
  if (!hears_interrupts()) return task();
  CompileTask started(std::move(task));
  started.wait();
  started.check();
}

const CompileTask::State* current_task() noexcept { return running; }

bool is_abandoned(const CompileTask::State* task) noexcept { return task && task->abandoned; }

void join_abandoned(const timespec* deadline) noexcept {
  for (CompileTask::State* rest = last_abandoned.exchange(nullptr); rest;) {
    CompileTask::State* state = std::exchange(rest, rest->next);
    if (join(*state, deadline)) {
      std::exchange(state->self, nullptr);
    } else {
      list_as_abandoned(state);
    }
  }
}

}  // namespace cupola::compiler
