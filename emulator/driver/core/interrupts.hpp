#pragma once

// Stopping kernels that are under way: after a fault, on Ctrl-C, and at exit.

#include <atomic>

namespace cupola::emulator::driver {

/// Kernels watch it, and end once it is set.
std::atomic<bool>& stop_flag();

/// Marks a kernel as running. It is made and destroyed without the lock.
class RunningKernel {
 public:
  RunningKernel();
  ~RunningKernel();
  RunningKernel(const RunningKernel&) = delete;
};

/// Returns when none is running, or after a second. It needs the lock.
void stop_kernels();

}  // namespace cupola::emulator::driver
