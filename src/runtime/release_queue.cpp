#include "cupola/runtime/release_queue.hpp"

#include <atomic>
#include <utility>

#include "cupola/support/process.hpp"
#include "runtime/in_flight.hpp"

namespace cupola {
namespace {

std::atomic<Parcel*> newest;
std::atomic<void (*)() noexcept> waker;
thread_local int forbidden = 0;

}  // namespace

void queue_release(void* parcel) noexcept {
  auto* queued = static_cast<Parcel*>(parcel);
  queued->next = newest.load();
  while (!newest.compare_exchange_weak(queued->next, queued)) {
  }
  if (const auto wake = waker.load(); wake && process::may_release()) wake();
}

void release_queued() noexcept {
  if (!newest.load(std::memory_order_relaxed) && !is_anything_in_flight()) return;
  if (forbidden > 0 || !process::may_release()) return;
  // A loop and not recursion, though what is released may hold graphs of its own.
  const NoRelease not_again;
  do {
    for (Parcel* parcel = newest.exchange(nullptr); parcel;) delete std::exchange(parcel, parcel->next);
    release_finished();
  } while (newest.load());
}

void set_release_waker(void (*wake)() noexcept) noexcept { waker = wake; }

NoRelease::NoRelease() noexcept { ++forbidden; }

NoRelease::~NoRelease() { --forbidden; }

}  // namespace cupola
