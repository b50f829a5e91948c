#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>

#include "checks/fault.hpp"
#include "checks/order.hpp"
#include "program/module.hpp"

namespace cupola::emulator {

/// The caller checks the sizes against the device's limits and the kernel's.
struct Launch {
  Dim3 grid{1, 1, 1};
  Dim3 block{1, 1, 1};
  std::uint32_t dynamic_shared_bytes = 0;
  /// Laid out as `Kernel::parameters` says.
  std::span<const std::byte> parameters;
  /// All blocks are resident together, and the grid can sync.
  bool cooperative = false;
  int device = 0;
  Order order;
  /// Once it is true the launch soon ends, with `Fault::Kind::cancelled`.
  const std::atomic<bool>* cancel = nullptr;
  /// Gets the text of each printf, one call at a time. By default it goes to stdout.
  std::function<void(std::string_view)> print;
  /// Serves cudaGraphSetConditional, one call at a time. Without it such a call faults.
  std::function<void(std::uint64_t handle, std::uint32_t value)> set_conditional;

  std::uint32_t multiprocessors = 4;
  /// The most host threads to use, the caller's among them. 0 means the CPU limit.
  unsigned workers = 0;
  /// For each thread of a kernel that recurses. It gets more, since frames here are not the size of a GPU's.
  std::uint32_t stack_bytes = 1024;
  /// For malloc in kernels, on each device.
  std::uint64_t heap_bytes = 8 << 20;
  /// How long all threads may spin on unchanging device memory, which another stream could still write.
  std::chrono::milliseconds deadlock_timeout{5000};
};

/// Runs the kernel to its end or its first fault, on this thread and on helpers. Launches may run side by side.
Outcome run(const Kernel& kernel, const Launch& launch);

/// Frees all that kernels have taken from a device's heap with malloc. Call it when the device is reset.
void release_heap(int device);

}  // namespace cupola::emulator
