#pragma once

#include "core/memory/memory.hpp"
#include "cupola/memory/view.hpp"

namespace cupola::python {

/// Whether `to_view` takes the object.
bool has_array_protocol(nb::handle object);
/// A view of a Buffer, a view, or any DLPack or CUDA-array-interface object, which it keeps alive.
/// The producer's work is ordered before `consumer`, if there is one.
StridedMemoryView to_view(nb::handle object, std::optional<CUstream> consumer);
StridedMemoryView view_through_dlpack(nb::handle object, std::optional<CUstream> consumer);
StridedMemoryView view_through_cuda_interface(nb::handle object, nb::handle interface,
                                              std::optional<CUstream> consumer);
/// From the dict of `__array_interface__`.
StridedMemoryView view_through_host_interface(nb::handle object, nb::handle interface);
/// A buffer as the one-dimensional array of int8 that it exports.
StridedMemoryView bytes_view(const Buffer& buffer);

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
