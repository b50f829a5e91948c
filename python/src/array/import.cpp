#include "array/import.hpp"

#include "array/libraries.hpp"
#include "array/type_cache.hpp"
#include "interpreter/interpreter.hpp"

namespace cupola::python {
namespace {

using Kind = ArrayProtocol::Kind;

bool is_on_gpu(const ArrayInfo& info) { return info.place == ArrayInfo::gpu || info.place == ArrayInfo::managed; }

/// Whether the library has a current stream, rather than each array one of its own.
bool has_current_stream(const ArrayProtocol& protocol, ArrayInfo::Place place) {
  if (protocol.kind == Kind::torch) return place != ArrayInfo::host;
  return (protocol.kind == Kind::cupy || protocol.kind == Kind::exchange) &&
         (place == ArrayInfo::gpu || place == ArrayInfo::managed);
}

CUstream ask_for_stream(const ArrayProtocol& protocol, int device) {
  if (protocol.kind == Kind::torch) return protocol.library->current_stream(protocol.table, device);
  return protocol.kind == Kind::cupy ? current_cupy_stream(device) : current_stream(*protocol.table, device);
}

CUdeviceptr address_of_storage(nb::handle storage) { return to_address(storage.attr("data_ptr")(), "a storage"); }

/// An imported array past the call that took it. Any thread may use it.
class KeptArray final : public ForeignArray, public std::enable_shared_from_this<KeptArray> {
 public:
  KeptArray(const ImportedArray& array, nb::handle object, const ArrayProtocol& protocol, const Reading& reading)
      : ForeignArray(array),
        object_(keep(object)),
        storage_(std::const_pointer_cast<void>(array.storage())),
        protocol_(protocol),
        asks_(has_current_stream(protocol, reading.info.place)),
        stream_(reading.stream),
        storage_address_(protocol.kind == Kind::torch ? address_of_storage(kept(storage_)) : 0) {}

  std::optional<CUstream> stream(int gpu) const override {
    if (!asks_) return stream_;
    const AcquireGil gil;
    return gil ? ask_for_stream(protocol_, gpu) : stream_;
  }
  std::shared_ptr<const void> storage() const override { return storage_; }
  std::shared_ptr<const ForeignArray> share() const override { return shared_from_this(); }

  bool is_graph_memory(unsigned long long capture) const override {
    const AcquireGil gil;
    return gil && protocol_.kind == Kind::torch && device >= 0 && protocol_.library->is_graph_memory(address, capture);
  }
  void check_in_place() const override {
    if (protocol_.kind != Kind::torch) return;
    if (const AcquireGil gil; gil && address_of_storage(kept(storage_)) != storage_address_) {
      throw StateError(concat("the tensor at ", hex(address),
                              " has been resized since Cupola took it, which freed that memory; take it again"));
    }
  }
  void check_write() const override {
    if (protocol_.kind != Kind::torch) return;
    if (const AcquireGil gil; gil) protocol_.library->check_write(kept(object_));
  }
  void note_write() const override {
    if (protocol_.kind != Kind::torch) return;
    if (const AcquireGil gil; gil) protocol_.library->note_write(kept(object_));
  }

