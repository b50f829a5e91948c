// Views of other libraries' arrays.

#include "core/arrays/foreign_array.hpp"
#include "core/memory/views.hpp"

namespace cupola::python {
namespace {

constinit Lazy numpy_dtype_type("numpy", "dtype");

/// Python's array libraries expect BufferError for an array that cannot be taken.
template <class Managed>
StridedMemoryView take(Managed* tensor) {
  try {
    return StridedMemoryView::from_dlpack(tensor);
  } catch (const ValueError& error) {
    throw nb::buffer_error(error.what());
  }
}

template <class Managed>
StridedMemoryView consume(nb::handle capsule, const char* name, const char* used_name) {
  auto* tensor = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), name));
  PyCapsule_SetName(capsule.ptr(), used_name);
  return take(tensor);
}

void order(const StridedMemoryView& view, CUstream producer, CUstream consumer) {
  if (producer == consumer || view.size() == 0) return;
  const int device = std::max(view.device_id(), 0);
  Stream::borrow(consumer, Device(device)).ref().wait(Stream::borrow(producer, Device(device)).ref());
}

StridedMemoryView view_through_table(nb::handle object, const DLPackExchangeAPI& table,
                                     std::optional<CUstream> consumer) {
  DLManagedTensorVersioned* tensor = nullptr;
  if (table.managed_tensor_from_py_object_no_sync(object.ptr(), &tensor) != 0) throw nb::python_error();
  StridedMemoryView view = take(tensor);
  if (const DLDevice device = tensor->dl_tensor.device;
      consumer && (device.device_type == kDLCUDA || device.device_type == kDLCUDAManaged)) {
    void* producer = nullptr;
    if (table.current_work_stream(device.device_type, device.device_id, &producer) != 0) throw nb::python_error();
    order(view, static_cast<CUstream>(producer), *consumer);
  }
  return view;
}

nb::object field(nb::handle interface, const char* key) {
  if (!PyDict_Check(interface.ptr()))
    throw TypeError(concat("the array interface must be a dict, not ", class_name(interface)));
  return interface.attr("get")(key);
}

/// Unlike a launch, a view takes every type that NumPy has, and so reads the interface by itself.
template <class KindAt>
StridedMemoryView view_through_interface(nb::handle object, nb::handle interface, KindAt kind_at) {
  const nb::object version = field(interface, "version");
  if (!PyLong_Check(version.ptr()) || version < nb::int_(3)) {
    throw nb::buffer_error(
        concat("only array interfaces of v3 or above are supported, not version ", nb::str(version).c_str()).c_str());
  }
  if (!field(interface, "mask").is_none()) throw nb::buffer_error("an array with a mask is not supported");
  const nb::object typestr = field(interface, "typestr");
  const nb::object data = field(interface, "data");
  if (!nb::isinstance<nb::str>(typestr) || !PySequence_Check(data.ptr()) || nb::len(data) != 2) {
    throw nb::buffer_error(R"(the array interface needs a "typestr", and "data" as (address, read_only))");
  }
  const DType type = DType::from_typestr(nb::str(typestr).c_str());
  const std::size_t itemsize = type.is_known() ? type.size() : to_element_type(typestr).itemsize;
  Extents shape = to_extents(field(interface, "shape"), "shape");
  const nb::object strides = field(interface, "strides");
  StridedLayout layout =
      strides.is_none() ? StridedLayout(std::move(shape), std::nullopt, itemsize)
                        : StridedLayout::from_byte_strides(std::move(shape), to_extents(strides, "strides"), itemsize);
  const CUdeviceptr pointer = to_pointer(data[0]);
  return StridedMemoryView::borrow(pointer, std::move(layout), type, kind_at(pointer),
                                   static_cast<bool>(nb::bool_(data[1])), keep(object));
}

}  // namespace

StridedMemoryView bytes_view(const Buffer& buffer) { return {buffer, dtype_of<std::int8_t>()}; }

bool has_array_protocol(nb::handle object) {
  return (nb::hasattr(object, "__dlpack__") && nb::hasattr(object, "__dlpack_device__")) ||
         nb::hasattr(object, "__cuda_array_interface__");
}

