#pragma once

#include <Python.h>

#include <exception>

namespace cupola::python {

/// Raises `type` with a message that need not be valid UTF-8: paths and compiler logs may hold any bytes.
void set_error(PyObject* type, const char* message) noexcept;

/// Sets the Python error for one of the library's exceptions. Any other is rethrown, as nanobind's translators do.
/// A module's own translator, registered after this one, sees the derived types first.
void translate_error(const std::exception_ptr& error, void* unused = nullptr);

}  // namespace cupola::python
