#pragma once

#include <nanobind/stl/vector.h>

#include "array/views.hpp"
#include "binding/enums.hpp"
#include "cupola/memory/texture.hpp"

CUPOLA_STR_ENUM("cupola.core.typing", "ArrayFormatType", cupola::ArrayFormat, uint8, uint16, uint32, int8, int16, int32,
                float16, float32);

namespace cupola::python {

/// A Handle class whose objects only `advice` makes. Its `handle` is an int, and 0 once it is closed.
template <class T, class... Extra>
nb::class_<T> handle_class(nb::module_& module, const char* doc, const char* advice, Extra... extra) {
  nb::class_<T> type(module, T::kName, nb::is_weak_referenceable(), doc, extra...);
  forbid_construction(type, advice);
  forbid_pickling(type, "it belongs to this process");
  def_identity(type);
  const auto handle = [](const T& self) { return self.is_closed() ? 0 : self.id(); };
  return type.def_prop_ro("handle", handle, "The driver's handle, as an int.");
}

void bind_arrays(nb::module_& module);
void bind_graphics(nb::module_& module);
void bind_tensor_maps(nb::module_& module);

}  // namespace cupola::python