 private:
  std::shared_ptr<void> object_;
  std::shared_ptr<void> storage_;
  ArrayProtocol protocol_;
  bool asks_;
  std::optional<CUstream> stream_;
  CUdeviceptr storage_address_;
};

/// Reads an array that may have to be told its consumer. Gives the stream that it is then ready on, if any.
std::optional<StreamRef> complete(ImportedArray& array, Consumer consumer) {
  if (!array.needs_consumer()) return std::nullopt;
  if (!consumer) {
    array.skip_ordering();
    return std::nullopt;
  }
  const StreamRef stream = Stream::borrow(*consumer, Device(array.device)).ref();
  array.order_before(&stream);
  return stream;
}

/// Python's array libraries expect BufferError for an array that cannot be viewed.
template <class Action>
auto viewing(ArrayProtocol::Kind kind, Action action) {
  try {
    return action();
  } catch (const ValueError& error) {
    if (kind == Kind::cuda_interface || kind == Kind::host_interface) throw;
    throw nb::buffer_error(error.what());
  }
}

}  // namespace

ImportedArray::ImportedArray(nb::handle object, const ArrayProtocol& protocol, const Options& options)
    : object_(object), protocol_(protocol) {
  switch (protocol.kind) {
    case Kind::torch: reading_ = protocol.library->read(object, protocol.table); break;
    case Kind::cupy: reading_ = read_cupy(object, options.needs_shape ? nullptr : &size_); break;
    // Only the owning form tells of a read-only array.
    case Kind::exchange: reading_ = read_exchange(object, *protocol.table, true); break;
    case Kind::jax:
    case Kind::dlpack: begin_dlpack(); return;
    case Kind::cuda_interface: reading_ = read_interface(object, object.attr("__cuda_array_interface__"), false); break;
    case Kind::host_interface: reading_ = read_interface(object, object.attr("__array_interface__"), true); break;
    case Kind::bytes: reading_ = read_buffer(object, options.is_written); break;
    case Kind::none: throw TypeError(concat("a ", class_name(object), " is not an array"));
  }
  if (options.is_for_launch && info().dtype.kind == DType::opaque) reading_.info.dtype = dtype_inside(object);
  check();
  // Where a launch takes host memory, a GPU reaches it.
  if (protocol.kind == Kind::host_interface) is_on_legacy_stream = options.is_for_launch;
  if (device < 0 || !has_current_stream(protocol, info().place)) return;
  is_freed_in_stream_order = true;
  StreamMemo own;
  StreamMemo& memo = options.memo ? *options.memo : own;
  const void* library = protocol.library ? static_cast<const void*>(protocol.library) : protocol.table;
  if (memo.device != device || memo.library != library) memo = {library, device, ask_for_stream(protocol, device)};
  reading_.stream = memo.stream;
}

void ImportedArray::check() {
  ArrayInfo& array = reading_.info;
  if (protocol_.kind == Kind::jax) array.is_read_only = true;
  if (array.place == ArrayInfo::host && derives_from(Py_TYPE(object_.ptr()), "MaskedArray")) array.is_masked = true;
  array = import_array(array);
  address = array.address;
  std::tie(begin, end) = array.bounds();
  // PyTorch's operators are watched while a function is recorded.
  may_change_unseen = protocol_.kind != Kind::torch && protocol_.kind != Kind::jax;
  device = is_on_gpu(array) ? array.device : -1;
  // What never changes needs only its producer's order.
  is_on_legacy_stream = array.place != ArrayInfo::host && !reading_.stream && protocol_.kind != Kind::jax &&
                        !has_current_stream(protocol_, array.place);
}

void ImportedArray::begin_dlpack() {
  const DLDevice place = dlpack_device(object_);
  if (place.device_type != kDLCUDA && place.device_type != kDLCUDAManaged) return read_capsule(nb::none());
  device = Device(place.device_id).id();
  needs_consumer_ = true;
  if (protocol_.kind == Kind::jax) return;
  // DLPack cannot tell an array's stream, nor before 1.0 that it is read-only. The interface can, where it does not
  // raise for an element type that it lacks.
  reading_ = glance_at_interface(nb::getattr(object_, "__cuda_array_interface__", nb::none()));
}

void ImportedArray::read_capsule(nb::handle stream) {
  Reading read;
  try {
    read = read_dlpack(object_, stream);
  } catch (const nb::python_error& error) {
    // DLPack has no records, which the interface can give.
    const bool may_retry = error.matches(PyExc_BufferError) && protocol_.kind != Kind::jax;
    const nb::object interface = may_retry ? nb::getattr(object_, "__cuda_array_interface__", nb::none()) : nb::none();
    // An interface with no stream would leave the producer's work unordered.
    if (interface.is_none() || !PyDict_Check(interface.ptr()) || !PyDict_GetItemString(interface.ptr(), "stream"))
      throw;
    read = read_interface(object_, interface, false);
  }
  read.info.is_read_only = read.info.is_read_only || reading_.info.is_read_only;
  reading_.info = read.info;
  reading_.holder = std::move(read.holder);
  needs_consumer_ = false;
  check();
}

void ImportedArray::order_before(const StreamRef* consumer) {
  // With a stream of its own it is ordered as any library's array is.
  if (reading_.stream && !consumer) return read_capsule(dlpack_stream(*reading_.stream));
  order_producer(consumer, device, [this](CUstream stream) { read_capsule(dlpack_stream(stream)); });
}

void ImportedArray::skip_ordering() {
  // JAX takes -1 for a stream's address. Given None, it waits on the host.
  read_capsule(protocol_.kind == Kind::jax ? nb::none() : nb::object(nb::int_(-1)));
}

std::optional<CUstream> ImportedArray::stream(int gpu) const {
  if (device >= 0 || !has_current_stream(protocol_, info().place)) return reading_.stream;
  const AcquireGil gil;
  return gil ? ask_for_stream(protocol_, gpu) : reading_.stream;
}

std::shared_ptr<const void> ImportedArray::storage() const {
  const AcquireGil gil;
  if (!gil) return nullptr;
  // A tensor can be given other storage, as Module.to does.
  if (protocol_.kind == Kind::torch) return keep(object_.attr("untyped_storage")());
  return keep(object_, reading_.holder);
}

std::shared_ptr<const ForeignArray> ImportedArray::share() const {
  const AcquireGil gil;
  if (!gil) throw StateError("an array cannot be kept while Python is shutting down");
  return std::make_shared<KeptArray>(*this, object_, protocol_, reading_);
}

std::shared_ptr<const ForeignArray> ImportedArray::take() {
  if (reading_.holder.is_valid()) reading_.holder = consume(reading_.holder);
  return share();
}

bool ImportedArray::is_graph_memory(unsigned long long capture) const {
  const AcquireGil gil;
  return gil && protocol_.kind == Kind::torch && device >= 0 && protocol_.library->is_graph_memory(address, capture);
}

void ImportedArray::check_write() const {
  if (protocol_.kind == Kind::torch) protocol_.library->check_write(object_);
}

void ImportedArray::note_write() const {
  if (protocol_.kind == Kind::torch) protocol_.library->note_write(object_);
}

ArrayProtocol protocol_of(nb::handle object) {
  static constinit TypeCache<ArrayProtocol> known;
  const ArrayProtocol* found = known.find(Py_TYPE(object.ptr()));
  const ArrayProtocol protocol = found ? *found : ArrayProtocol::of(object.type());
  if (!found) known.set(Py_TYPE(object.ptr()), protocol);
  return protocol.kind != Kind::none || PyType_Check(object.ptr()) ? protocol : ArrayProtocol::of(object);
}

std::shared_ptr<void> keep_storage(nb::handle owner) {
  return Torch::of(Py_TYPE(owner.ptr())) ? keep(owner, owner.attr("untyped_storage")()) : keep(owner);
}

void order_as(const Buffer& borrowed, nb::handle owner) {
  const ArrayProtocol protocol = protocol_of(owner);
  if (protocol.kind != Kind::torch && protocol.kind != Kind::cupy) return;
  try {
    // A bare address says nothing of autograd, and a detached tensor still counts its writes.
    const nb::object plain = protocol.kind == Kind::torch ? owner.attr("detach")() : nb::borrow(owner);
    const ImportedArray array(plain, protocol, {});
    if (array.device >= 0) borrowed.set_foreign_array(array.share());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): any object may be an owner
  }
}

