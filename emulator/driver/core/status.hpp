#pragma once

// How a function of the driver fails.

#include <cuda.h>

#include <string>

#include "checks/fault.hpp"

namespace cupola::emulator::driver {

/// Makes the function that is running return `status`.
struct Failure {
  CUresult status;
  /// What the status alone does not say. Cupola adds it to its exception.
  std::string explanation;
};

[[noreturn]] void fail(CUresult status, std::string explanation = {});
/// For what a GPU would do and the emulator will not. It also prints the text, since most callers see only the status.
[[noreturn]] void refuse(CUresult status, const std::string& explanation);
[[noreturn]] void unsupported(const std::string& what);
/// For a call that a real driver may crash on, such as one with a stale handle.
[[noreturn]] void misuse(const std::string& what, CUresult status = CUDA_ERROR_INVALID_HANDLE);

inline void require(bool condition, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) fail(status);
}

/// What a pointer from the caller points to.
template <class T>
T& deref(T* pointer) {
  require(pointer != nullptr);
  return *pointer;
}

/// Keeps the explanation for the calling thread, and returns the status.
CUresult note_failure(const Failure& failure) noexcept;

// A fault in queued work drops all later work. It shows at the next wait or query, and from then on every call that
// needs a context returns it, as on a GPU. These need the lock.

/// Only the first one counts. Its report is printed at once, in case the program never waits.
void raise_fault(CUresult status, const std::string& report);
void raise_fault(const Fault& found);
bool has_faulted();
CUresult fault_status();
/// Fails if there has been a fault.
void reveal_fault();
/// Fails if a fault has been revealed.
void require_no_revealed_fault();
/// Waits until the work behind a fault has been dropped, and forgets the fault.
void clear_fault();

}  // namespace cupola::emulator::driver
