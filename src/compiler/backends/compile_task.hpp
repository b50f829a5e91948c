#pragma once

// NVIDIA's compilers and linkers cannot be interrupted, so they run on a thread that the caller can walk away from.

#include <ctime>
#include <functional>
#include <memory>

namespace cupola::compiler {

/// A task on a thread of its own. It must own all that it uses: unless `wait` has returned, the destructor abandons it.
class CompileTask {
 public:
  explicit CompileTask(std::function<void()> task);
  CompileTask(CompileTask&&) noexcept = default;
  CompileTask& operator=(CompileTask&&) = delete;
  ~CompileTask();

  /// Throws only what `check_interrupt` does. Call it outside any ToolScope.
  void wait();
  /// After `wait`, throws what the task threw.
  void check() const;

  struct State;

 private:
  std::shared_ptr<State> state_;
};

/// Runs `task`: as a CompileTask where this thread can hear Ctrl-C, and otherwise directly.
void run_interruptibly(std::function<void()> task);

/// The task that this thread is running, or null.
const CompileTask::State* current_task() noexcept;
bool is_abandoned(const CompileTask::State* task) noexcept;

/// Waits until the threads of abandoned tasks have ended, or until `deadline` if there is one.
void join_abandoned(const timespec* deadline) noexcept;

}  // namespace cupola::compiler
