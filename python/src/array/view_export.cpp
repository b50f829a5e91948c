// DLPack and the CUDA array interface, for other libraries to take buffers and views.

#include <dlpack/dlpack.h>

#include "array/libraries.hpp"
#include "array/views.hpp"

namespace cupola::python {
namespace {

using Pair = Typed<"tuple[int, int]">;

StridedMemoryView own_view(nb::handle self) {
  const Buffer* buffer = instance_of<Buffer>(self);
  return buffer ? bytes_view(*buffer) : expect<StridedMemoryView>(self, "the exporter");
}

/// Python's array libraries expect BufferError for an array that cannot be given.
template <class Action>
auto exporting(Action action) {
  try {
    return action();
  } catch (const ValueError& error) {
    throw nb::buffer_error(error.what());
  } catch (const TypeError& error) {
    throw nb::buffer_error(error.what());
  }
}

nb::typed<nb::tuple, int, int> device_of(nb::handle self) {
  const StridedMemoryView view = own_view(self);
  const auto [type, id] = exporting([&] { return view.dlpack_device(); });
  return nb::make_tuple(type, id);
}

/// A consumer renames the capsule when it takes the tensor over.
template <class Managed>
nb::object capsule_of(Managed* tensor, const char* name, bool on_cpu) {
  if (on_cpu) tensor->dl_tensor.device = {kDLCPU, 0};
  PyObject* capsule = PyCapsule_New(tensor, name, [](PyObject* self) {
    const char* now = PyCapsule_GetName(self);
    if (!now || !std::string_view(now).starts_with("dltensor")) return;
    const nb::error_scope outer;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, now));
    unused->deleter(unused);
  });
  if (capsule) return nb::steal(capsule);
  tensor->deleter(tensor);
  throw nb::python_error();
}

bool is_versioned(nb::handle version) {
  if (version.is_none()) return false;
  if (!PyTuple_Check(version.ptr())) refuse_type(version, "max_version", "a tuple (major, minor)");
  if (nb::len(version) != 2) {
    throw nb::buffer_error(concat("max_version must be a tuple (major, minor), not ", repr_of(version)).c_str());
  }
  return from_python<unsigned>(version[0], "max_version's major") >= DLPACK_MAJOR_VERSION;
}

Typed<"typing_extensions.CapsuleType"> to_capsule(nb::handle self, const Typed<"typing.SupportsInt">& stream,
                                                  const Pair& version, const Pair& device, Truth copy) {
  const StridedMemoryView view = own_view(self);
  const bool versioned = is_versioned(version);
  if (copy) throw nb::buffer_error("copy=True is not supported: the memory is shared as it is; use copy_to");
  if (!device.is_none() && !PyTuple_Check(device.ptr())) refuse_type(device, "dl_device", "a tuple (type, number)");
  if (view.readonly() && !versioned) {
    throw nb::buffer_error("this view is read-only, which DLPack before 1.0 cannot say; pass max_version=(1, 0)");
  }
  const bool on_host = view.buffer().is_host_accessible();
  const bool on_cpu = on_host && device.equal(nb::make_tuple(static_cast<int>(kDLCPU), 0));
  if (!device.is_none() && !on_cpu && !device.equal(device_of(self))) {
    throw nb::buffer_error(concat("dl_device=", repr_of(device), " is not supported: the memory is on ",
                                  repr_of(device_of(self)), ", and is not copied")
                               .c_str());
  }
  // No stream means the legacy one, unless the consumer may well be the CPU.
  if (on_host && (stream.is_none() || on_cpu)) {
    view.buffer().host_bytes();
  } else if (!stream.equal(nb::int_(-1))) {
    view.order_before(stream.is_none() ? nullptr : reinterpret_cast<CUstream>(to_address(stream, "stream")));
  }
  return exporting([&] {
    return versioned ? capsule_of(view.to_dlpack(), "dltensor_versioned", on_cpu)
                     : capsule_of(view.to_unversioned_dlpack(), "dltensor", on_cpu);
  });
}

/// What NumPy's array interface and CUDA's have in common, but for the type.
nb::dict array_interface(const StridedMemoryView& view) {
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = to_tuple(view.shape());
  interface["data"] = nb::make_tuple(view.size() ? view.ptr() : 0, view.readonly());
  interface["strides"] =
      view.layout().is_contiguous_c() ? nb::none() : nb::object(to_tuple(view.layout().strides_in_bytes()));
  return interface;
}

Typed<"dict[str, typing.Any]"> cuda_interface(nb::handle self) {
  const Buffer* buffer = instance_of<Buffer>(self);
  if (buffer && buffer->is_closed()) throw nb::attribute_error("a closed Buffer has no __cuda_array_interface__");
  const StridedMemoryView view = own_view(self);
  if (!view.is_device_accessible())
    throw nb::attribute_error("memory that no GPU can reach has no __cuda_array_interface__");
  nb::dict interface = array_interface(view);
  if (const std::string typestr = view.dtype().typestr(); !typestr.empty()) {
    interface["typestr"] = typestr;
  } else if (const nb::object dtype = view.dtype().is_known() ? nb::none() : nb::getattr(self, "dtype");
             !dtype.is_none()) {
    interface["typestr"] = dtype.attr("str");
    interface["descr"] = dtype.attr("descr");
  } else {
    throw nb::attribute_error(
        concat("__cuda_array_interface__ cannot describe ", view.dtype(), "; use DLPack").c_str());
  }
  const std::optional<CUstream> stream = view.buffer().export_stream();
  interface["stream"] = stream ? dlpack_stream(*stream) : nb::none();
  // A consumer keeps only the Python object, so from now on that holds the memory past close(), through one copy.
  if (buffer) nb::keep_alive_obj(self, the_same(view, reinterpret_cast<std::uintptr_t>(self.ptr())));
  return interface;
}

