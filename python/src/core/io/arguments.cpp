#include "core/arrays/foreign_array.hpp"
#include "core/io/io.hpp"

namespace cupola::python {
namespace {

[[noreturn]] void refuse_read_only(nb::handle object) {
  throw TypeError(concat("cannot read a file into this ", class_name(object), ", which is read-only"));
}

[[noreturn]] void refuse_strided(nb::handle object) {
  throw ValueError(concat("the elements of this ", class_name(object),
                          " do not lie side by side in C order, as a file's do; make a contiguous copy"));
}

[[noreturn]] void refuse_objects() { throw TypeError("an array of Python objects has no bytes to move"); }

/// Its kind is known, so no driver is needed to ask.
Buffer host_memory(const void* data, std::size_t size, nb::handle owner) {
  Buffer buffer = Buffer::borrow(reinterpret_cast<CUdeviceptr>(data), size, keep(owner));
  buffer.share()->kind = {.device = -1, .host_accessible = true, .known = true};
  return buffer;
}

/// The memoryview that it holds stops a bytearray from being resized, or an mmap from being closed.
std::optional<Buffer> through_buffer_protocol(nb::handle object, bool writable) {
  const nb::object holder =
      nb::steal(PyObject_CheckBuffer(object.ptr()) ? PyMemoryView_FromObject(object.ptr()) : nullptr);
  if (!holder.is_valid()) {
    PyErr_Clear();
    return std::nullopt;
  }
  const Py_buffer& view = *PyMemoryView_GET_BUFFER(holder.ptr());
  // Names of fields stand between colons.
  const std::vector<std::string_view> parts = split(view.format, ':');
  for (std::size_t i = 0; i < parts.size(); i += 2) {
    if (parts[i].find('O') != std::string_view::npos) refuse_objects();
  }
  if (writable && view.readonly) refuse_read_only(object);
  if (!PyBuffer_IsContiguous(&view, 'C')) refuse_strided(object);
  return host_memory(view.buf, view.len, holder);
}

ForeignArray read_array(nb::handle object) {
  ArrayProtocol protocol = ArrayProtocol::of(object.type());
  if (protocol.kind == ArrayProtocol::none) protocol = ArrayProtocol::of(object);
  switch (protocol.kind) {
    case ArrayProtocol::exchange: return read_exchange(object, *protocol.table);
    case ArrayProtocol::cuda_interface: return read_interface(object.attr("__cuda_array_interface__"), false);
    case ArrayProtocol::host_interface: return read_interface(object.attr("__array_interface__"), true);
    // A transfer follows the default stream where it is given no other.
    case ArrayProtocol::cuda_interface_or_dlpack:
    case ArrayProtocol::dlpack: return read_dlpack(object, CUstream{});
    case ArrayProtocol::none: break;
  }
  throw TypeError(concat("a Buffer, a tensor or a bytes-like object is needed, not ", class_name(object)));
}

/// From NumPy's own count where there is one, since DLPack has no size for a struct.
std::size_t size_of(nb::handle object, const ForeignArray& array) {
  if (array.tensor.dtype.bits == 0) {
    // A struct with a date in it gets past the buffer protocol's check.
    const nb::object type = nb::getattr(object, "dtype", nb::none());
    if (nb::getattr(type, "hasobject", nb::none()).is(Py_True)) refuse_objects();
    return to_size(object.attr("nbytes"), "nbytes");
  }
  std::size_t bits = std::size_t{array.tensor.dtype.bits} * array.tensor.dtype.lanes;
  for (int axis = 0; axis < array.tensor.ndim; ++axis) bits *= array.tensor.shape[axis];
  return bits / 8;
}

}  // namespace

Buffer to_bytes(nb::handle object, bool writable) {
  if (const Buffer* buffer = instance_of<Buffer>(object)) {
    buffer->share();
    return *buffer;
  }
  if (std::optional<Buffer> buffer = through_buffer_protocol(object, writable)) return std::move(*buffer);

  const ForeignArray array = read_array(object);
  if (writable && array.read_only) refuse_read_only(object);
  if (!array.is_c_contiguous()) refuse_strided(object);
  const std::size_t size = size_of(object, array);
  const nb::object owner = nb::make_tuple(object, array.holder.is_valid() ? array.holder : nb::none());
  const DLDeviceType place = array.tensor.device.device_type;
  if (size == 0 || place == kDLCPU) return host_memory(reinterpret_cast<void*>(array.address()), size, owner);

  Buffer buffer = Buffer::borrow(array.address(), size, keep(owner));
  if (!buffer.is_device_accessible()) {
    throw ValueError(concat("this ", class_name(object), " is neither in the host's memory nor on a CUDA GPU"));
  }
  if (array.stream) buffer.set_deallocation_stream(Stream::borrow(*array.stream, Device(buffer.device_id())));
  return buffer;
}

std::filesystem::path to_path(nb::handle object) {
  PyObject* bytes = nullptr;
  if (!PyUnicode_FSConverter(object.ptr(), &bytes)) throw nb::python_error();
  return nb::steal<nb::bytes>(bytes).c_str();
}

nb::str to_text(const std::string& text) {
  PyObject* decoded = PyUnicode_DecodeFSDefaultAndSize(text.data(), static_cast<Py_ssize_t>(text.size()));
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

io::FileOptions file_options(const std::string& backend, std::optional<bool> direct, std::optional<int> threads,
                             nb::handle chunk_size) {
  for (const io::Backend choice : {io::Backend::automatic, io::Backend::cufile, io::Backend::ring}) {
    if (backend != describe(choice)) continue;
    io::FileOptions options{.backend = choice, .direct = direct, .threads = threads};
    if (!chunk_size.is_none()) options.chunk_size = to_size(chunk_size, "chunk_size");
    return options;
  }
  throw ValueError(concat("backend must be \"auto\", \"cufile\" or \"ring\", not \"", backend, '"'));
}

io::Progress to_progress(nb::handle callback) {
  if (callback.is_none()) return {};
  if (!PyCallable_Check(callback.ptr())) {
    throw TypeError(concat("progress must be a function of (done, total), not ", class_name(callback)));
  }
  return [callback](std::uint64_t done, std::uint64_t total) { callback(done, total); };
}

}  // namespace cupola::python
