#pragma once

#include <Python.h>

namespace cupola::python {

/// A new object that holds the buffer of `object` until it goes; or null, with an error set. Unlike a memoryview it
/// asks for no format, since NumPy has none for types such as bfloat16 and datetime64.
PyObject* hold_buffer(PyObject* object, bool writable = false) noexcept;

/// The buffer in a result of `hold_buffer`.
const Py_buffer& held_buffer(PyObject* hold) noexcept;

}  // namespace cupola::python
