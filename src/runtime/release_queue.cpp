#include "runtime/release_queue.hpp"

#include <atomic>
#include <utility>

#include "api/driver_graph.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/process.hpp"
#include "runtime/in_flight.hpp"

namespace cupola {
namespace {

/// An element of the queue. One for the driver is made beforehand, so that queueing it cannot fail.
struct Entry {
  std::shared_ptr<const void> owner;
  Entry* next = nullptr;
};

std::atomic<Entry*> newest;
std::atomic<void (*)() noexcept> waker;
thread_local int forbidden = 0;

/// Takes an Entry made with `new`. It has a host function's signature.
void push(void* entry) noexcept {
  auto* queued = static_cast<Entry*>(entry);
  queued->next = newest.load();
  while (!newest.compare_exchange_weak(queued->next, queued)) {
  }
  if (const auto wake = waker.load(); wake && process::may_release()) wake();
}

}  // namespace

void release_later(std::shared_ptr<const void> owner) {
  if (owner.use_count() > 0) push(new Entry{std::move(owner)});
}

void release_after_stream(CUstream stream, std::shared_ptr<const void> owner) {
  auto entry = std::make_unique<Entry>(std::move(owner));
  api::cuLaunchHostFunc(stream, push, entry.get());
  std::ignore = entry.release();
}

CUuserObject attach_user_object(CUgraph graph, std::shared_ptr<const void> owner) {
  auto entry = std::make_unique<Entry>(std::move(owner));
  CUuserObject object = nullptr;
  api::cuUserObjectCreate(&object, entry.get(), push, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  std::ignore = entry.release();
  try {
    api::cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
  } catch (const Error&) {
    api::cuUserObjectRelease.release(object, 1);
    throw;
  }
  return object;
}

void release_queued() noexcept {
  if (!newest.load(std::memory_order_relaxed) && !is_anything_in_flight()) return;
  if (forbidden > 0 || !process::may_release()) return;
  // A loop and not recursion, though what is released may hold graphs of its own.
  const NoRelease not_again;
  const recording::Scope upkeep(nullptr);
  do {
    for (Entry* entry = newest.exchange(nullptr); entry;) delete std::exchange(entry, entry->next);
    release_finished();
  } while (newest.load());
}

void set_release_waker(void (*wake)() noexcept) noexcept { waker = wake; }

NoRelease::NoRelease() noexcept { ++forbidden; }

NoRelease::~NoRelease() { --forbidden; }

}  // namespace cupola