StridedMemoryView view_through_dlpack(nb::handle object, std::optional<CUstream> consumer) {
  const Buffer* buffer = instance_of<Buffer>(object);
  if (const StridedMemoryView* view = instance_of<StridedMemoryView>(object); view || buffer) {
    StridedMemoryView own = view ? *view : bytes_view(*buffer);
    if (consumer) own.order_before(*consumer);
    return own;
  }
  if (const DLPackExchangeAPI* table = ArrayProtocol::of(object.type()).table)
    return view_through_table(object, *table, consumer);
  const nb::object capsule = dlpack_capsule(object, consumer);
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor"))
    return consume<DLManagedTensor>(capsule, "dltensor", "used_dltensor");
  return consume<DLManagedTensorVersioned>(capsule, "dltensor_versioned", "used_dltensor_versioned");
}

StridedMemoryView view_through_cuda_interface(nb::handle object, nb::handle interface,
                                              std::optional<CUstream> consumer) {
  StridedMemoryView view = view_through_interface(object, interface, [](CUdeviceptr pointer) {
    // The driver knows neither an empty array's null nor pageable memory, which some GPUs reach.
    const MemoryKind kind = MemoryKind::at(pointer);
    return kind.device_accessible ? kind : MemoryKind{.device = Device::current().id(), .device_accessible = true};
  });
  if (const nb::object producer = field(interface, "stream"); consumer && !producer.is_none()) {
    order(view, reinterpret_cast<CUstream>(to_address(producer, "the array's stream")), *consumer);
  }
  return view;
}

StridedMemoryView view_through_host_interface(nb::handle object, nb::handle interface) {
  return view_through_interface(object, interface, [](CUdeviceptr) { return MemoryKind{.host_accessible = true}; });
}

StridedMemoryView to_view(nb::handle object, std::optional<CUstream> consumer) {
  if (!has_array_protocol(object)) {
    throw nb::buffer_error(concat("a ", class_name(object),
                                  " does not support any data exchange protocol: it has neither "
                                  "__dlpack__ nor __cuda_array_interface__")
                               .c_str());
  }
  if (nb::hasattr(object, "__dlpack_device__")) return view_through_dlpack(object, consumer);
  return view_through_cuda_interface(object, object.attr("__cuda_array_interface__"), consumer);
}

ElementType to_element_type(nb::handle dtype) {
  // Neither a plain name nor PyTorch's "torch.float32" needs NumPy.
  const std::string text = nb::str(dtype).c_str();
  const bool is_name = nb::isinstance<nb::str>(dtype) || text.starts_with("torch.");
  if (const DType type = DType::from_name(text.substr(text.rfind('.') + 1)); is_name && type.is_known())
    return {type, type.size()};

  const nb::object numpy = numpy_dtype_type.get()(dtype);
  if (flag(numpy, "hasobject")) throw TypeError("an array of Python objects cannot be shared with a GPU");
  DType type = DType::from_name(nb::str(numpy.attr("name")).c_str());
  // ml_dtypes pads a number narrower than a byte, and DLPack packs it.
  if (!flag(numpy, "isnative") || type.bits % 8 != 0) type = {};
  return {type, nb::cast<std::size_t>(numpy.attr("itemsize")), numpy};
}

nb::object numpy_dtype(DType type) {
  const std::string name = type.string();
  const auto unsupported = [&](const char* reason) {
    PyErr_Format(PyExc_NotImplementedError, "NumPy has no dtype for %s%s", name.c_str(), reason);
    return nb::python_error();
  };
  if (type.lanes != 1) throw unsupported(": vector dtypes are not supported");
  if (DType::from_name(name) != type)
    throw TypeError(concat("unsupported dtype: DLPack's code ", static_cast<int>(type.kind), " with ",
                           static_cast<int>(type.bits), " bits"));
  if (!type.typestr().empty()) return numpy_dtype_type.get()(name);
  const nb::object extension = nb::steal(PyImport_ImportModule("ml_dtypes"));
  if (!extension.is_valid()) throw unsupported(" unless the ml_dtypes package is installed");
  if (!nb::hasattr(extension, name.c_str())) throw unsupported(", nor has ml_dtypes");
  return numpy_dtype_type.get()(extension.attr(name.c_str()));
}

}  // namespace cupola::python
