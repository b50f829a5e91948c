// Calls on the host in a stream's order, and the copy that needs no GIL.

#include "cupola/graph/host_launch.hpp"

#include "array/protocols.hpp"
#include "cupola/graph/builder.hpp"
#include "graph/graph.hpp"

namespace cupola::python {
namespace {

using HostMemory = Typed<"int | Buffer | cupola._types.BufferProtocol">;

void queue_call(const Typed<"Stream | GraphBuilder | cupola.core.typing.IsStreamType">& stream,
                const HostFunction& function, const std::optional<FillValue>& user_data) {
  if (nb::hasattr(stream, "is_building")) {
    stream.attr("callback")(function, "user_data"_a = user_data);
  } else {
    host_launch(from_python<Stream>(stream, "stream"), to_callback(function, user_data));
  }
}

std::uintptr_t address_in(nb::handle memory, std::size_t size, const char* name, int flags) {
  const auto checked_size = [&](std::uintptr_t address, std::size_t room) {
    if (size > room) throw ValueError(concat("nbytes is ", size, ", and ", name, " has only ", room));
    if (size > 0 && address == 0) throw ValueError(concat(name, " is a null address"));
    return address;
  };
  if (const Buffer* buffer = instance_of<Buffer>(memory)) {
    // Asking the driver about any other would be a CUDA call, which a callback may not make.
    if (buffer->memory_resource() && !buffer->is_host_accessible())
      throw ValueError(concat(name, " is memory that the host cannot reach"));
    return checked_size(buffer->handle(), buffer->size());
  }
  if (PyLong_Check(memory.ptr()) && !PyBool_Check(memory.ptr()))
    return checked_size(to_address(memory, name), SIZE_MAX);
  // Each of these might be meant as an address, or as the memory itself.
  const bool is_number = derives_from(Py_TYPE(memory.ptr()), "numpy.integer") ||
                         derives_from(Py_TYPE(memory.ptr()), "_ctypes._SimpleCData");
  if (is_number || !PyObject_CheckBuffer(memory.ptr())) refuse_type(memory, name, "an int, a Buffer or bytes-like");
  Py_buffer view;
  if (PyObject_GetBuffer(memory.ptr(), &view, flags | PyBUF_ANY_CONTIGUOUS) != 0) throw nb::python_error();
  const auto address = reinterpret_cast<std::uintptr_t>(view.buf);
  const auto room = static_cast<std::size_t>(view.len);
  PyBuffer_Release(&view);
  return checked_size(address, room);
}

nb::bytes pack(const HostMemory& dst, const HostMemory& src, Arg<"nbytes", std::size_t> nbytes) {
  const std::size_t size = nbytes;
  const std::uintptr_t to = address_in(dst, size, "dst", PyBUF_WRITABLE), from = address_in(src, size, "src", 0);
  if (std::max(to, from) - std::min(to, from) < size) throw ValueError("dst and src overlap");
  const HostCopy copy{reinterpret_cast<void*>(to), reinterpret_cast<const void*>(from), size};
  return nb::bytes(&copy, sizeof copy);
}

}  // namespace

void bind_host_launch(nb::module_& module) {
  module.def("host_launch", queue_call, "stream"_a.none(), "fn"_a, nb::kw_only(), "user_data"_a = nb::none(),
             "Queue a call on the host, given as to GraphNode.callback. Later work in the stream waits for it.\n\n"
             "The function must make no CUDA call. What it raises goes to sys.unraisablehook.");
  module.def("pack_host_copy_args", pack, "dst"_a, "src"_a, "nbytes"_a,
             "The `user_data` for HOST_COPY_FN. Keep `dst` and `src` alive, and their sizes, until the copy has run.");
  module.attr("_HOST_COPY_ADDRESS") = reinterpret_cast<std::uintptr_t>(&copy_on_host);
}

}  // namespace cupola::python
