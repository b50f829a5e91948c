#pragma once

// The driver says that a graph is done with something on a thread that may make no CUDA call, so that thread only
// queues it.

#include <memory>

namespace cupola {

/// Queues `owner`, for code that holds a lock or may not call the driver. It takes no lock, and runs no destructor.
void release_later(std::shared_ptr<const void> owner);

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
