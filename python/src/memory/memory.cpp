#include "memory/memory.hpp"

#include <climits>

#include "array/import.hpp"

namespace cupola::python {
namespace {

constinit Lazy host_type("cupola.core._host", "Host");

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  try {
    const Buffer buffer = to_buffer(self, "self");
    if (!buffer.is_host_accessible()) {
      throw nb::buffer_error("the host cannot reach this Buffer, which is in a GPU's memory; use copy_to");
    }
    // A memoryview must not dangle after close().
    auto held = std::make_unique<Buffer>(buffer);
    const auto bytes = buffer.host_bytes();
    buffer.export_to(std::nullopt);
    if (PyBuffer_FillInfo(view, self, bytes.data(), static_cast<Py_ssize_t>(bytes.size()), buffer.is_read_only(),
                          flags) < 0)
      return -1;
    view->internal = held.release();
    return 0;
  } catch (...) {
    set_current_error();
    return -1;
  }
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) { delete static_cast<Buffer*>(view->internal); }

const PyType_Slot kBufferSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
                                    {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
                                    {0, nullptr}};

}  // namespace

std::size_t to_size(nb::handle value, const char* what) { return to_integer(value, what, 0, LLONG_MAX); }

CUdeviceptr to_pointer(nb::handle value) { return value.is_none() ? 0 : to_address(value, "ptr"); }

Buffer& to_buffer(nb::handle object, const char* what) {
  if (Buffer* buffer = instance_of<Buffer>(object)) return *buffer;
  throw TypeError(concat(what, " must be a Buffer, not ", class_name(object)));
}

std::vector<Buffer> to_buffers(nb::handle sequence, const char* function, const char* what) {
  if (instance_of<Buffer>(sequence)) {
    throw TypeError(
        concat(function, ": ", what, " must be a sequence of Buffers; a single Buffer has a method for this"));
  }
  if (!PySequence_Check(sequence.ptr())) {
    throw TypeError(concat(function, ": ", what, " must be a sequence of Buffers, not ", class_name(sequence)));
  }
  const std::string each = concat(function, ": each of ", what);
  std::vector<Buffer> buffers;
  for (const nb::handle item : sequence) buffers.push_back(to_buffer(item, each.c_str()));
  return buffers;
}

Location to_location(nb::handle object) {
  if (const Device* device = instance_of<Device>(object)) return *device;
  if (object.is_none()) throw ValueError("a location is required: give a Device or a Host");
  if (!nb::isinstance(object, host_type.get())) {
    throw TypeError(concat("a location must be a Device or a Host, not ", class_name(object)));
  }
  Host host{.is_numa_current = flag(object, "is_numa_current")};
  if (const nb::object id = object.attr("numa_id"); !id.is_none()) {
    host.numa_id = static_cast<int>(to_integer(id, "numa_id", 0, INT_MAX));
  }
  return host;
}

nb::object to_python(const Location& location) {
  switch (location.type) {
    case Location::device: return to_python(Device(location.id));
    case Location::host_numa: return host_type.get()(location.id);
    default: return host_type.get()("is_numa_current"_a = location.type == Location::host_numa_current);
  }
}

void bind_memory(nb::module_& module) {
  nb::class_<Buffer> buffer(module, "Buffer", nb::is_weak_referenceable(), nb::pooled(), nb::type_slots(kBufferSlots),
                            "A range of bytes on a GPU or in the host's memory, freed in stream order when it goes.");
  nb::class_<Resource> resource(module, "MemoryResource", nb::is_weak_referenceable(),
                                "A source of buffers. Subclass it to bring your own allocator.");
  bind_buffer(buffer);
  bind_copies(module, buffer);
  bind_resources(module, resource);
  bind_pools(module);
  bind_special_resources(module);
  bind_managed(module);
  bind_ipc(module);
  bind_import(module);
  bind_views(module);
}

}  // namespace cupola::python
