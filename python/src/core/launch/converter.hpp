#pragma once

#include "core/arrays/foreign_array.hpp"
#include "cupola/launch/argument.hpp"
#include "cupola/runtime/stream.hpp"

namespace cupola::python {

/// How the objects of one Python type become a kernel's argument.
struct Converter {
  /// For everything but arrays. `type` is the field below.
  Argument (*convert)(nb::handle object, DType type) = nullptr;
  /// The stream that the object's memory was last tied to, if it has such a thing.
  std::optional<Stream> (*stream)(nb::handle object) = nullptr;
  DType type;
  ArrayProtocol array;
};

/// The converter for an object's type. It has neither `convert` nor `array` where the type is of no use.
Converter converter_for(nb::handle object);

/// Notes that a type's `__cuda_array_interface__` names no stream, so that DLPack is used from now on.
void prefer_dlpack(nb::handle object);

/// Makes a class of Cupola's, and its subclasses, launchable. Later entries win.
void register_argument(nb::handle type, Converter converter);

/// The same for a class that has a `to_argument` in C++.
template <class T>
void register_argument(std::optional<Stream> (*stream)(nb::handle) = nullptr) {
  register_argument(nb::type<T>(),
                    {[](nb::handle object, DType) { return to_argument(*instance_of<T>(object)); }, stream});
}

/// A struct by value, from any object with the buffer protocol.
Argument convert_bytes(nb::handle object, DType type = {});

}  // namespace cupola::python
