#include "interpreter/shutdown.hpp"

#include <Python.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "cupola/support/process.hpp"
#include "interpreter/interpreter.hpp"

namespace cupola::python {
namespace {

constexpr std::chrono::seconds kLongestVisit{2};

std::atomic<int> visits;
std::atomic<bool> closed;
bool handlers_are_running = false;
bool interrupted = false;

PyObject* note_handlers(PyObject* /*self*/, PyObject* /*unused*/) {
  handlers_are_running = true;
  Py_RETURN_NONE;
}

/// Handlers that were registered before Cupola was imported run after its own, and may still use it. But atexit drops
/// them all after the last, and that calls this.
void after_handlers(PyObject* /*capsule*/) {
  if (!handlers_are_running) return;
  PyObject* last_error = PySys_GetObject("last_type");
  interrupted = last_error == PyExc_KeyboardInterrupt && !PySys_GetObject("ps1");
  closed = true;
  if (visits > 0) {
    const ReleaseGil released;
    const auto deadline = std::chrono::steady_clock::now() + kLongestVisit;
    while (visits > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  process::note_exit();
}

}  // namespace

bool watch_shutdown() {
  pthread_atfork(nullptr, nullptr, [] { visits = 0; });
  static PyMethodDef handler{"note_exit", note_handlers, METH_NOARGS, nullptr};
  PyObject* atexit = PyImport_ImportModule("atexit");
  PyObject* capsule = atexit ? PyCapsule_New(&handler, nullptr, after_handlers) : nullptr;
  PyObject* result =
      capsule ? PyObject_CallMethod(atexit, "register", "N", PyCFunction_New(&handler, capsule)) : nullptr;
  Py_XDECREF(atexit);
  Py_XDECREF(capsule);
  Py_XDECREF(result);
  return result != nullptr;
}

bool finalizing() noexcept {
#if PY_VERSION_HEX >= 0x030D0000
  return Py_IsFinalizing();
#else
  return _Py_IsFinalizing();
#endif
}

bool ends_by_interrupt() noexcept { return interrupted; }

bool begin_visit() noexcept {
  ++visits;
  if (!closed) return true;
  --visits;
  return false;
}

void end_visit() noexcept { --visits; }

}  // namespace cupola::python

// At exit CPython unwinds each daemon thread that asks for the GIL, wherever it is: in a callback, a property or an
// import that a binding has called. Our frames would then abort, or drop objects with no GIL. The unwinder shows each
// frame to the C++ personality routine before it touches it, so the modules are linked with that routine wrapped, and
// the thread is parked at the first of their frames. CPython does the like by itself from 3.14 on.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" {

_Unwind_Reason_Code __real___gxx_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                                _Unwind_Exception* exception, _Unwind_Context* frame);

_Unwind_Reason_Code __wrap___gxx_personality_v0(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                                                _Unwind_Exception* exception, _Unwind_Context* frame) {
  while ((actions & _UA_FORCE_UNWIND) != 0 && cupola::python::finalizing()) pause();
  return __real___gxx_personality_v0(version, actions, kind, exception, frame);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
