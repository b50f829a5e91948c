#include "pathfinder/loader_scope.hpp"

#include <pthread.h>

#include <ctime>

namespace cupola::pathfinder {
namespace {

/// Before glibc 2.36, a library that calls pthread_atfork as it loads waits for the fork that is waiting for it.
constexpr std::time_t kMostSecondsToWait = 10;

pthread_rwlock_t loader = PTHREAD_RWLOCK_INITIALIZER;
thread_local int depth = 0;
thread_local bool has_stopped_others = false;

void before_fork() {
  const timespec deadline{.tv_sec = std::time(nullptr) + kMostSecondsToWait};
  has_stopped_others = depth == 0 && pthread_rwlock_timedwrlock(&loader, &deadline) == 0;
}

void in_parent() {
  if (has_stopped_others) pthread_rwlock_unlock(&loader);
}

void in_child() {
  in_parent();
  // It may still count threads that did not come along.
  loader = PTHREAD_RWLOCK_INITIALIZER;
  if (depth > 0) pthread_rwlock_rdlock(&loader);
}

// A fork takes this after ToolScope's lock, since compiles load, and before the mutexes that a load needs.
[[gnu::constructor(102)]] void make_forks_wait() { pthread_atfork(before_fork, in_parent, in_child); }

}  // namespace

LoaderScope::LoaderScope() {
  if (depth++ == 0) pthread_rwlock_rdlock(&loader);
}

LoaderScope::~LoaderScope() {
  if (--depth == 0) pthread_rwlock_unlock(&loader);
}

}  // namespace cupola::pathfinder
