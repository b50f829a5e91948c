#include "core/launch/arguments.hpp"

#include <algorithm>

#include "core/arrays/cupy.hpp"
#include "cupola/memory/location.hpp"

namespace cupola::python {
namespace {

std::string describe_extents(const std::int64_t* values, int count) {
  std::vector<std::string> pieces(count);
  std::transform(values, values + count, pieces.begin(), [](std::int64_t value) { return concat(value); });
  return concat('(', join(pieces), count == 1 ? ",)" : ")");
}

/// The object's CUDA array interface, or None. Producers raise for element types that it cannot express.
nb::object interface_of(nb::handle object) { return nb::getattr(object, "__cuda_array_interface__", nb::none()); }

/// torch conjugates lazily, leaving the memory as it was, and its exchange table does not tell.
[[gnu::noinline]] bool is_conjugated(nb::handle object) {
  return nb::hasattr(object, "is_conj") && nb::bool_(object.attr("is_conj")());
}

bool is_for_cuda(const DLTensor& tensor) {
  const DLDeviceType type = tensor.device.device_type;
  return tensor.data && (type == kDLCUDA || type == kDLCPU || type == kDLCUDAHost || type == kDLCUDAManaged);
}

}  // namespace

[[gnu::always_inline]] inline void Arguments::convert(std::size_t index, const PyTypeObject* buffer_type) {
  const nb::handle object = objects_[index];
  // The commonest two skip the table.
  if (Py_TYPE(object.ptr()) == buffer_type && nb::inst_ready(object)) {
    // In place: copying an Argument that was just written field by field stalls the processor.
    new (&arguments_[index]) Argument(to_argument(*nb::inst_ptr<Buffer>(object)));
    return;
  }
  if (PyLong_CheckExact(object.ptr())) {
    int overflow = 0;
    new (&arguments_[index]) Argument(Argument::of_integer(PyLong_AsLongLongAndOverflow(object.ptr(), &overflow)));
    if (!overflow) return;
  }
  const Converter converter = converter_for(object);
  if (converter.convert) {
    new (&arguments_[index]) Argument(converter.convert(object, converter.type));
  } else if (converter.array.kind == ArrayProtocol::exchange) {
    convert_exchanged(index, *converter.array.table);
  } else if (!converter.is_cupy || !convert_cupy(index)) {
    convert_array(index, converter.array.kind == ArrayProtocol::none ? ArrayProtocol::of(object) : converter.array);
  }
}

Arguments::Arguments(const Signature& signature, std::span<PyObject* const> objects)
    : signature_(signature), objects_(objects), arguments_(objects.size()), producers_(objects.size()) {
  check_argument_count(signature, objects.size());
  static const auto* const buffer_type = reinterpret_cast<PyTypeObject*>(nb::type<Buffer>().ptr());
  for (std::size_t i = 0; i < objects.size(); ++i) convert(i, buffer_type);
}

void Arguments::convert_exchanged(std::size_t index, const DLPackExchangeAPI& table) {
  ForeignArray array = read_exchange_tensor(objects_[index], table);
  if (const DLDevice device = array.tensor.device; &table != asked_table_ || device.device_id != asked_device_) {
    array.stream = current_stream(table, device);
    asked_table_ = array.stream ? &table : nullptr;
    asked_device_ = device.device_id;
  }
  take(index, std::move(array));
}

bool Arguments::convert_cupy(std::size_t index) {
  std::optional<ForeignArray> array = read_plain_cupy(objects_[index]);
  if (!array) return false;
  if (const int device = array->tensor.device.device_id; std::exchange(asked_cupy_device_, device) != device) {
    array->stream = current_cupy_stream(device);
  }
  take(index, std::move(*array));
  return true;
}

void Arguments::convert_array(std::size_t index, ArrayProtocol protocol) {
  const nb::handle object = objects_[index];
  switch (protocol.kind) {
    case ArrayProtocol::exchange: return convert_exchanged(index, *protocol.table);
    case ArrayProtocol::cuda_interface:
      return take(index, read_interface(nb::getattr(object, "__cuda_array_interface__"), false));
    case ArrayProtocol::cuda_interface_or_dlpack:
    case ArrayProtocol::dlpack:
      new (&arguments_[index]) Argument(Argument::of_pointer(0));
      return waiting_for_dlpack_.push_back(index);
    case ArrayProtocol::host_interface:
      if (!wants_struct(index)) return take(index, read_interface(nb::getattr(object, "__array_interface__"), true));
      arguments_[index] = convert_bytes(object);
      return;
    case ArrayProtocol::none: break;
  }
  throw TypeError(concat(subject(index), " must be ", signature_.parameters()[index].spelling, ", not ",
                         class_name(object),
                         "; a kernel takes numbers, Buffers, GPU arrays, and structs from ctypes or NumPy"));
}

/// A NumPy array is both an array and the usual way to hold one record.
bool Arguments::wants_struct(std::size_t index) const {
  const Parameter& parameter = signature_.parameters()[index];
  if (parameter.kind != Parameter::Kind::unknown) return parameter.kind == Parameter::Kind::aggregate;
  if (parameter.size != sizeof(void*)) return true;
  const nb::handle array = objects_[index];
  return !array.attr("dtype").attr("names").is_none() &&
         nb::object(array.attr("nbytes")).equal(nb::int_(parameter.size));
}

void Arguments::take(std::size_t index, ForeignArray&& array) {
  const DLTensor& tensor = array.tensor;
  const bool empty = array.is_empty();
  const bool conjugated = tensor.dtype.code == kDLComplex && is_conjugated(objects_[index]);
  if (!empty && (conjugated || !array.is_c_contiguous() || !is_for_cuda(tensor))) refuse(index, array);

  int device = Argument::kAnywhere;
  if (!empty) {
    const bool located = tensor.device.device_type == kDLCUDA && tensor.device.device_id >= 0;
    device = located ? tensor.device.device_id : Argument::kUnlocated;
  }
  new (&arguments_[index]) Argument(Argument::of_pointer(array.address(), array.dtype(), device));
  arguments_[index].source = objects_[index];
  arguments_[index].share = [](const void* object) -> std::shared_ptr<const void> {
    return keep(static_cast<PyObject*>(const_cast<void*>(object)));
  };

  if (array.stream) {
    if (device == Argument::kUnlocated) device = MemoryKind::at(array.address()).device;
    // Host memory and empty arrays have no GPU of their own.
    if (device < 0) device = tensor.device.device_id >= 0 ? tensor.device.device_id : Device::current().id();
    const auto is_same = [&](const Producer& known) { return known.stream == *array.stream && known.device == device; };
    if (std::none_of(producers_.data(), producers_.data() + producer_count_, is_same)) {
      producers_[producer_count_++] = {*array.stream, device};
    }
  }
  if (array.holder) held_.push_back(std::move(array.holder));
}

ChosenStream Arguments::choose_stream() {
  // DLPack cannot tell an array's stream, and the far slower interface can. One array is enough to ask.
  if (producer_count_ == 0 && !waiting_for_dlpack_.empty()) {
    const std::size_t first = waiting_for_dlpack_.front();
    const nb::object interface = interface_of(objects_[first]);
    if (PyDict_Check(interface.ptr()) && PyDict_GetItemString(interface.ptr(), "stream")) {
      take(first, read_interface(interface, false));
      waiting_for_dlpack_.erase(waiting_for_dlpack_.begin());
    }
  }
  if (producer_count_ > 0) {
    return cupola::choose_stream(arguments_.span(), StreamRef::on_device(producers_[0].stream, producers_[0].device));
  }
  for (const std::size_t index : waiting_for_dlpack_) {
    const DLDevice device = dlpack_device(objects_[index]);
    if (device.device_type == kDLCUDA) return cupola::choose_stream(arguments_.span(), std::nullopt, device.device_id);
  }
  return cupola::choose_stream(arguments_.span());
}

void Arguments::read_waiting(std::optional<CUstream> consumer) {
  for (const std::size_t index : waiting_for_dlpack_) {
    std::optional<ForeignArray> array;
    try {
      array = read_dlpack(objects_[index], consumer);
    } catch (const nb::python_error& error) {
      // DLPack has no records, which the interface can give.
      const nb::object interface = error.matches(PyExc_BufferError) ? interface_of(objects_[index]) : nb::none();
      if (interface.is_none()) throw;
      array = read_interface(interface, false);
    }
    take(index, std::move(*array));
  }
}

void Arguments::order_after_producers(const StreamRef& stream) {
  // A capture cannot wait for work outside it.
  if (!waiting_for_dlpack_.empty()) read_waiting(stream.is_capturing() ? std::nullopt : std::optional(stream.handle));
  for (const Producer& producer : producers_.span().first(producer_count_)) {
    if (producer.stream == stream.handle && producer.device == stream.device) continue;
    stream.wait(StreamRef::on_device(producer.stream, producer.device));
  }
}

std::span<const Argument> Arguments::finish_unordered() {
  read_waiting(std::nullopt);
  return arguments_.span();
}

void Arguments::refuse(std::size_t index, const ForeignArray& array) const {
  const DLTensor& tensor = array.tensor;
  if (!is_for_cuda(tensor)) {
    throw ValueError(concat(subject(index), " has no memory that CUDA can reach (its DLPack device type is ",
                            static_cast<int>(tensor.device.device_type), ")"));
  }
  if (array.is_c_contiguous()) throw ValueError(concat(subject(index), " is a conjugated view; resolve_conj() it"));
  throw ValueError(concat(subject(index), " is not contiguous: its shape is ",
                          describe_extents(tensor.shape, tensor.ndim), " and its strides are ",
                          describe_extents(tensor.strides, tensor.ndim),
                          "; pass a contiguous copy, or its raw address"));
}

std::string Arguments::subject(std::size_t index) const { return concat(signature_, ": argument ", index + 1); }

}  // namespace cupola::python
