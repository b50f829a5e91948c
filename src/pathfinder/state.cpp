#include "pathfinder/state.hpp"

#include <pthread.h>

#include "cupola/support/host.hpp"

namespace cupola::pathfinder {
namespace {

constinit std::mutex mutex;

// A child must not inherit the lock from a thread that it does not have.
// Registered first, so taken last: a fork waits for compiles to end, and they may need this lock to get there.
[[gnu::constructor(101)]] void guard_forks() {
  pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
}

}  // namespace

Shared::Shared() : lock_(mutex) {}

SharedState* Shared::operator->() const {
  // Never destroyed: threads may search while the process exits.
  static auto* const state = new SharedState;
  return state;
}

void warn_once(const std::vector<Problem>& problems) {
  for (const Problem& problem : problems) {
    if (problem.severity == Severity::note) continue;
    const bool is_new = Shared()->warned.insert(problem.message).second;
    if (is_new) warn(problem.string());
  }
}

}  // namespace cupola::pathfinder
