#pragma once

// The casters of element types and shapes.

#include "array/import.hpp"
#include "memory/memory.hpp"

namespace cupola::python {

/// An element type as Python gives it. Only NumPy knows some, such as structs: `type` is then opaque.
struct ElementType {
  DType type;
  std::size_t itemsize = 0;
  nb::object numpy = nb::none();
};

/// A parameter that is a shape, strides or axes. It is not Extents itself, which is any vector of numbers.
struct IntTuple : Extents {};

/// NumPy's dtype, through ml_dtypes where NumPy has none.
nb::object numpy_dtype(DType type);
/// The bytes of a fill's value: one for an int, or all those of an object with the buffer protocol.
std::string to_fill_pattern(nb::handle value);
/// `strides`, unless the layout implies C order.
std::optional<nb::typed<nb::tuple, int, nb::ellipsis>> if_strided(const StridedLayout& layout, const Extents& strides);

/// Gives Buffer and StridedMemoryView the protocols through which other libraries take them.
void bind_exports(nb::class_<StridedMemoryView>& type);
void bind_buffer_methods(nb::module_& module);
void bind_layout(nb::module_& module);

}  // namespace cupola::python

/// Takes a name, or a dtype of NumPy or PyTorch.
template <>
struct nanobind::detail::type_caster<cupola::python::ElementType>
    : cupola::python::Caster<cupola::python::ElementType> {
  static constexpr auto Name = const_name("cupola._types.DType");
  static cupola::python::ElementType read(handle source, const char* what);
};

template <>
struct nanobind::detail::type_caster<cupola::python::IntTuple> : cupola::python::Caster<cupola::python::IntTuple> {
  static constexpr auto Name = const_name("int | collections.abc.Sequence[int]");
  static constexpr const char* kWhat = "shape";
  static cupola::python::IntTuple read(handle source, const char* what);
};