StridedMemoryView bytes_view(const Buffer& buffer) { return {buffer, dtype_of<std::int8_t>()}; }

bool has_array_protocol(nb::handle object) {
  return (nb::hasattr(object, "__dlpack__") && nb::hasattr(object, "__dlpack_device__")) ||
         nb::hasattr(object, "__cuda_array_interface__");
}

StridedMemoryView import_view(nb::handle object, Consumer consumer, ArrayProtocol::Kind via) {
  if (const Unchecked* unchecked = instance_of<Unchecked>(object)) {
    const StridedMemoryView view = import_view(unchecked->array, consumer, via);
    return view.view(view.layout(), {});
  }
  if (const auto* view = instance_of<StridedMemoryView>(object)) return *view;
  if (const auto* buffer = instance_of<Buffer>(object)) return bytes_view(*buffer);
  ArrayProtocol protocol = protocol_of(object);
  const bool is_library = protocol.kind == Kind::torch || protocol.kind == Kind::cupy || protocol.kind == Kind::jax;
  if (via != Kind::none && !is_library && !(via == Kind::dlpack && protocol.table)) protocol = {via};
  if (protocol.kind == Kind::none) {
    throw nb::buffer_error(concat("a ", class_name(object),
                                  " does not support any data exchange protocol: it has neither "
                                  "__dlpack__ nor __cuda_array_interface__")
                               .c_str());
  }
  return viewing(protocol.kind, [&] {
    ImportedArray array(object, protocol, {});
    const std::optional<StreamRef> ready = complete(array, consumer);
    StridedMemoryView view = view_of(array.info(), array.take());
    if (ready) set_ready_after(view.buffer(), *ready);
    return view;
  });
}

