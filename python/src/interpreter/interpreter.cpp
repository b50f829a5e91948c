#include "interpreter/interpreter.hpp"

#include <cstdio>

#include "cupola/support/host.hpp"
#include "interpreter/shutdown.hpp"
#include "interpreter/site.hpp"

namespace cupola::python {
namespace {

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

bool run_locked(const std::function<void()>& action) {
  if (!PyGILState_GetThisThreadState()) return false;
  const AcquireGil gil;
  if (gil) action();
  return static_cast<bool>(gil);
}

void run_dropping(const std::function<void()>& action) {
#ifdef Py_GIL_DISABLED
  // Otherwise each object would make and destroy a thread state, which is slow in this build.
  if (const AcquireGil gil(AcquireGil::For::user_code); gil) {
    const ReleaseGil released;
    return action();
  }
#endif
  action();
}

/// It may run while an exception is on its way up. A warning that is set to raise goes to sys.unraisablehook.
bool warn_of_leak(const std::string& message) noexcept {
  const AcquireGil gil;
  if (!gil) return false;
  PyObject *kind = nullptr, *pending = nullptr, *traceback = nullptr;
  PyErr_Fetch(&kind, &pending, &traceback);
  PyObject* core = PyImport_ImportModule("cupola._core");
  PyObject* type = core ? PyObject_GetAttrString(core, "CUDAWarning") : nullptr;
  if (!type || PyErr_WarnFormat(type, 1, "%s", message.c_str()) != 0) PyErr_WriteUnraisable(nullptr);
  Py_XDECREF(type);
  Py_XDECREF(core);
  PyErr_Restore(kind, pending, traceback);
  return true;
}

}  // namespace

void restore_thread(PyThreadState* state) noexcept { PyEval_RestoreThread(state); }

AcquireGil::AcquireGil(For purpose) noexcept {
  if (!Py_IsInitialized() || finalizing()) return;
  visiting_ = !PyGILState_GetThisThreadState();
  if (visiting_ && !begin_visit()) return;
  state_ = PyGILState_Ensure();
  if (purpose == For::bindings) lock_.emplace();
  held_ = true;
}

AcquireGil::~AcquireGil() {
  if (!held_) return;
  lock_.reset();
  PyGILState_Release(state_);
  if (visiting_) end_visit();
}

bool attach_interpreter() {
  set_host_hooks({.release = release,
                  .reacquire = reacquire,
                  .check_interrupt = check_signals,
                  .warn = warn_user,
                  .warn_of_leak = warn_of_leak,
                  .holds_lock = holds_gil,
                  .run_locked = run_locked,
                  .run_dropping = run_dropping});
  share_site_directories();
  return watch_shutdown();
}

}  // namespace cupola::python
