#include "launch/converter.hpp"

#include <cstring>
#include <ranges>
#include <vector>

#include "launch/struct_members.hpp"

namespace cupola::python {
namespace {

auto& registered() {
  static auto& entries = *new std::vector<std::pair<PyTypeObject*, Converter>>;
  return entries;
}

template <class T>
T unless_error(T value) {
  if (value == static_cast<T>(-1) && PyErr_Occurred()) throw nb::python_error();
  return value;
}

Argument convert_wide_integer(nb::handle object, DType type) {
  const nb::int_ number(object);
  int overflow = 0;
  const long long high = PyLong_AsLongLongAndOverflow((number >> nb::int_(64)).ptr(), &overflow);
  if (overflow) throw OverflowError("an int of more than 128 bits fits no parameter; for a double, pass a float");
  return Argument::of_integer(Int128{high} << 64 | PyLong_AsUnsignedLongLongMask(number.ptr()), type);
}

Argument convert_integer(nb::handle object, DType type) {
  int overflow = 0;
  const long long value = unless_error(PyLong_AsLongLongAndOverflow(object.ptr(), &overflow));
  return overflow ? convert_wide_integer(object, type) : Argument::of_integer(value, type);
}

Argument convert_handle(nb::handle object, DType type) { return convert_integer(nb::int_(object), type); }

Argument convert_bool(nb::handle object, DType /*type*/) {
  return Argument::of_bool(unless_error(PyObject_IsTrue(object.ptr())));
}

Argument convert_real(nb::handle object, DType type) {
  return Argument::of_real(unless_error(PyFloat_AsDouble(object.ptr())), type);
}

Argument convert_complex(nb::handle object, DType type) {
  const Py_complex value = PyComplex_AsCComplex(object.ptr());
  return Argument::of_complex(unless_error(value.real), value.imag, type);
}

Argument::Bytes bytes_of(nb::handle object) {
  Py_buffer view;
  unless_error(PyObject_GetBuffer(object.ptr(), &view, PyBUF_SIMPLE));
  // The caller's reference keeps the bytes where they are until the launch returns.
  const Argument::Bytes bytes{view.buf, static_cast<std::size_t>(view.len)};
  PyBuffer_Release(&view);
  return bytes;
}

Argument convert_none(nb::handle /*object*/, DType /*type*/) { return Argument::of_pointer(0); }

Argument convert_ctypes_pointer(nb::handle object, DType /*type*/) {
  CUdeviceptr address = 0;
  std::memcpy(&address, bytes_of(object).data, sizeof address);
  return Argument::of_pointer(address);
}

/// For a number of a known type.
Converter number_converter(DType type) {
  if (type.is_integer()) return {.convert = convert_integer, .type = type};
  if (type.kind == DType::boolean) return {.convert = convert_bool};
  if (type.kind == DType::complex) return {.convert = convert_complex, .type = type};
  // What is left, such as an 8-bit float or a record, goes as the bytes that it is.
  return {.convert = type.kind == DType::floating || type.kind == DType::bfloat ? convert_real : convert_bytes,
          .type = type};
}

Argument convert_ctypes_number(nb::handle object, DType type) {
  return number_converter(type).convert(nb::getattr(object, "value"), type);
}

Converter ctypes_converter(nb::handle object) {
  const char code = str_of(object.attr("_type_"))[0];
  const auto bits = static_cast<std::uint8_t>(bytes_of(object).size * 8);
  const auto is_one_of = [&](std::string_view codes) { return codes.find(code) != std::string_view::npos; };
  if (is_one_of("PzZ")) return {.convert = convert_ctypes_pointer};
  if (is_one_of("bhilq")) return {.convert = convert_ctypes_number, .type = {DType::signed_int, bits}};
  if (is_one_of("BHILQ")) return {.convert = convert_ctypes_number, .type = {DType::unsigned_int, bits}};
  if (is_one_of("fd")) return {.convert = convert_ctypes_number, .type = {DType::floating, bits}};
  return {.convert = code == '?' ? convert_bool : convert_bytes};
}

Converter resolve(nb::handle object) {
  PyTypeObject* type = Py_TYPE(object.ptr());
  // First, since looking at the type's attributes also gives it the version tag that the cache needs.
  const ArrayProtocol array = ArrayProtocol::of(object.type());
  for (const auto& [base, converter] : std::views::reverse(registered())) {
    if (PyType_IsSubtype(type, base)) return converter;
  }
  if (derives_from(type, "numpy.generic")) {
    return number_converter(DType::from_name(str_of(object.attr("dtype").attr("name"))));
  }
  if (object.is_none()) return {.convert = convert_none};
  if (PyBool_Check(object.ptr())) return {.convert = convert_bool};
  if (PyLong_Check(object.ptr())) return {.convert = convert_integer};
  if (PyFloat_Check(object.ptr())) return {.convert = convert_real};
  if (PyComplex_Check(object.ptr())) return {.convert = convert_complex};
  if (array.kind != ArrayProtocol::none) return {.array = array};
  if (derives_from(type, "_ctypes._SimpleCData")) return ctypes_converter(object);
  if (derives_from(type, "_ctypes._Pointer")) return {.convert = convert_ctypes_pointer};
  if (PyObject_CheckBuffer(object.ptr())) return {.convert = convert_bytes};
  const PyNumberMethods* number = type->tp_as_number;
  if (number && number->nb_index) return {.convert = convert_integer};
  if (number && number->nb_float) return {.convert = convert_real};
  return {.convert = number && number->nb_int ? convert_handle : nullptr};
}

}  // namespace

Argument convert_bytes(nb::handle object, DType type) {
  const Argument::Bytes bytes = bytes_of(object);
  Argument argument = Argument::of_bytes(bytes.data, bytes.size, type);
  if (!type.is_known()) argument.bytes.members = members_of(object, bytes.size);
  return argument;
}

constinit TypeCache<Converter> known_converters;

Converter resolve_converter(nb::handle object) {
  const Converter converter = resolve(object);
  known_converters.set(Py_TYPE(object.ptr()), converter);
  return converter;
}

void register_argument(nb::handle type, Converter converter) {
  registered().emplace_back(reinterpret_cast<PyTypeObject*>(type.ptr()), converter);
}

}  // namespace cupola::python
