#include "array/import.hpp"
#include "binding/classes.hpp"
#include "cupola/memory/managed.hpp"
#include "cupola/memory/pool.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

/// A resource written in Python has the last word on its buffers, exceptions included.
template <class T>
auto asking_resource(const char* name, T (Buffer::*own)() const) {
  return [=](const Buffer& self) -> nb::typed<nb::object, T> {
    const nb::object resource = nb::borrow(python_resource(self.memory_resource().get()));
    return resource.is_valid() ? nb::object(resource.attr(name)) : nb::cast((self.*own)());
  };
}

nb::typed<nb::object, Buffer> subscript(nb::handle object, nb::handle key) {
  const Buffer& self = to_buffer(object, "self");
  if (!PySlice_Check(key.ptr())) {
    throw TypeError(concat("a Buffer takes a slice of bytes, such as buffer[16:32], not ", class_name(key)));
  }
  self.share();
  const auto [start, stop, step, length] = nb::borrow<nb::slice>(key).compute(self.size());
  if (step != 1) throw ValueError(concat("a slice of a Buffer must have a step of 1, not ", step));
  // Python would cut it short, and a kernel would then run past its end.
  for (const char* bound : {"start", "stop"}) {
    const nb::object given = key.attr(bound);
    const auto size = static_cast<long long>(self.size());
    if (!given.is_none()) to_integer(given, concat("the slice's ", bound).c_str(), -size, size);
  }
  const Buffer part = self.slice(start, length);
  return instance_of<ManagedBuffer>(object) ? nb::cast(ManagedBuffer(part)) : nb::object(instance_in({}, part));
}

}  // namespace

Buffer buffer_from_handle(nb::handle pointer, nb::handle size, nb::handle resource, nb::handle owner,
                          nb::handle stream) {
  const CUdeviceptr address = to_pointer(pointer);
  const std::size_t bytes = to_size(size);
  if (resource.is_none()) {
    if (!stream.is_none()) throw ValueError("stream orders the deallocation, so it requires a memory resource (mr)");
    if (owner.is_none()) return Buffer::borrow(address, bytes);
    Buffer borrowed = Buffer::borrow(address, bytes, keep_storage(owner));
    order_as(borrowed, owner);
    return borrowed;
  }
  if (!owner.is_none()) throw ValueError("owner and memory resource (mr) cannot both be specified");
  return Buffer::adopt(address, bytes, to_resource(resource),
                       stream.is_none() ? Device::current().default_stream() : to_stream(stream));
}

void bind_buffer(nb::class_<Buffer>& type) {
  forbid_construction(type, "use a MemoryResource, Device.allocate or Buffer.from_handle");
  def_identity(type);
  // Private in cuda.core, where memory resources that were written before from_handle took `mr` call it.
  def_class_method(
      type, "_init",
      [](nb::handle cls, nb::handle pointer, nb::handle size, nb::handle resource, nb::handle owner,
         nb::handle stream) {
        const Buffer buffer = buffer_from_handle(pointer, size, resource, owner, stream);
        const bool managed = PyType_Check(cls.ptr()) && nb::issubclass(cls, nb::type<ManagedBuffer>());
        return nb::typed<nb::object, Buffer>(managed ? nb::object(instance_in(cls, ManagedBuffer(buffer)))
                                                     : nb::object(instance_in(cls, buffer)));
      },
      "ptr"_a.none(), "size"_a, "mr"_a = nb::none(), nb::kw_only(), "owner"_a = nb::none(), "stream"_a = nb::none());
  type.def_static(
          "from_handle",
          [](nb::handle pointer, nb::handle size, nb::handle resource, nb::handle owner, nb::handle stream) {
            return instance_in({}, buffer_from_handle(pointer, size, resource, owner, stream));
          },
          "ptr"_a.none(), "size"_a, "mr"_a = nb::none(), "owner"_a = nb::none(), nb::kw_only(), "stream"_a = nb::none(),
          "Wrap `size` bytes at `ptr`.\n\n"
          "With `mr`, the buffer owns them, and calls `mr.deallocate` on `stream` when it goes. With `owner`, it "
          "keeps that object alive. With neither, the memory must outlive it.")
      .def(
          "close",
          [](Buffer& self, nb::handle stream) {
            stream.is_none() || self.is_closed() ? self.close() : self.close(to_stream(stream));
          },
          "stream"_a = nb::none(),
          "Let go of the memory. Once no slice, view or graph holds it, it is freed on `stream` or its deallocation "
          "stream.")
      .def("__enter__", [](nb::handle_t<Buffer> self) { return nb::borrow<nb::typed<nb::object, Buffer>>(self); })
      .def("__exit__", [](Buffer& self, const nb::args&) { self.close(); })
      .def(
          "set_deallocation_stream",
          [](const Buffer& self, nb::handle stream) {
            self.share();
            self.set_deallocation_stream(to_stream(stream));
          },
          "stream"_a.none(), "Free it on `stream` when it goes. The free still follows all earlier uses.")
      .def("__getitem__", subscript, "key"_a, "A slice of the bytes, which keeps the memory alive.")
      .def_prop_ro(
          "is_closed", [](const Buffer& self) { return self.is_closed(); }, "Whether close() has been called.")
      .def_prop_ro("handle", &Buffer::handle, "The address; 0 once closed.")
      .def_prop_ro("size", &Buffer::size, "The size in bytes; 0 once closed.")
      .def_prop_ro("device_id", asking_resource("device_id", &Buffer::device_id), "Its GPU, or -1 for host memory.")
      .def_prop_ro("is_device_accessible", asking_resource("is_device_accessible", &Buffer::is_device_accessible),
                   "Whether a GPU can reach it.")
      .def_prop_ro("is_host_accessible", asking_resource("is_host_accessible", &Buffer::is_host_accessible),
                   "Whether the CPU can reach it. It then has the buffer protocol.")
      .def_prop_ro("is_managed", &Buffer::is_managed, "Whether it moves between the host and GPUs as they touch it.")
      .def_prop_ro(
          "is_mapped", [](const Buffer& self) { return !self.is_closed() && self.is_mapped(); },
          "Whether it was imported from another process.")
      .def_prop_ro(
          "memory_resource",
          [](const Buffer& self) { return self.is_closed() ? nb::none() : to_python(self.memory_resource()); },
          nb::sig("def memory_resource(self) -> MemoryResource | None"), "The resource that frees it, if any does.")
      .def_prop_ro(
          "owner", [](const Buffer& self) { return self.is_closed() ? nb::none() : kept(self.owner()); },
          "The object given to from_handle to keep alive, or None.")
      .def("__repr__", [](const Buffer& self) {
        const bool mapped = !self.is_closed() && self.is_mapped();
        return concat("<Buffer ptr=", hex(self.handle()), " size=", self.size(), mapped ? " is_mapped=True>" : ">");
      });
}

}  // namespace cupola::python

nb::object nanobind::detail::type_caster<cupola::Buffer>::write(const cupola::Buffer& buffer) {
  using namespace cupola;
  const MemoryResource* resource = buffer.is_closed() ? nullptr : buffer.memory_resource().get();
  if (resource && typeid(*resource) == typeid(ManagedMemoryResource)) return nb::cast(ManagedBuffer(buffer));
  return python::instance_in({}, buffer);
}
