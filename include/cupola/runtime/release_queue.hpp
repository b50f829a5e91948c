#pragma once

// The driver says that a graph is done with something on a thread that may make no CUDA call, so that thread only
// queues it.

#include <memory>

namespace cupola {

/// An owner on its way through the queue. It is made beforehand, so that queueing cannot fail.
struct Parcel {
  std::shared_ptr<const void> owner;
  Parcel* next = nullptr;
};

/// Queues a Parcel made with `new`. It has a host function's signature, takes no lock, and runs no destructor.
void queue_release(void* parcel) noexcept;

/// Lets go of all that is queued, and of what finished work was using. Waiting for a stream or a device does
/// so, as does changing or dropping any graph.
void release_queued() noexcept;

/// Sets a function to call, on any thread, when something has been queued. Python uses it to wake its main thread.
void set_release_waker(void (*wake)() noexcept) noexcept;

/// Marks a scope in which `release_queued` does nothing on this thread: a host callback, or a lock's.
class NoRelease {
 public:
  /// Scopes may nest; releasing resumes when the outermost ends.
  NoRelease() noexcept;
  ~NoRelease();
  NoRelease(const NoRelease&) = delete;
  NoRelease& operator=(const NoRelease&) = delete;
};

}  // namespace cupola
