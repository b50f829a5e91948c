#include "launch/arguments.hpp"

namespace cupola::python {

Arguments::Arguments(const Signature* signature, std::string_view name, std::span<PyObject* const> objects)
    : signature_(signature), name_(name), arguments_(objects.size()) {
  if (signature) check_argument_count(*signature, objects.size());
  static const auto* const buffer_type = reinterpret_cast<PyTypeObject*>(nb::type<Buffer>().ptr());
  for (std::size_t i = 0; i < objects.size(); ++i) {
    const nb::handle object = objects[i];
    // The commonest two skip the table.
    if (Py_TYPE(object.ptr()) == buffer_type && nb::inst_ready(object)) {
      // In place: copying an Argument that was just written field by field stalls the processor.
      new (&arguments_[i]) Argument(to_argument(*nb::inst_ptr<Buffer>(object)));
      arguments_[i].operand.buffer = &buffers_.emplace(*arguments_[i].operand.buffer);
      continue;
    }
    if (PyLong_CheckExact(object.ptr())) {
      int overflow = 0;
      new (&arguments_[i]) Argument(Argument::of_integer(PyLong_AsLongLongAndOverflow(object.ptr(), &overflow)));
      if (!overflow) continue;
    }
    convert(i, object, false);
  }
}

void Arguments::convert(std::size_t index, nb::handle object, bool is_unchecked) {
  const Converter converter = converter_for(object);
  if (converter.convert) {
    const auto* view = is_unchecked ? instance_of<StridedMemoryView>(object) : nullptr;
    new (&arguments_[index]) Argument(view ? unchecked(*view) : converter.convert(object, converter.type));
    arguments_[index].is_unchecked = is_unchecked;
    hold(arguments_[index].operand);
  } else if (converter.array.kind != ArrayProtocol::none) {
    convert_array(index, object, converter.array, is_unchecked);
  } else if (const Unchecked* wrapper = instance_of<Unchecked>(object)) {
    convert(index, wrapper->array, true);
  } else if (const ArrayProtocol own = protocol_of(object); own.kind != ArrayProtocol::none) {
    convert_array(index, object, own, is_unchecked);
  } else {
    const std::string wanted =
        signature_ ? concat("must be ", signature_->parameters()[index].spelling, ", not") : "cannot be";
    throw TypeError(concat(subject(index), " ", wanted, " ", class_name(object),
                           "; a kernel takes numbers, Buffers, GPU arrays, and structs from ctypes or NumPy"));
  }
}

void Arguments::hold(Operand& operand) {
  if (operand.buffer) operand.buffer = &buffers_.emplace(*operand.buffer);
  if (!operand.object) return;
  operand.object = &objects_.emplace_front(operand.share(operand.object));
  operand.share = [](const void* held) { return *static_cast<const std::shared_ptr<const void>*>(held); };
}

void Arguments::convert_array(std::size_t index, nb::handle object, const ArrayProtocol& protocol, bool is_unchecked) {
  if (protocol.kind == ArrayProtocol::host_interface && wants_struct(index, object)) {
    new (&arguments_[index]) Argument(convert_bytes(object));
    arguments_[index].is_unchecked = is_unchecked;
    return;
  }
  try {
    const ImportedArray::Options options{
        .is_for_launch = true,
        .needs_shape = !signature_ || signature_->parameters()[index].kind != Parameter::Kind::pointer,
        .memo = &memo_};
    ImportedArray& array = arrays_.emplace(object, protocol, options);
    if (!array.needs_consumer()) {
      new (&arguments_[index]) Argument(to_argument(array.info(), array, is_unchecked));
      return;
    }
    new (&arguments_[index]) Argument(Argument::of_pointer(0));
    arguments_[index].operand.array = &array;
    arguments_[index].is_unchecked = is_unchecked;
    waiting_.emplace_back(index, &array);
  } catch (const Error&) {
    blame(index);
  }
}

/// A NumPy array is both an array and the usual way to hold one record.
bool Arguments::wants_struct(std::size_t index, nb::handle array) {
  if (!signature_) {
    has_guessed_ = true;
    return !array.attr("dtype").attr("names").is_none() && nb::object(array.attr("size")).equal(nb::int_(1));
  }
  const Parameter& parameter = signature_->parameters()[index];
  if (parameter.kind != Parameter::Kind::unknown) return parameter.kind == Parameter::Kind::aggregate;
  if (parameter.size != sizeof(void*)) return true;
  return !array.attr("dtype").attr("names").is_none() &&
         nb::object(array.attr("nbytes")).equal(nb::int_(parameter.size));
}

void Arguments::order_producers(const StreamRef* stream) {
  for (const auto& [index, array] : waiting_) {
    try {
      array->order_before(array->stream(array->device) ? nullptr : stream);
      arguments_[index] = to_argument(array->info(), *array, arguments_[index].is_unchecked);
    } catch (const Error&) {
      blame(index);
    }
  }
}

std::string Arguments::subject(std::size_t index) const {
  return concat(signature_ ? signature_->string() : std::string(name_), ": argument ", index + 1);
}

void Arguments::blame(std::size_t index) const {
  const auto named = [&](std::string_view what) {
    constexpr std::string_view kSubject = "the array ";
    return what.starts_with(kSubject) ? concat(subject(index), " ", what.substr(kSubject.size()))
                                      : concat(subject(index), ": ", what);
  };
  try {
    throw;
  } catch (const TypeError& error) {
    throw TypeError(named(error.what()));
  } catch (const ValueError& error) {
    throw ValueError(named(error.what()));
  }
}

}  // namespace cupola::python
