#pragma once

#include <Python.h>

namespace cupola::python {

/// Does for the bindings, on free-threaded Python, what the GIL does elsewhere: their caches, and a `close()` beside
/// another thread's use, need one thread at a time. It is a critical section, so like the GIL it is released whenever
/// its thread blocks. Every way in from Python takes it, and so does AcquireGil. With a GIL it is nothing.
class [[maybe_unused]] BindingLock {
 public:
#ifdef Py_GIL_DISABLED
  BindingLock() noexcept;
  ~BindingLock() { PyCriticalSection_End(&section_); }
#else
  BindingLock() = default;
#endif
  BindingLock(const BindingLock&) = delete;
  BindingLock& operator=(const BindingLock&) = delete;

 private:
#ifdef Py_GIL_DISABLED
  PyCriticalSection section_;
#endif
};

/// Makes each of nanobind's functions in a module and its classes take the lock. Call it once they are all defined.
/// A call guard would not do, since it leaves out the conversion of arguments and results.
void lock_functions(PyObject* module);

}  // namespace cupola::python
