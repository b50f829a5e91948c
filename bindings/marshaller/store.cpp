// From Python to C.
#include <algorithm>
#include <memory>

#include <cmath>
#include "convert.hpp"
#include "interpreter/buffer_protocol.hpp"

namespace cupola::bindings {
namespace {

std::string wanted_name(const Type& type) {
  return type.name ? std::string("a ") + type.name + " or an int" : "an int";
}

bool is_number(PyObject* value) {
  const PyNumberMethods* methods = Py_TYPE(value)->tp_as_number;
  return methods && (methods->nb_index || methods->nb_int);
}

/// Whether a number is a float, Python's or NumPy's.
bool is_real(PyObject* number) { return Py_TYPE(number)->tp_as_number->nb_float && !PyIndex_Check(number); }

/// A library may call a callback at any later time, so a ctypes one is never let go.
Word callback_address(PyObject* function) {
  static PyObject* const kept = PyDict_New();
  Scratch scratch;
  const Word address = read_word(kAddress, pointer_to(to_memory(function, scratch).address));
  check(PyDict_SetItem(kept, from_word(kAddress, address).get(), function));
  return address;
}

Ref to_integer(const Type& type, PyObject* value) {
  // Programs compute grid sizes with `/`, so a plain integer truncates a float. An address or an enum takes
  // only a whole one, below where floats start to round.
  const bool exact = type.kind != Kind::integer || type.has(kOpaque | kEitherSign);
  const double real = PyFloat_Check(value) ? PyFloat_AS_DOUBLE(value) : 0.5;
  const bool is_whole = real == std::trunc(real) && std::abs(real) <= 0x1p53;
  if (PyObject* number = is_number(value) && (!exact || !is_real(value) || is_whole) ? PyNumber_Long(value) : nullptr) {
    return Ref(number);
  }
  if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError)) throw ErrorAlreadySet();
  PyErr_Clear();
  refuse_type(value, type.has(kCallback) ? "a ctypes function or its address" : wanted_name(type));
}

/// The bytes of a str or bytes object, which end in a NUL.
std::string_view to_text(const Type& type, PyObject* value) {
  std::string_view text;
  if (PyUnicode_Check(value)) {
    Py_ssize_t size = 0;
    const char* data = PyUnicode_AsUTF8AndSize(value, &size);
    if (!data) throw ErrorAlreadySet();
    text = {data, static_cast<std::size_t>(size)};
  } else if (PyBytes_Check(value)) {
    text = {PyBytes_AS_STRING(value), static_cast<std::size_t>(PyBytes_GET_SIZE(value))};
  } else if (PyByteArray_Check(value)) {
    text = {PyByteArray_AS_STRING(value), static_cast<std::size_t>(PyByteArray_GET_SIZE(value))};
  } else {
    refuse_type(value, type.has(kUnicode) ? "a str" : "bytes or a str");
  }
  return text;
}

void store_string(const Type& type, std::byte* data, PyObject* value, Scratch& scratch) {
  // The view stops another thread from resizing a bytearray during the call.
  if (PyByteArray_Check(value)) to_memory(value, scratch);
  write_word(type, data, address_of(to_text(type, value).data()));
  scratch.keep(Ref::borrow(value));
}

void store_text(const Type& type, std::byte* data, PyObject* value) {
  const std::string_view text = to_text(type, value);
  const std::size_t length = std::min(text.size(), text.find('\0'));
  // A str is a C string and needs its NUL. Bytes may fill the field, as they may in cuda-bindings.
  if (const std::size_t capacity = type.size - (type.has(kUnicode) ? 1 : 0); length > capacity) {
    refuse_size("has " + std::to_string(length) + " bytes, and there is room for " + std::to_string(capacity));
  }
  std::memset(data, 0, type.size);
  std::memcpy(data, text.data(), length);
}

void store_array(const Type& type, std::byte* data, PyObject* value, Scratch& scratch) {
  const Type& element = type.element ? *type.element : kByte;
  const Ref items = to_items(value);
  const std::size_t given = PyTuple_GET_SIZE(items.get()), capacity = type.size / element.size;
  if (given != capacity)
    refuse_size("must have " + std::to_string(capacity) + " elements, not " + std::to_string(given));
  // Convert first, so that a bad element changes nothing.
  Scratch temporary;
  std::byte* converted = temporary.allocate(element, capacity);
  store_items(element, converted, items, scratch);
  std::memcpy(data, converted, type.size);
}

void store_real(const Type& type, std::byte* data, PyObject* value) {
  if (!is_number(value)) refuse_type(value, "a float");
  const double wide = PyFloat_AsDouble(value);
  if (wide == -1 && PyErr_Occurred()) throw ErrorAlreadySet();
  const auto narrow = static_cast<float>(wide);
  std::memcpy(data, type.size == sizeof(narrow) ? static_cast<const void*>(&narrow) : &wide, type.size);
}

}  // namespace

std::byte* Scratch::allocate(const Type& type, std::size_t count) {
  void* start = stack_.data();
  std::size_t capacity = stack_.size();
  const std::size_t size = count * type.size;
  if (count <= capacity && std::align(type.alignment, size, start, capacity) && start) {
    stack_ = stack_.last(capacity - size);
    return static_cast<std::byte*>(std::memset(start, 0, size));
  }
  return storage_of(objects_.emplace_back(new_storage(type, count, storage_class))).data;
}

