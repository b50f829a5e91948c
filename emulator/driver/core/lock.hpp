#pragma once

// One lock guards all of the driver's state. Kernels, copies and host functions run without it.

#include <chrono>
#include <condition_variable>
#include <functional>

namespace cupola::emulator::driver {

/// Holds the lock. Scopes do not nest.
class Locked {
 public:
  Locked();
  ~Locked();
  Locked(const Locked&) = delete;
};

/// Lets other threads in, from inside a Locked. Any object may be gone afterwards.
class Unlocked {
 public:
  Unlocked();
  ~Unlocked();
  Unlocked(const Unlocked&) = delete;
};

/// These release the lock meanwhile, and may return early.
void wait(std::condition_variable& signal);
void wait_for(std::condition_variable& signal, std::chrono::microseconds longest);

/// Starts a thread that takes none of the program's signals. `body` runs with the lock.
void start_thread(const char* name, void (*body)());

}  // namespace cupola::emulator::driver
