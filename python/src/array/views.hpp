#pragma once

#include "array/import.hpp"
#include "memory/memory.hpp"

namespace cupola::python {

/// An element type as Python gives it. Only NumPy knows some, such as structs: `type` is then opaque.
struct ElementType {
  DType type;
  std::size_t itemsize = 0;
  nb::object numpy = nb::none();
};

/// From a name, or from a dtype of NumPy or PyTorch.
ElementType to_element_type(nb::handle dtype);
/// NumPy's dtype, through ml_dtypes where NumPy has none.
nb::object numpy_dtype(DType type);

/// From a sequence of ints, or one int.
Extents to_extents(nb::handle object, const char* what);
nb::tuple to_python(const Extents& extents);

/// Gives Buffer and StridedMemoryView the protocols through which other libraries take them.
void bind_exports(nb::class_<StridedMemoryView>& type);
void bind_layout(nb::module_& module);

}  // namespace cupola::python
