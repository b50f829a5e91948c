#pragma once

// CuPy has no table of C functions, and its __dlpack__ takes a microsecond. Its attributes tell a launch as much.

#include "core/arrays/foreign_array.hpp"

namespace cupola::python {

bool is_cupy_array(PyTypeObject* type);
/// The address, type and GPU of a C-contiguous array of numbers, without its shape or stream. Nothing for any other.
std::optional<ForeignArray> read_plain_cupy(nb::handle object);
/// CuPy's current stream on a GPU.
CUstream current_cupy_stream(int device);

}  // namespace cupola::python
