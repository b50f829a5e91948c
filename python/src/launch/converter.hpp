#pragma once

#include "array/protocols.hpp"
#include "array/type_cache.hpp"
#include "cupola/launch/argument.hpp"

namespace cupola::python {

/// How the objects of one Python type become a kernel's argument.
struct Converter {
  /// For everything but arrays. `type` is the field below.
  Argument (*convert)(nb::handle object, DType type) = nullptr;
  DType type;
  ArrayProtocol array;
};

extern TypeCache<Converter> known_converters;
Converter resolve_converter(nb::handle object);

/// The converter for an object's type. It has neither `convert` nor `array` where the type is of no use.
inline Converter converter_for(nb::handle object) {
  const Converter* known = known_converters.find(Py_TYPE(object.ptr()));
  return known ? *known : resolve_converter(object);
}

/// Makes a class of Cupola's, and its subclasses, launchable. Later entries win.
void register_argument(nb::handle type, Converter converter);

/// The same for a class that has a `to_argument` in C++.
template <class T>
void register_argument() {
  register_argument(nb::type<T>(), {[](nb::handle object, DType) { return to_argument(*instance_of<T>(object)); }});
}

/// A struct by value, from any object with the buffer protocol.
Argument convert_bytes(nb::handle object, DType type = {});

}  // namespace cupola::python