Ref Scratch::release() {
  if (objects_.empty()) return {};
  Ref all(PyTuple_New(std::ssize(objects_)));
  for (std::size_t index = 0; index < objects_.size(); ++index) {
    PyTuple_SET_ITEM(all.get(), index, objects_[index].release());
  }
  objects_.clear();
  return all;
}

Word to_word_slowly(const Type& type, PyObject* value) {
  if (value == Py_None && (type.kind == Kind::handle || type.has(kOpaque))) return 0;
  if (const Handle* handle = as_handle(value); handle && type.has(kOpaque) && handle->type->has(kOpaque)) {
    if (type.family && std::strcmp(type.family, handle->type->family) != 0) refuse_type(value, wanted_name(type));
    return read_word(*handle->type, handle->data);
  }
  if (type.has(kCallback) && !is_number(value) && is_instance(value, ctypes_attribute("_CFuncPtr")))
    return callback_address(value);

  const Ref number = to_integer(type, value);
  int overflow = 0;
  const long long small = PyLong_AsLongLongAndOverflow(number.get(), &overflow);
  if (!overflow && fits(type, small)) return static_cast<Word>(small);
  if (overflow > 0 && type.size == 8 && (!type.has(kSigned) || type.has(kEitherSign))) {
    const Word large = PyLong_AsUnsignedLongLong(number.get());
    if (!PyErr_Occurred()) return large;
    PyErr_Clear();
  }
  throw ArgumentError{PyExc_OverflowError, std::string("is ") + (overflow ? "a number" : std::to_string(small)) +
                                               ", which does not fit " +
                                               (type.has(kSigned) ? "a signed " : "an unsigned ") +
                                               std::to_string(8 * type.size) + "-bit integer"};
}

Memory to_memory(PyObject* value, Scratch& scratch) {
  if (value == Py_None) return {};
  if (!PyObject_CheckBuffer(value)) {
    if (!is_number(value) || is_real(value)) refuse_type(value, "a buffer or an address", "BufferTypeError");
    return {to_word(kAddress, value)};
  }
  const Py_buffer& view = python::held_buffer(scratch.keep(Ref(python::hold_buffer(value))));
  // A NumPy integer is a buffer too, but it means an address.
  if (view.ndim == 0 && view.readonly && PyIndex_Check(value)) return {to_word(kAddress, value)};
  if (!PyBuffer_IsContiguous(&view, 'A')) refuse_size("must be contiguous in memory");
  return {address_of(view.buf), static_cast<std::size_t>(view.len), view.readonly != 0};
}

Storage& to_record(const Type& type, PyObject* value) {
  Storage* record = as_storage(value);
  if (!record || &record->type->root() != &type.root()) refuse_type(value, std::string("a ") + type.name);
  if (record->count == 0) refuse_size("is empty");
  return *record;
}

Ref to_items(PyObject* value) {
  if (!PySequence_Check(value) || PyUnicode_Check(value)) refuse_type(value, "a list or a tuple");
  return Ref(PySequence_Tuple(value));
}

void store_items(const Type& element, std::byte* data, const Ref& items, Scratch& scratch) {
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(items.get()); ++index) {
    try {
      store(element, data + index * element.size, PyTuple_GET_ITEM(items.get(), index), scratch);
    } catch (ArgumentError& error) {
      error.problem = "at index " + std::to_string(index) + " " + error.problem;
      throw;
    }
  }
}

void store(const Type& type, std::byte* data, PyObject* value, Scratch& scratch) {
  switch (type.kind) {
    case Kind::integer:
    case Kind::enumeration:
    case Kind::handle: return write_word(type, data, to_word(type, value));
    case Kind::boolean: {
      if (!is_number(value)) refuse_type(value, "a bool");
      const int truth = PyObject_IsTrue(value);
      check(truth);
      return write_word(type, data, truth);
    }
    case Kind::real: return store_real(type, data, value);
    case Kind::address: return write_word(type, data, to_memory(value, scratch).address);
    case Kind::string: return store_string(type, data, value, scratch);
    case Kind::text: return store_text(type, data, value);
    case Kind::bytes:
    case Kind::array: return store_array(type, data, value, scratch);
    case Kind::kernel_params: return write_word(type, data, pack_kernel_params(value, scratch));
    case Kind::record: {
      Storage& record = to_record(type, value);
      check_lists(record);
      std::memmove(data, record.data, type.size);
      // The copy points where the original does, whatever becomes of the original.
      if (const auto* kept = record.holder().kept) {
        for (const Kept& entry : *kept) {
          if (entry.at >= record.data && entry.at < record.data + type.size) scratch.keep(entry.objects);
        }
      }
      return;
    }
    case Kind::list: {
      const Ref items = to_items(value);
      std::byte* elements = scratch.allocate(*type.element, PyTuple_GET_SIZE(items.get()));
      store_items(*type.element, elements, items, scratch);
      return write_word(type, data, address_of(elements));
    }
    case Kind::variant: break;
  }
  refuse_type(value, "a value of a known type");
}

}  // namespace cupola::bindings
