#pragma once

#include "binding/binding.hpp"

namespace cupola::python {

/// Makes an exception class in `module`. Its instances pickle with their attributes.
nb::handle define_exception(nb::module_& module, const char* name, nb::handle base, const char* doc);

/// The class CUDAError.
nb::handle cuda_error_type();

/// An instance of `type` with the error's text, and its `library`, `code` and `call`.
nb::object make_exception(nb::handle type, const Error& error);

/// Raises an instance made by `make_exception`.
void set_exception(nb::handle exception);

}  // namespace cupola::python
