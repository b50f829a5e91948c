#include "compiler/backends/tool_scope.hpp"

#include <pthread.h>

#include <atomic>
#include <ctime>
#include <utility>

#include "cupola/compiler/exit.hpp"

namespace cupola::compiler {
namespace {

// Preferring the writer keeps a stream of overlapping compiles from holding a fork up for ever.
pthread_rwlock_t tools = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
thread_local int depth = 0;
thread_local bool has_stopped_others = false;

void before_fork() {
  if (depth == 0) pthread_rwlock_wrlock(&tools);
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
  if (--depth == 0) pthread_rwlock_unlock(&tools);
}

ToolScope::Pause::Pause() : depth_(has_stopped_others ? 0 : std::exchange(depth, 0)) {
  if (depth_ > 0) pthread_rwlock_unlock(&tools);
}

ToolScope::Pause::~Pause() {
  if (depth_ > 0) pthread_rwlock_rdlock(&tools);
  depth += depth_;
}

}  // namespace cupola::compiler

void cupola::stop_compilers() noexcept {
  if (static std::atomic_flag is_stopping; is_stopping.test_and_set()) return;
  const timespec deadline{.tv_sec = std::time(nullptr) + 30};
  compiler::has_stopped_others = true;
  // Never released, and this thread's own scopes count as nested in it.
  if (compiler::depth++ == 0) pthread_rwlock_timedwrlock(&compiler::tools, &deadline);
}
