#include "core/memory/host_bytes.hpp"

#include "support/buffer_protocol.hpp"

namespace cupola::python {

HostBytes::HostBytes(nb::handle object, bool writable) {
  // Such an array's bytes are the objects' addresses, and writing over them crashes Python.
  if (nb::getattr(nb::getattr(object, "dtype", nb::none()), "hasobject", nb::none()).is(Py_True)) {
    throw TypeError("an array of Python objects cannot be copied to or from a GPU; give it a numeric dtype");
  }
  const nb::object hold = nb::steal(hold_buffer(object.ptr(), writable));
  if (!hold.is_valid()) throw nb::python_error();
  const Py_buffer& view = held_buffer(hold.ptr());
  if (!PyBuffer_IsContiguous(&view, 'C')) throw not_contiguous(object);
  bytes = {static_cast<std::byte*>(view.buf), static_cast<std::size_t>(view.len)};
  owner = keep(hold);
}

ValueError not_contiguous(nb::handle object) {
  return ValueError(
      concat("this ", class_name(object), " is not C-contiguous, so its bytes are not in the order of its elements"));
}

}  // namespace cupola::python
