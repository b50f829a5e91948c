#include "core/launch/arguments.hpp"

#include <algorithm>

#include "cupola/launch/launch.hpp"
#include "cupola/memory/location.hpp"

namespace cupola::python {
namespace {

std::string describe_extents(const std::int64_t* values, int count) {
  std::vector<std::string> pieces(count);
  std::transform(values, values + count, pieces.begin(), [](std::int64_t value) { return concat(value); });
  return concat('(', join(pieces), count == 1 ? ",)" : ")");
}

/// The interface's dict, or nothing where it names no stream and so cannot order the launch.
nb::object interface_with_stream(nb::handle object) {
  // It raises for element types that it cannot express.
  nb::object interface = nb::getattr(object, "__cuda_array_interface__", nb::none());
  if (!PyDict_Check(interface.ptr())) return {};
  if (PyDict_GetItemString(interface.ptr(), "stream")) return interface;
  prefer_dlpack(object);
  return {};
}

}  // namespace

Arguments::Arguments(const Signature& signature, std::span<PyObject* const> objects)
    : signature_(signature), objects_(objects), arguments_(objects.size()), producers_(objects.size()) {
  check_argument_count(signature, objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i) convert(i);
}

void Arguments::convert(std::size_t index) {
  const nb::handle object = objects_[index];
  const Converter converter = converter_for(object);
  if (converter.convert) {
    arguments_[index] = converter.convert(object, converter.type);
  } else {
    convert_array(index, converter.array.kind == ArrayProtocol::none ? ArrayProtocol::of(object) : converter.array);
  }
}

void Arguments::convert_array(std::size_t index, ArrayProtocol protocol) {
  const nb::handle object = objects_[index];
  switch (protocol.kind) {
    case ArrayProtocol::exchange: return take(index, read_exchange(object, *protocol.table));
    case ArrayProtocol::cuda_interface:
      return take(index, read_interface(nb::getattr(object, "__cuda_array_interface__"), false));
    case ArrayProtocol::cuda_interface_or_dlpack:
      if (const nb::object interface = interface_with_stream(object))
        return take(index, read_interface(interface, false));
      [[fallthrough]];
    case ArrayProtocol::dlpack: return waiting_for_dlpack_.push_back(index);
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

void Arguments::take(std::size_t index, ForeignArray array) {
  const DLTensor& tensor = array.tensor;
  if (!array.is_c_contiguous()) [[unlikely]] {
    throw ValueError(concat(subject(index), " is not contiguous: its shape is ",
                            describe_extents(tensor.shape, tensor.ndim), " and its strides are ",
                            describe_extents(tensor.strides, tensor.ndim),
                            "; pass a contiguous copy, or its raw address"));
  }
  // torch conjugates lazily, leaving the memory as it was, and its exchange table does not tell.
  if (const nb::handle object = objects_[index]; tensor.dtype.code == kDLComplex && nb::hasattr(object, "is_conj")) {
    if (nb::bool_(object.attr("is_conj")()))
      throw ValueError(concat(subject(index), " is a conjugated view; resolve_conj() it"));
  }

  int device = Argument::kAnywhere;
  if (!array.is_empty()) {
    const DLDeviceType type = tensor.device.device_type;
    if (!tensor.data || (type != kDLCUDA && type != kDLCPU && type != kDLCUDAHost && type != kDLCUDAManaged))
        [[unlikely]] {
      throw ValueError(concat(subject(index), " has no memory that CUDA can reach (its DLPack device type is ",
                              static_cast<int>(type), ")"));
    }
    device = type == kDLCUDA && tensor.device.device_id >= 0 ? tensor.device.device_id : Argument::kUnlocated;
  }
  arguments_[index] = Argument::of_pointer(array.address(), array.dtype(), device);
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

StreamRef Arguments::choose_stream() {
  std::optional<StreamRef> choice;
  if (producer_count_ > 0) choice = StreamRef::on_device(producers_[0].stream, producers_[0].device);
  for (const nb::handle object : objects_) {
    const auto stream_of = converter_for(object).stream;
    std::optional<Stream> stream = stream_of ? stream_of(object) : std::nullopt;
    if (!stream) continue;
    if (choice) {
      choice->wait(stream->ref());
    } else {
      choice = stream->ref();
      chosen_ = std::move(stream);
    }
  }
  if (choice) return *choice;
  for (const std::size_t index : waiting_for_dlpack_) {
    const DLDevice device = dlpack_device(objects_[index]);
    if (device.device_type == kDLCUDA) return Device(device.device_id).default_stream().ref();
  }
  return Device::current().default_stream().ref();
}

std::span<const Argument> Arguments::finish(const StreamRef& stream) {
  if (!waiting_for_dlpack_.empty()) {
    // A capture cannot wait for work outside it.
    const std::optional<CUstream> consumer = stream.is_capturing() ? std::nullopt : std::optional(stream.handle);
    for (const std::size_t index : waiting_for_dlpack_) take(index, read_dlpack(objects_[index], consumer));
  }
  for (const Producer& producer : producers_.span().first(producer_count_)) {
    if (producer.stream == stream.handle && producer.device == stream.device) continue;
    stream.wait(StreamRef::on_device(producer.stream, producer.device));
  }
  return arguments_.span();
}

std::span<const Argument> Arguments::finish_unordered() {
  for (const std::size_t index : waiting_for_dlpack_) take(index, read_dlpack(objects_[index], std::nullopt));
  return arguments_.span();
}

std::string Arguments::subject(std::size_t index) const { return concat(signature_, ": argument ", index + 1); }

}  // namespace cupola::python
