#include "array/protocols.hpp"

#include <algorithm>
#include <climits>

#include "array/libraries.hpp"
#include "cupola/api/driver_watch.hpp"

namespace cupola::python {
namespace {

/// Deeper records are not looked into.
constexpr int kDeepestRecord = 64;

template <class Managed>
nb::object owner_of(Managed* tensor) {
  return nb::capsule(tensor, [](void* pointer) noexcept {
    if (auto* last = static_cast<Managed*>(pointer); last->deleter) last->deleter(last);
  });
}

ArrayInfo info_of(const DLManagedTensorVersioned& managed) {
  if (managed.version.major != DLPACK_MAJOR_VERSION) {
    throw nb::buffer_error(concat("the array uses DLPack ", managed.version.major, ", and Cupola reads 1").c_str());
  }
  return ArrayInfo::of(managed.dl_tensor, (managed.flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0);
}

nb::object entry(nb::handle interface, const char* key) { return nb::borrow<nb::dict>(interface).get(key, nb::none()); }

nb::tuple required_tuple(nb::handle interface, const char* key) {
  const nb::object value = entry(interface, key);
  if (!PySequence_Check(value.ptr())) throw TypeError(concat("the array interface's \"", key, "\" must be a tuple"));
  return nb::tuple(value);
}

/// Storage for a shape and its strides, which the holder then owns.
std::int64_t* make_extents(Reading& reading, std::size_t dimensions) {
  if (dimensions > StridedLayout::kMaxDimensions) {
    throw ValueError(concat("an array may have at most ", StridedLayout::kMaxDimensions, " dimensions"));
  }
  reading.holder = nb::bytes(nullptr, (2 * dimensions + 1) * sizeof(std::int64_t));
  auto* extents = reinterpret_cast<std::int64_t*>(PyBytes_AS_STRING(reading.holder.ptr()));
  reading.info.shape = {extents, dimensions};
  return extents;
}

std::int64_t in_elements(std::int64_t stride, std::int64_t itemsize, std::int64_t extent) {
  if (stride % itemsize == 0 || extent <= 1) return stride / itemsize;
  throw ValueError(concat("strides must be divisible by itemsize: a stride of ", stride,
                          " bytes is no multiple of the element's ", itemsize));
}

/// The bytes of one element of a type such as "<f4".
std::int64_t itemsize_of(std::string_view typestr) {
  if (typestr.size() >= 2 && typestr[1] == 'O') return sizeof(void*);
  if (typestr.size() < 3) return 0;
  const std::int64_t count = std::min(std::strtoll(typestr.data() + 2, nullptr, 10), 1LL << 40);
  return typestr[1] == 'U' ? 4 * count : count;
}

/// Looks through a type's text, or through a record's list of fields.
void note_fields(nb::handle type, ArrayInfo& info, int depth = 0) {
  if (PyUnicode_Check(type.ptr())) {
    const std::string text = str_of(type);
    info.has_objects = info.has_objects || (text.size() >= 2 && text[1] == 'O');
    if (text.starts_with('>') && itemsize_of(text) > 1) info.dtype = {DType::byte_swapped};
  } else if (PyList_Check(type.ptr()) && depth < kDeepestRecord) {
    for (const nb::handle field : type) note_fields(field[1], info, depth + 1);
  }
}

/// The interface has no text for bfloat16 and the 8-bit floats, which the object's own dtype names.
DType named_dtype(nb::handle object, std::int64_t itemsize) {
  const nb::object name = nb::getattr(nb::getattr(object, "dtype", nb::none()), "name", nb::none());
  const DType type = PyUnicode_Check(name.ptr()) ? DType::from_name(str_of(name)) : DType();
  return type.bits == 8 * itemsize ? type : DType();
}

}  // namespace

PyTypeObject* derives_from(PyTypeObject* type, std::string_view name) {
  for (const nb::handle base : nb::borrow<nb::tuple>(type->tp_mro)) {
    if (auto* found = reinterpret_cast<PyTypeObject*>(base.ptr()); found->tp_name == name) return found;
  }
  return nullptr;
}

const DLPackExchangeAPI* exchange_table(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  auto* header = static_cast<DLPackExchangeAPIHeader*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (header && header->version.major != DLPACK_MAJOR_VERSION) header = header->prev_api;
  return reinterpret_cast<const DLPackExchangeAPI*>(header);
}

ArrayProtocol ArrayProtocol::of(nb::handle holder) {
  if (PyType_Check(holder.ptr())) {
    auto* type = reinterpret_cast<PyTypeObject*>(holder.ptr());
    const DLPackExchangeAPI* table = exchange_table(holder);
    if (const Torch* library = Torch::of(type)) return {torch, table, library};
    if (is_cupy_array(type)) return {cupy};
    if (is_jax_array(type)) return {jax};
    if (table) return {exchange, table};
    if (derives_from(type, "numpy.ndarray") && !nb::hasattr(holder, "__cuda_array_interface__"))
      return {host_interface};
  }
  if (nb::hasattr(holder, "__dlpack__")) return {dlpack};
  return {nb::hasattr(holder, "__cuda_array_interface__") ? cuda_interface : none};
}

Reading read_exchange(nb::handle object, const DLPackExchangeAPI& table, bool owning) {
  // A producer may ask the driver about the array's GPU.
  const api::DriverWatch::Pause pause;
  if (table.dltensor_from_py_object_no_sync && !(owning && table.managed_tensor_from_py_object_no_sync)) {
    DLTensor tensor;
    if (table.dltensor_from_py_object_no_sync(object.ptr(), &tensor) != 0) throw nb::python_error();
    return {ArrayInfo::of(tensor)};
  }
  DLManagedTensorVersioned* managed = nullptr;
  if (table.managed_tensor_from_py_object_no_sync(object.ptr(), &managed) != 0) throw nb::python_error();
  nb::object holder = owner_of(managed);
  return {info_of(*managed), std::nullopt, std::move(holder)};
}

CUstream current_stream(const DLPackExchangeAPI& table, int device) {
  void* stream = nullptr;
  if (table.current_work_stream(kDLCUDA, device, &stream) != 0) throw nb::python_error();
  return static_cast<CUstream>(stream);
}

Reading glance_at_interface(nb::handle interface) {
  Reading reading;
  if (!PyDict_Check(interface.ptr())) return reading;
  if (const nb::object data = entry(interface, "data"); PySequence_Check(data.ptr()) && nb::len(data) == 2) {
    reading.info.is_read_only = static_cast<bool>(nb::bool_(data[1]));
  }
  if (const nb::object stream = entry(interface, "stream"); !stream.is_none()) {
    reading.stream = reinterpret_cast<CUstream>(to_address(stream, "the array's stream"));
  }
  return reading;
}

Reading read_interface(nb::handle object, nb::handle interface, bool on_host) {
  if (!PyDict_Check(interface.ptr())) {
    throw TypeError(concat("the array interface must be a dict, not ", class_name(interface)));
  }
  const nb::tuple shape = required_tuple(interface, "shape");
  const nb::tuple data = required_tuple(interface, "data");
  if (data.size() != 2) throw ValueError("the array interface's \"data\" must be (address, read_only)");
  const std::string typestr = str_of(entry(interface, "typestr"));
  const std::int64_t itemsize = itemsize_of(typestr);
  if (itemsize <= 0) {
    throw TypeError(concat("the array's element type, \"", typestr, "\", is not one that a GPU reads"));
  }

  Reading reading = glance_at_interface(interface);
  ArrayInfo& info = reading.info;
  info.address = data[0].is_none() ? 0 : to_address(data[0], "the array's address");
  info.element_bits = 8 * itemsize;
  info.place = on_host ? ArrayInfo::host : ArrayInfo::unknown;
  info.is_masked = !entry(interface, "mask").is_none();
  info.dtype = DType::from_typestr(typestr);
  note_fields(entry(interface, "typestr"), info);
  if (info.dtype.kind == DType::opaque) {
    info.dtype = named_dtype(object, itemsize);
    if (!info.dtype.is_known()) note_fields(entry(interface, "descr"), info);
  }

  std::int64_t* extents = make_extents(reading, shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) extents[i] = to_integer(shape[i], "a dimension", 0, LLONG_MAX);
  if (entry(interface, "strides").is_none()) return reading;
  const nb::tuple given = required_tuple(interface, "strides");
  if (given.size() != shape.size()) throw ValueError("the array interface's shape and strides differ in length");
  std::int64_t* strides = extents + shape.size();
  for (std::size_t i = 0; i < shape.size(); ++i) {
    strides[i] = in_elements(to_integer(given[i], "a stride", LLONG_MIN, LLONG_MAX), itemsize, extents[i]);
  }
  info.strides = strides;
  return reading;
}

DType dtype_inside(nb::handle object) {
  const nb::object descr = nb::getattr(nb::getattr(object, "dtype", nb::none()), "descr", nb::none());
  if (!PyList_Check(descr.ptr())) return {};
  std::optional<DType> found;
  for (const nb::handle field : descr) {
    const std::string text = PyUnicode_Check(field[1].ptr()) ? str_of(field[1]) : "";
    DType type = DType::from_typestr(text);
    if (text.starts_with("<M8") || text.starts_with("<m8")) type = dtype_of<std::int64_t>();
    if (text == "<f16") type = {DType::floating, 128};
    if (std::exchange(found, type).value_or(type) != type) return {};
  }
  return found.value_or(DType());
}

DLDevice dlpack_device(nb::handle object) {
  const nb::tuple answer(object.attr("__dlpack_device__")());
  if (answer.size() != 2) throw ValueError("__dlpack_device__ must give (device type, device number)");
  return {static_cast<DLDeviceType>(to_integer(answer[0], "the DLPack device type", 0, INT_MAX)),
          static_cast<int>(to_integer(answer[1], "the DLPack device number", -1, INT_MAX))};
}

nb::object dlpack_stream(CUstream stream) {
  // The legacy stream is 1, never 0.
  return nb::int_(std::max<std::uintptr_t>(reinterpret_cast<std::uintptr_t>(stream), 1));
}

Reading read_dlpack(nb::handle object, nb::handle stream) {
  // A producer may use the runtime to order the consumer's stream.
  const api::DriverWatch::Pause pause;
  Reading reading;
  const nb::object method = object.attr("__dlpack__");
  try {
    reading.holder =
        method("stream"_a = stream, "max_version"_a = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
  } catch (const nb::python_error& error) {
    // Producers from before DLPack 1.0 take no version.
    if (!error.matches(PyExc_TypeError)) throw;
    reading.holder = method("stream"_a = stream);
  }
  if (PyObject* capsule = reading.holder.ptr(); PyCapsule_IsValid(capsule, "dltensor")) {
    reading.info = ArrayInfo::of(static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor"))->dl_tensor);
  } else if (PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    reading.info =
        info_of(*static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule, "dltensor_versioned")));
  } else {
    throw TypeError(concat(class_name(object), ".__dlpack__ must give an unused DLPack capsule"));
  }
  return reading;
}

nb::object consume(nb::handle capsule) {
  const bool is_versioned = PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned");
  if (!is_versioned && !PyCapsule_IsValid(capsule.ptr(), "dltensor")) return nb::borrow(capsule);
  void* tensor = PyCapsule_GetPointer(capsule.ptr(), PyCapsule_GetName(capsule.ptr()));
  PyCapsule_SetName(capsule.ptr(), is_versioned ? "used_dltensor_versioned" : "used_dltensor");
  return is_versioned ? owner_of(static_cast<DLManagedTensorVersioned*>(tensor))
                      : owner_of(static_cast<DLManagedTensor*>(tensor));
}

Reading read_buffer(nb::handle object, bool writable) {
  Reading reading;
  const nb::object memory = checked(PyMemoryView_FromObject(object.ptr()));
  const Py_buffer& view = *PyMemoryView_GET_BUFFER(memory.ptr());
  if (writable && view.readonly)
    throw nb::buffer_error(concat("this ", class_name(object), " is not writable").c_str());
  ArrayInfo& info = reading.info;
  const std::int64_t itemsize = std::max<std::int64_t>(view.itemsize, 1);
  std::int64_t* extents = make_extents(reading, view.ndim);
  for (int i = 0; i < view.ndim; ++i) {
    extents[i] = view.shape[i];
    extents[view.ndim + i] = in_elements(view.strides[i], itemsize, view.shape[i]);
  }
  info.strides = extents + view.ndim;
  info.address = reinterpret_cast<CUdeviceptr>(view.buf);
  info.element_bits = 8 * view.itemsize;
  info.place = view.suboffsets ? static_cast<ArrayInfo::Place>(kDLExtDev) : ArrayInfo::host;
  info.is_read_only = view.readonly;
  // Names of fields stand between colons.
  const std::vector<std::string_view> parts = split(view.format, ':');
  for (std::size_t i = 0; i < parts.size(); i += 2) {
    info.has_objects = info.has_objects || parts[i].find('O') != std::string_view::npos;
    if (itemsize > 1 && parts[i].find_first_of(">!") != std::string_view::npos) info.dtype = {DType::byte_swapped};
  }
  reading.holder = nb::make_tuple(reading.holder, memory);
  return reading;
}

}  // namespace cupola::python
