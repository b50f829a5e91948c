#include "compiler/backends/tool_scope.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <ctime>

#include "compiler/backends/compile_task.hpp"
#include "cupola/compiler/exit.hpp"
#include "cupola/support/process.hpp"

namespace cupola::compiler {
namespace {

// Preferring the writer keeps a stream of overlapping compiles from holding a fork up for ever.
pthread_rwlock_t tools = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
thread_local int depth = 0;
std::atomic<bool> stopping;

void before_fork() {
  if (depth > 0) return;
  join_abandoned(nullptr);
  pthread_rwlock_wrlock(&tools);
}

void in_parent() {
  if (depth == 0) pthread_rwlock_unlock(&tools);
}

void in_child() {
  in_parent();
  // It may still count waiters, which did not come along.
  tools = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

ToolScope::ToolScope() {
  if (depth++ == 0) pthread_rwlock_rdlock(&tools);
}

ToolScope::~ToolScope() {
  if (--depth > 0) return;
  pthread_rwlock_unlock(&tools);
  // Its compile may have been cut short, which nobody is left to hear of.
  while (tools_must_stop()) pause();
}

bool tools_must_stop() noexcept { return stopping && process::exiting(); }

}  // namespace cupola::compiler

void cupola::stop_compilers() noexcept {
  if (compiler::stopping) return;
  const timespec deadline{.tv_sec = std::time(nullptr) + 30};
  compiler::join_abandoned(&deadline);
  compiler::stopping = true;
  // Never released, and this thread's own scopes count as nested in it.
  if (compiler::depth++ == 0) pthread_rwlock_timedwrlock(&compiler::tools, &deadline);
}
