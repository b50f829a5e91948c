#pragma once

#include <Python.h>

#include <optional>

#include "interpreter/binding_lock.hpp"

namespace cupola::python {

/// Connects the library to this interpreter: the GIL, signals, warnings and exit. Each extension module calls it once.
/// Returns false with a Python error set.
bool attach_interpreter();

/// Takes the GIL back. At exit a daemon thread stays here for good: see shutdown.cpp.
void restore_thread(PyThreadState* state) noexcept;

/// Releases the GIL for a scope. The library does this by itself wherever it blocks; this serves direct C calls.
class ReleaseGil {
 public:
  ReleaseGil() noexcept : state_(PyEval_SaveThread()) {}
  ~ReleaseGil() { restore_thread(state_); }
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;

 private:
  PyThreadState* state_;
};

/// Holds the GIL for a scope, on any thread. It is false, and holds nothing, once the interpreter is shutting down.
class AcquireGil {
 public:
  /// The user's code, if the bindings take no part in it, runs without their lock.
  enum class For : bool { bindings, user_code };

  explicit AcquireGil(For purpose = For::bindings) noexcept;
  ~AcquireGil();
  AcquireGil(const AcquireGil&) = delete;
  AcquireGil& operator=(const AcquireGil&) = delete;

  explicit operator bool() const noexcept { return held_; }

 private:
  PyGILState_STATE state_{};
  std::optional<BindingLock> lock_;
  bool held_ = false;
  bool visiting_ = false;
};

/// Thrown through C++ code when a Python error is already set on this thread.
struct ErrorAlreadySet {};

}  // namespace cupola::python
