// Buffer. Its methods that take arrays are bound in array/.

#include "memory/memory.hpp"

#include "cupola/memory/address.hpp"
#include "cupola/memory/managed.hpp"
#include "cupola/memory/virtual_resource.hpp"

namespace cupola::python {
namespace {

constinit Lazy host_type("cupola.core._host", "Host");

int get_buffer(PyObject* self, Py_buffer* view, int flags) try {
  const BindingLock lock;
  view->obj = nullptr;
  // A memoryview must not dangle after close().
  auto buffer = std::make_unique<Buffer>(expect<Buffer>(self, "self"));
  if (!buffer->is_host_accessible()) {
    throw nb::buffer_error("the host cannot reach this Buffer, which is in a GPU's memory; use copy_to");
  }
  const auto bytes = buffer->host_bytes();
  buffer->export_to(std::nullopt);
  if (PyBuffer_FillInfo(view, self, bytes.data(), std::ssize(bytes), buffer->is_read_only(), flags) < 0) return -1;
  view->internal = buffer.release();
  return 0;
} catch (...) {
  set_current_error();
  return -1;
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) { delete static_cast<Buffer*>(view->internal); }

const PyType_Slot kBufferSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
                                    {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
                                    {0, nullptr}};

/// A resource written in Python has the last word on its buffers, exceptions included.
template <class T>
auto asking_resource(const char* name, T (Buffer::*own)() const) {
  return [=](const Buffer* self) -> nb::typed<nb::object, T> {
    const nb::object resource = nb::borrow(python_resource(self->memory_resource().get()));
    return resource.is_valid() ? nb::object(resource.attr(name)) : nb::cast((self->*own)());
  };
}

nb::typed<nb::object, Buffer> subscript(nb::handle object, const Typed<"slice">& key) {
  const Buffer self = expect<Buffer>(object, "self");
  if (!PySlice_Check(key.ptr())) refuse_type(key, "a Buffer's index", "a slice of bytes, such as 16:32");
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
  if (instance_of<VirtualMemoryBuffer>(object)) return nb::cast(VirtualMemoryBuffer{part});
  return instance_of<ManagedBuffer>(object) ? nb::cast(ManagedBuffer(part)) : nb::object(instance_in({}, part));
}

bool is_mapped(const Buffer* self) { return !self->is_closed() && self->is_mapped(); }

void close(Buffer& self, const std::optional<Stream>& stream) { stream ? self.close(*stream) : self.close(); }

std::optional<std::shared_ptr<MemoryResource>> resource_of(const Buffer* self) {
  return self->is_closed() ? nullptr : self->memory_resource();
}

}  // namespace

void bind_memory(nb::module_& module) {
  nb::class_<Buffer> type(module, "Buffer", nb::is_weak_referenceable(), nb::pooled(), nb::type_slots(kBufferSlots),
                          "A range of bytes on a GPU or in the host's memory, freed in stream order when it goes.");
  nb::class_<MemoryResource> resource(module, "MemoryResource", nb::is_weak_referenceable(),
                                      "A source of buffers. Subclass it to bring your own allocator.");
  forbid_construction(type, "use a MemoryResource, Device.allocate or Buffer.from_handle");
  def_identity(type);
  def_with(type);
  type.def("close", close, "stream"_a = nb::none(),
           "Let go of the memory. Once no slice, view or graph holds it, it is freed on `stream` or its deallocation "
           "stream.")
      .def("set_deallocation_stream", &Buffer::set_deallocation_stream, "stream"_a,
           "Free it on `stream` when it goes. The free still follows all earlier uses.")
      .def("__getitem__", subscript, "key"_a, "A slice of the bytes, which keeps the memory alive.")
      .def_prop_ro("is_closed", &Buffer::is_closed, "Whether close() has been called.")
      .def_prop_ro(
          "handle",
          [](const Buffer& self) {
            forbid_address(self);
            return self.handle();
          },
          "The address; 0 once closed.")
      .def_prop_ro("size", &Buffer::size, "The size in bytes; 0 once closed.")
      .def_prop_ro("device_id", asking_resource("device_id", &Buffer::device_id), "Its GPU, or -1 for host memory.")
      .def_prop_ro("is_device_accessible", asking_resource("is_device_accessible", &Buffer::is_device_accessible),
                   "Whether a GPU can reach it.")
      .def_prop_ro("is_host_accessible", asking_resource("is_host_accessible", &Buffer::is_host_accessible),
                   "Whether the CPU can reach it. It then has the buffer protocol.")
      .def_prop_ro("is_managed", &Buffer::is_managed, "Whether it moves between the host and GPUs as they touch it.")
      .def_prop_ro("is_mapped", is_mapped, "Whether it was imported from another process.")
      .def_prop_ro("memory_resource", resource_of, "The resource that frees it, if any does.")
      .def_prop_ro(
          "owner", [](const Buffer* self) { return self->is_closed() ? nb::none() : kept(self->owner()); },
          "The object given to from_handle to keep alive, or None.")
      .def("__repr__", [](const Buffer* self) {
        return concat("<Buffer ptr=", hex(self->handle()), " size=", self->size(),
                      is_mapped(self) ? " is_mapped=True>" : ">");
      });
  bind_resources(module, resource);
  bind_pools(module);
  bind_graph_resource(module);
  bind_managed(module);
  bind_ipc(module);
  bind_virtual_memory(module);
}

}  // namespace cupola::python

namespace nanobind::detail {

using namespace cupola;
using namespace cupola::python;

object type_caster<cupola::Buffer>::write(const cupola::Buffer& buffer) {
  const MemoryResource* resource = buffer.is_closed() ? nullptr : buffer.memory_resource().get();
  if (resource && typeid(*resource) == typeid(ManagedMemoryResource)) return nb::cast(ManagedBuffer(buffer));
  if (resource && typeid(*resource) == typeid(VirtualMemoryResource)) return nb::cast(VirtualMemoryBuffer{buffer});
  return instance_in({}, buffer);
}

Buffers type_caster<Buffers>::read(handle source, const char* what) {
  if (instance_of<cupola::Buffer>(source) || !PySequence_Check(source.ptr()))
    refuse_type(source, what, "a sequence of Buffers");
  return {python::from_python<std::vector<cupola::Buffer>>(source, what)};
}

Location type_caster<Location>::read(handle source, const char* what) {
  if (const Device* device = instance_of<Device>(source)) return *device;
  if (!nb::isinstance(source, host_type.get())) refuse_type(source, what, "a Device or a Host");
  return Host{python::from_python<std::optional<int>>(source.attr("numa_id"), "numa_id"),
              flag(source, "is_numa_current")};
}

object type_caster<Location>::write(const Location& location) {
  if (location.type == Location::device) return nb::cast(Device(location.id));
  if (location.type == Location::host_numa) return host_type.get()(location.id);
  return host_type.get()("is_numa_current"_a = location.type == Location::host_numa_current);
}

}  // namespace nanobind::detail