/// Without this NumPy would wrap the view, as it does any object, in an array of no dimensions.
Typed<"numpy.typing.NDArray[typing.Any]"> to_numpy(nb::handle self, const Typed<"numpy.typing.DTypeLike">& dtype,
                                                   const Typed<"bool">& copy) {
  const StridedMemoryView view = own_view(self);
  if (!view.buffer().is_host_accessible()) {
    throw TypeError(
        concat("NumPy cannot reach this view, which is on GPU ", view.device_id(), "; copy it with copy_to"));
  }
  view.buffer().host_bytes();
  view.buffer().export_to(std::nullopt);
  // As bare bytes at first, since the interface cannot name such types as bfloat16.
  nb::dict interface = array_interface(view);
  interface["typestr"] = concat("|V", view.layout().itemsize());
  const nb::module_ numpy = nb::module_::import_("numpy");
  nb::object array = numpy.attr("asarray")(
      nb::module_::import_("types").attr("SimpleNamespace")("__array_interface__"_a = interface, "view"_a = self));
  if (const nb::object own = self.attr("dtype"); !own.is_none()) array = array.attr("view")(own);
  // NumPy 1 has no `copy` for asarray, and never passes one here.
  return copy.is_none() ? numpy.attr("asarray")(array, dtype) : numpy.attr("asarray")(array, dtype, "copy"_a = copy);
}

/// A function of the exchange table, whose failure is a Python error and -1.
template <class Out, class Action>
int table_call(const void* in, Out* out, Action action) noexcept {
  const BindingLock lock;
  try {
    if (!out) throw StateError("the DLPack exchange table was given a null pointer for its result");
    *out = {};
    if (!in) throw StateError("the DLPack exchange table was given a null pointer");
    *out = action();
    return 0;
  } catch (...) {
    set_current_error();
    return -1;
  }
}

DLManagedTensorVersioned* tensor_of(void* object) {
  const StridedMemoryView view = own_view(static_cast<PyObject*>(object));
  // The table names the legacy stream. A consumer that has other libraries' arrays too may well use theirs.
  view.order_before(nullptr);
  if (view.is_device_accessible()) {
    for (const auto& stream : current_library_streams(view.buffer().stream_on_own_gpu(nullptr).device)) {
      if (stream && *stream) view.order_before(*stream);
    }
  }
  return exporting([&] { return view.to_dlpack(); });
}

int give_managed(void* object, DLManagedTensorVersioned** out) {
  return table_call(object, out, [&] { return tensor_of(object); });
}

int give_borrowed(void* object, DLTensor* out) {
  return table_call(object, out, [&] {
    const auto& view = expect<StridedMemoryView>(static_cast<PyObject*>(object), "the exporter");
    DLManagedTensorVersioned* managed = tensor_of(object);
    DLTensor tensor = managed->dl_tensor;
    managed->deleter(managed);
    tensor.shape = const_cast<std::int64_t*>(view.shape().data());
    tensor.strides = const_cast<std::int64_t*>(view.strides().data());
    return tensor;
  });
}

int take_managed(DLManagedTensorVersioned* tensor, void** out) {
  return table_call(tensor, out, [&] {
    const StridedMemoryView view = StridedMemoryView::from_dlpack(tensor);
    if (view.is_device_accessible()) set_ready_after(view.buffer(), view.buffer().stream_on_own_gpu(nullptr));
    return nb::cast(view).release().ptr();
  });
}

/// Cupola has no current stream, so the table's users work on the legacy default one.
int work_stream(DLDeviceType /*type*/, std::int32_t /*id*/, void** out) {
  return table_call(&out, out, [] { return nullptr; });
}

int allocate_like(DLTensor* prototype, DLManagedTensorVersioned** out, void* context,
                  void (*set_error)(void*, const char*, const char*)) {
  if (out) *out = nullptr;
  try {
    if (!prototype || !out || prototype->device.device_type != kDLCUDA)
      throw Error("Cupola allocates DLPack tensors only on a CUDA GPU");
    const DType type{DType::Kind{prototype->dtype.code}, prototype->dtype.bits, prototype->dtype.lanes};
    const auto layout =
        StridedLayout::dense({prototype->shape, prototype->shape + std::max(prototype->ndim, 0)}, type.size());
    const Stream stream = Stream::borrow(nullptr, Device(prototype->device.device_id));
    *out = StridedMemoryView::from_buffer(allocate(layout.required_size_in_bytes(), stream), layout, type).to_dlpack();
    return 0;
  } catch (const std::exception& error) {
    if (set_error) set_error(context, "RuntimeError", error.what());
    return -1;
  }
}

const DLPackExchangeAPI kTable{{{DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, nullptr},
                               allocate_like,
                               give_managed,
                               take_managed,
                               give_borrowed,
                               work_stream};

}  // namespace

void bind_exports(nb::class_<StridedMemoryView>& type) {
  const auto define = [](auto&& exporter) {
    exporter
        .def("__dlpack__", to_capsule, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
             "dl_device"_a = nb::none(), "copy"_a = nb::none(),
             "A DLPack capsule that keeps the memory alive. `stream` waits for the buffer's own stream.")
        .def("__dlpack_device__", device_of)
        .def_prop_ro("__cuda_array_interface__", cuda_interface);
  };
  define(type);
  define(extend<Buffer>());
  type.def("__array__", to_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none(),
           "Host memory as a NumPy array, with no copy. It waits for the work that is queued to write it.");
  const nb::capsule table(&kTable, "dlpack_exchange_api");
  type.attr("__dlpack_c_exchange_api__") = table;
  // The name that it had in DLPack 1.2.
  type.attr("__c_dlpack_exchange_api__") = table;
}

}  // namespace cupola::python
