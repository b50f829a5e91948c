#pragma once

// The casters of buffers, locations and resources. Each file that binds one of those must include this.

#include "cupola/memory/pool.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {

using Size = Arg<"size", std::size_t>;
/// A parameter `ptr`, for which None is 0.
using Pointer = Arg<"ptr", std::optional<Address>>;
/// The buffers of a batch. Unlike other vectors they must be a sequence, and not a Buffer, which has `__getitem__`.
struct Buffers : std::vector<Buffer> {};
/// A buffer of a VirtualMemoryResource, which has a class of its own in Python.
struct VirtualMemoryBuffer : Buffer {};

}  // namespace cupola::python

/// Gives a ManagedBuffer for the memory of a ManagedMemoryResource.
template <>
struct nanobind::detail::type_caster<cupola::Buffer> : cupola::python::ClassCaster<cupola::Buffer> {
  static constexpr const char* kWhat = "buffer";
  static object write(const cupola::Buffer& buffer);
};

template <>
struct nanobind::detail::type_caster<cupola::python::Buffers> : cupola::python::Caster<cupola::python::Buffers> {
  static constexpr auto Name = const_name("collections.abc.Sequence[cupola._core.Buffer]");
  static constexpr const char* kWhat = "buffers";
  static cupola::python::Buffers read(handle source, const char* what);
};

template <>
struct nanobind::detail::type_caster<cupola::Location> : cupola::python::Caster<cupola::Location> {
  static constexpr auto Name = const_name("cupola._core.Device | cupola.core._host.Host");
  static constexpr const char* kWhat = "location";
  static cupola::Location read(handle source, const char* what);
  static object write(const cupola::Location& location);
};

/// The pointer keeps the Python object alive, and calls its methods if its class is written in Python. Null is None.
template <>
struct nanobind::detail::type_caster<std::shared_ptr<cupola::MemoryResource>>
    : cupola::python::Caster<std::shared_ptr<cupola::MemoryResource>> {
  static constexpr auto Name = const_name<cupola::MemoryResource>();
  static constexpr const char* kWhat = "mr";
  static std::shared_ptr<cupola::MemoryResource> read(handle source, const char* what);
  static object write(const std::shared_ptr<cupola::MemoryResource>& resource);
};

namespace cupola::python {

/// The C++ resource in the Python object `self`, which the pointer and the resource's buffers keep alive.
std::shared_ptr<MemoryResource> shared_resource(nb::handle self);
/// The object whose methods `resource` calls, or a null handle for a resource that is written in C++.
nb::handle python_resource(const MemoryResource* resource);
/// The one Python object of the shared pool in `object`: the first that is still open. multiprocessing can send it.
nb::object shared_pool_object(nb::handle object);

/// An object of the class `type`, which is T's or a subclass, that holds a new resource. No `__init__` is called.
template <class T, class... Arguments>
nb::object construct_in(nb::handle type, const Arguments&... arguments) {
  nb::object self = allocate_instance(type, nb::type<T>());
  new (nb::inst_ptr<T>(self)) T(arguments...);
  nb::inst_mark_ready(self);
  return self;
}

/// Gives a resource's class an `allocate` and a `deallocate` whose stream is optional.
void def_optional_stream(nb::handle type, Buffer (*allocate)(nb::handle self, std::size_t size, const Stream& stream));

/// Nothing if neither the resource nor the descriptor is of virtual memory.
std::optional<Buffer> import_if_virtual(nb::handle resource, nb::handle descriptor, const Stream& stream);

/// The repr of an object that is nothing but its public attributes.
std::string describe_attributes(nb::handle self);

/// An argument of a batch of `count` buffers, which is one value for them all or a sequence of one for each.
template <class T>
std::vector<T> one_or_each(nb::handle given, std::size_t count, const char* what) {
  if (!PySequence_Check(given.ptr())) return {from_python<T>(given, what)};
  if (nb::len(given) == count) return from_python<std::vector<T>>(given, what);
  throw ValueError(concat(what, " has length ", nb::len(given), ", but there are ", count, " buffers"));
}

void bind_resources(nb::module_& module, nb::class_<MemoryResource>& type);
void bind_pools(nb::module_& module);
void bind_graph_resource(nb::module_& module);
void bind_virtual_memory(nb::module_& module);
void bind_managed(nb::module_& module);
void bind_ipc(nb::module_& module);

}  // namespace cupola::python
