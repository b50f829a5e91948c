#include "support/interpreter.hpp"

#include <unistd.h>

#include <cstdio>

#include "cupola/support/host.hpp"
#include "cupola/support/process.hpp"
#include "support/site.hpp"

namespace cupola::python {
namespace {

[[noreturn]] void park() noexcept {
  for (;;) pause();
}

bool finalizing() noexcept {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing();
#else
  return _Py_IsFinalizing();
#endif
}

bool holds_gil() noexcept {
#if PY_VERSION_HEX >= 0x030C0000
  return _PyThreadState_UncheckedGet() != nullptr;
#else
  // Before 3.12 the current thread state is one global, whichever thread asks.
  PyThreadState* current = _PyThreadState_UncheckedGet();
  return current && current == PyGILState_GetThisThreadState();
#endif
}

void* release() noexcept { return holds_gil() ? PyEval_SaveThread() : nullptr; }

void reacquire(void* state) noexcept { restore_thread(static_cast<PyThreadState*>(state)); }

void check_signals() {
  if (!PyGILState_GetThisThreadState()) return;
  if (const AcquireGil gil; gil && PyErr_CheckSignals() < 0) throw ErrorAlreadySet();
}

void warn_user(const std::string& message) {
  const bool called_from_python = PyGILState_GetThisThreadState() != nullptr;
  const AcquireGil gil;
  if (!gil) {
    std::fprintf(stderr, "cupola: warning: %s\n", message.c_str());
  } else if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%s", message.c_str()) < 0) {
    if (called_from_python) throw ErrorAlreadySet();
    PyErr_WriteUnraisable(nullptr);
  }
}

PyObject* note_exit(PyObject* /*self*/, PyObject* /*unused*/) {
  process::note_exit();
  Py_RETURN_NONE;
}

}  // namespace

void restore_thread(PyThreadState* state) noexcept {
  try {
    PyEval_RestoreThread(state);
  } catch (...) {
    park();
  }
}

AcquireGil::AcquireGil() noexcept {
  if (!Py_IsInitialized() || finalizing()) return;
  try {
    state_ = PyGILState_Ensure();
    held_ = true;
  } catch (...) {
    park();
  }
}

AcquireGil::~AcquireGil() {
  if (held_) PyGILState_Release(state_);
}

bool attach_interpreter() {
  set_host_hooks({.release = release, .reacquire = reacquire, .check_interrupt = check_signals, .warn = warn_user});
  share_site_directories();

  static PyMethodDef on_exit{"note_exit", note_exit, METH_NOARGS, nullptr};
  PyObject* atexit = PyImport_ImportModule("atexit");
  if (!atexit) return false;
  PyObject* result = PyObject_CallMethod(atexit, "register", "N", PyCFunction_New(&on_exit, nullptr));
  Py_DECREF(atexit);
  Py_XDECREF(result);
  return result != nullptr;
}

}  // namespace cupola::python
