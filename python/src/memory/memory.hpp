#pragma once

#include <vector>

#include "cupola/memory/copy.hpp"
#include "cupola/memory/resource.hpp"
#include "runtime/runtime.hpp"

/// Gives a ManagedBuffer for the memory of a ManagedMemoryResource.
template <>
struct nanobind::detail::type_caster<cupola::Buffer> : cupola::python::ClassCaster<cupola::Buffer> {
  static constexpr const char* kWhat = "buffer";
  static object write(const cupola::Buffer& buffer);
};

namespace cupola::python {

/// A size in bytes. A negative or huge one raises OverflowError, naming `what`.
std::size_t to_size(nb::handle value, const char* what = "size");
/// An address from an int, a CUdeviceptr or None.
CUdeviceptr to_pointer(nb::handle value);
/// The bytes of a fill's value: one for an int, or all those of an object with the buffer protocol.
std::string to_fill_pattern(nb::handle value);

/// The Buffer in `object`. Anything else raises TypeError, naming `what`.
Buffer& to_buffer(nb::handle object, const char* what);
/// The buffers of a batch. `function` and `what` name it in errors.
std::vector<Buffer> to_buffers(nb::handle sequence, const char* function, const char* what);
/// A Buffer, or a ManagedBuffer if it came from a ManagedMemoryResource.
inline nb::typed<nb::object, Buffer> to_python(const Buffer& buffer) { return nb::cast(buffer); }
/// What `from_handle` makes.
Buffer buffer_from_handle(nb::handle pointer, nb::handle size, nb::handle resource, nb::handle owner,
                          nb::handle stream);

/// From a Device or a Host, and back.
Location to_location(nb::handle object);
nb::object to_python(const Location& location);

/// A Python MemoryResource. One whose class is written in Python has no `native`, and may never be initialised.
struct Resource {
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  ~Resource();

  std::shared_ptr<MemoryResource> native;
  /// A shared pool's IPCAllocationHandle, which also carries its UUID.
  nb::object shareable;
};

/// Gives each built-in resource a C++ type of its own, which nanobind needs for a class.
template <class Native, class Base = Resource>
struct ResourceOf : Base {};

/// Makes `native` the resource behind the Python object `self`, and returns `self`.
nb::object install(nb::handle self, std::shared_ptr<MemoryResource> native);
/// The built-in resource behind `self`.
MemoryResource& native_resource(nb::handle self);
template <class T>
T& native(nb::handle self) {
  if (T* typed = dynamic_cast<T*>(&native_resource(self))) return *typed;
  throw TypeError(concat("this method is not one of ", class_name(self)));
}

/// A resource that keeps the Python object alive, and calls its methods if its class is written in Python.
std::shared_ptr<MemoryResource> to_resource(nb::handle object);
/// The Python object of a resource: the same one for as long as it lives. None for null.
nb::object to_python(const std::shared_ptr<MemoryResource>& resource);
/// The object whose methods `resource` calls, or a null handle for a built-in resource.
nb::handle python_resource(const MemoryResource* resource);
/// Makes a buffer that the built-in resource `self` has just given keep `self` alive.
nb::typed<nb::object, Buffer> given_by(nb::handle self, const Buffer& buffer);

/// Gives a built-in resource's class `allocate` and `deallocate`, and the properties that say who can reach its memory.
/// `allocator` gives the resource to allocate from.
void def_resource(nb::handle type, bool stream_is_optional, MemoryResource& (*allocator)(nb::handle) = native_resource);

/// The repr of an object that is nothing but its public attributes.
std::string describe_attributes(nb::handle self);

void bind_buffer(nb::class_<Buffer>& type);
void bind_copies(nb::module_& module, nb::class_<Buffer>& type);
void bind_resources(nb::module_& module, nb::class_<Resource>& type);
void bind_pools(nb::module_& module);
void bind_special_resources(nb::module_& module);
void bind_managed(nb::module_& module);
void bind_ipc(nb::module_& module);
void bind_views(nb::module_& module);

}  // namespace cupola::python
