#include "core/arrays/foreign_array.hpp"

#include <algorithm>
#include <climits>

namespace cupola::python {
namespace {

constexpr Py_ssize_t kMostDimensions = 64;

const DLPackExchangeAPI* exchange_table(nb::handle holder) {
  const nb::object capsule = nb::getattr(holder, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  auto* header = static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (header && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  return reinterpret_cast<const DLPackExchangeAPI*>(header);
}

void adopt(ForeignArray& array, const DLManagedTensorVersioned& managed) {
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    throw nb::buffer_error(concat("the array uses DLPack ", managed.version.major, ", and Cupola reads 1").c_str());
  }
  array.tensor = managed.dl_tensor;
  array.read_only = (managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
}

nb::object entry(nb::handle interface, const char* key) {
  PyObject* value = PyDict_GetItemString(interface.ptr(), key);
  return value ? nb::borrow(value) : nb::none();
}

nb::tuple required_tuple(nb::handle interface, const char* key) {
  const nb::object value = entry(interface, key);
  if (!PySequence_Check(value.ptr())) throw TypeError(concat("the array interface's \"", key, "\" must be a tuple"));
  return nb::tuple(value);
}

/// Element strides from the interface's byte strides.
void read_strides(const nb::tuple& given, std::int64_t item_size, DLTensor& tensor) {
  if (std::cmp_not_equal(given.size(), tensor.ndim))
    throw ValueError("the array interface's shape and strides differ in length");
  tensor.strides = tensor.shape + tensor.ndim;
  for (int i = 0; i < tensor.ndim; ++i) {
    const long long bytes = to_integer(given[i], "a stride", LLONG_MIN, LLONG_MAX);
    if (bytes % item_size != 0 && tensor.shape[i] > 1) {
      throw ValueError(concat("a stride of ", bytes, " bytes is no multiple of the element's ", item_size));
    }
    tensor.strides[i] = bytes / item_size;
  }
}

}  // namespace

bool derives_from(PyTypeObject* type, std::string_view name) {
  for (const nb::handle base : nb::borrow<nb::tuple>(type->tp_mro)) {
    if (reinterpret_cast<PyTypeObject*>(base.ptr())->tp_name == name) return true;
  }
  return false;
}

ArrayProtocol ArrayProtocol::of(nb::handle holder) {
  const bool is_type = PyType_Check(holder.ptr());
  if (const DLPackExchangeAPI* table = is_type ? exchange_table(holder) : nullptr) return {exchange, table};
  const bool has_dlpack = nb::hasattr(holder, "__dlpack__");
  if (nb::hasattr(holder, "__cuda_array_interface__")) return {has_dlpack ? cuda_interface_or_dlpack : cuda_interface};
  if (is_type && derives_from(reinterpret_cast<PyTypeObject*>(holder.ptr()), "numpy.ndarray")) return {host_interface};
  return {has_dlpack ? dlpack : none};
}

ForeignArray read_exchange_tensor(nb::handle object, const DLPackExchangeAPI& table) {
  ForeignArray array;
  if (table.dltensor_from_py_object_no_sync) {
    if (table.dltensor_from_py_object_no_sync(object.ptr(), &array.tensor) != 0) throw nb::python_error();
  } else {
    DLManagedTensorVersioned* managed = nullptr;
    if (table.managed_tensor_from_py_object_no_sync(object.ptr(), &managed) != 0) throw nb::python_error();
    array.holder = nb::capsule(managed, [](void* pointer) noexcept {
      auto* tensor = static_cast<DLManagedTensorVersioned*>(pointer);
      if (tensor->deleter) tensor->deleter(tensor);
    });
    adopt(array, *managed);
  }
  return array;
}

std::optional<CUstream> current_stream(const DLPackExchangeAPI& table, DLDevice device) {
  if (device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged) return std::nullopt;
  void* stream = nullptr;
  if (table.current_work_stream(device.device_type, device.device_id, &stream) != 0) throw nb::python_error();
  return static_cast<CUstream>(stream);
}

ForeignArray read_exchange(nb::handle object, const DLPackExchangeAPI& table) {
  ForeignArray array = read_exchange_tensor(object, table);
  array.stream = current_stream(table, array.tensor.device);
  return array;
}

ForeignArray read_interface(nb::handle interface, bool on_host) {
  if (!PyDict_Check(interface.ptr()))
    throw TypeError(concat("the array interface must be a dict, not ", class_name(interface)));
  if (!entry(interface, "mask").is_none()) throw ValueError("the array has a mask, which a kernel would not see");
  const nb::tuple shape = required_tuple(interface, "shape");
  const nb::tuple data = required_tuple(interface, "data");
  const std::string typestr = nb::str(entry(interface, "typestr")).c_str();
  const std::int64_t item_size = typestr.size() < 3 ? 0 : std::strtoll(typestr.c_str() + 2, nullptr, 10);
  if (item_size <= 0 || (typestr[0] == '>' && item_size > 1)) {
    throw TypeError(concat("the array's element type, \"", typestr, "\", is not one that a GPU reads"));
  }
  if (data.size() != 2) throw ValueError("the array interface's \"data\" must be (address, read_only)");
  if (shape.size() > kMostDimensions)
    throw ValueError(concat("an array may have at most ", kMostDimensions, " dimensions"));

  const DType type = DType::from_typestr(typestr);
  ForeignArray array;
  array.holder = nb::bytes(nullptr, (2 * shape.size() + 1) * sizeof(std::int64_t));
  array.read_only = static_cast<bool>(nb::bool_(data[1]));
  array.tensor = {
      .data = data[0].is_none() ? nullptr : reinterpret_cast<void*>(to_address(data[0], "the array's address")),
      .device = {on_host ? kDLCPU : kDLCUDA, ForeignArray::kUnknownDevice},
      .ndim = static_cast<int>(shape.size()),
      .dtype = {type.kind, type.bits, type.lanes},
      .shape = reinterpret_cast<std::int64_t*>(PyBytes_AS_STRING(array.holder.ptr()))};
  for (int i = 0; i < array.tensor.ndim; ++i) array.tensor.shape[i] = to_integer(shape[i], "a dimension", 0, LLONG_MAX);
  if (!entry(interface, "strides").is_none())
    read_strides(required_tuple(interface, "strides"), item_size, array.tensor);
  if (const nb::object stream = entry(interface, "stream"); !stream.is_none()) {
    array.stream = reinterpret_cast<CUstream>(to_address(stream, "the array's stream"));
  }
  return array;
}

DLDevice dlpack_device(nb::handle object) {
  const nb::tuple answer(object.attr("__dlpack_device__")());
  if (answer.size() != 2) throw ValueError("__dlpack_device__ must give (device type, device number)");
  return {static_cast<DLDeviceType>(to_integer(answer[0], "the DLPack device type", 0, INT_MAX)),
          static_cast<int>(to_integer(answer[1], "the DLPack device number", -1, INT_MAX))};
}

nb::object dlpack_capsule(nb::handle object, std::optional<CUstream> consumer) {
  nb::object stream = nb::none();
  if (const DLDeviceType type = dlpack_device(object).device_type; type == kDLCUDA || type == kDLCUDAManaged) {
    // DLPack writes the legacy stream as 1, never as 0.
    stream =
        consumer ? nb::int_(std::max<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(*consumer), 1)) : nb::int_(-1);
  }
  nb::object capsule;
  const nb::object method = object.attr("__dlpack__");
  try {
    capsule = method("stream"_a = stream, "max_version"_a = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
  } catch (const nb::python_error& error) {
    // Producers from before DLPack 1.0 take no version.
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = method("stream"_a = stream);
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") || PyCapsule_IsValid(capsule.ptr(), "dltensor"))
    return capsule;
  throw TypeError(concat(class_name(object), ".__dlpack__ must give an unused DLPack capsule"));
}

ForeignArray read_dlpack(nb::handle object, std::optional<CUstream> consumer) {
  ForeignArray array;
  // The capsule is left unconsumed, so that dropping it runs the producer's deleter.
  array.holder = dlpack_capsule(object, consumer);
  if (PyObject* capsule = array.holder.ptr(); PyCapsule_IsValid(capsule, "dltensor")) {
    array.tensor = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"))->dl_tensor;
  } else {
    adopt(array, *static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule, "dltensor_versioned")));
  }
  return array;
}

}  // namespace cupola::python
