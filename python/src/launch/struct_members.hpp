#pragma once

#include <vector>

#include "cupola/launch/argument.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {

/// The numbers in a NumPy record or array, a ctypes object, or a typed buffer, of `size` bytes. Null for plain bytes.
/// Throws TypeError for what no kernel can read: Python objects, and numbers in the other byte order.
const std::vector<Argument::Member>* members_of(nb::handle object, std::size_t size);

}  // namespace cupola::python