ImportedBytes Array::bytes(bool is_written, Consumer consumer) const {
  const Unchecked* unchecked = instance_of<Unchecked>(this->object);
  const nb::handle object = unchecked ? unchecked->array : this->object;
  std::optional<ImportedBytes> bytes;
  if (const auto* buffer = instance_of<Buffer>(object)) {
    bytes = {*buffer, {}, buffer->is_read_only()};
  } else if (const auto* view = instance_of<StridedMemoryView>(object)) {
    bytes = {bytes_of(*view, unchecked != nullptr), view->dtype(), view->readonly()};
  } else {
    ArrayProtocol protocol = protocol_of(object);
    if (protocol.kind == Kind::none) protocol = {Kind::bytes};
    ImportedArray array(object, protocol, {.is_written = is_written});
    const std::optional<StreamRef> ready = complete(array, consumer);
    bytes = {bytes_of(array.info(), array.share(), unchecked != nullptr), array.info().dtype,
             array.info().is_read_only};
    if (ready) set_ready_after(bytes->buffer, *ready);
  }
  if (is_written && bytes->is_read_only) throw ValueError(concat("this ", class_name(object), " is read-only"));
  if (unchecked) bytes->elements = {};
  return std::move(*bytes);
}

void bind_import(nb::module_& module) {
  bind_array_libraries();
  bind_class<Unchecked>(module, "Unchecked",
                        "An argument whose element type and layout are not checked. See `unchecked`.",
                        "use cupola.unchecked", nullptr)
      .def_prop_ro("_array", [](const Unchecked& self) { return Typed<"cupola._types.Array">(self.array); })
      .def("__repr__", [](const Unchecked& self) { return concat("unchecked(", repr_of(self.array), ")"); });
  module.def(
      "unchecked",
      [](const Typed<"cupola._types.Array">& array) {
        const Unchecked* already = instance_of<Unchecked>(array);
        return already ? *already : Unchecked{nb::borrow(array)};
      },
      "array"_a.none(),
      "Pass an array whatever its element type, layout and alignment.\n\n"
      "Unlike its raw address, it is still ordered against its library's stream, and kept alive.");
}

}  // namespace cupola::python

cupola::python::Array nanobind::detail::type_caster<cupola::python::Array>::read(handle source, const char* what) {
  using namespace cupola::python;
  const Unchecked* unchecked = instance_of<Unchecked>(source);
  const handle inner = unchecked ? handle(unchecked->array) : source;
  if (!PyObject_CheckBuffer(inner.ptr()) && protocol_of(inner).kind == ArrayProtocol::none) {
    refuse_type(inner, what, "a Buffer, bytes or an array");
  }
  return {borrow(source)};
}
