#include "core/compiler/compiler.hpp"

#include "core/compiler/options.hpp"
#include "core/errors.hpp"
#include "cupola/compiler/errors.hpp"

namespace cupola::python {
namespace {

nb::str decode(std::string_view text, const char* errors) {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), errors);
  if (!result) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

void translate(const std::exception_ptr& error, void* /*unused*/) {
  static constinit Lazy nvrtc_error("cupola._core", "NVRTCError");
  try {
    std::rethrow_exception(error);
  } catch (const CompileError& e) {
    const nb::object exception =
        make_exception(e.library() == Library::nvrtc ? nvrtc_error.get() : cuda_error_type(), e);
    exception.attr("log") = to_readable(e.log());
    set_exception(exception);
  }
}

}  // namespace

std::string to_bytes(nb::handle value, std::string_view what) {
  const bool is_text = nb::isinstance<nb::str>(value);
  if (!is_text && !PyObject_CheckBuffer(value.ptr())) {
    throw TypeError(concat(what, " must be str, bytes or bytearray, not ", class_name(value)));
  }
  PyObject* result =
      is_text ? PyUnicode_AsEncodedString(value.ptr(), "utf-8", "surrogateescape") : PyBytes_FromObject(value.ptr());
  if (!result) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(result);
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> to_texts(nb::handle values, std::string_view what) {
  if (values.is_none()) return {};
  if (nb::isinstance<nb::str>(values) || nb::isinstance<nb::bytes>(values)) return {to_bytes(values, what)};
  std::vector<std::string> texts;
  for (const nb::handle value : values) texts.push_back(to_bytes(value, concat("each of ", what)));
  return texts;
}

std::filesystem::path to_path(nb::handle value, std::string_view what) {
  PyObject* result = nullptr;
  if (!PyUnicode_FSConverter(value.ptr(), static_cast<void*>(&result))) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError)) throw nb::python_error();
    PyErr_Clear();
    throw TypeError(concat(what, " must be a str or a Path, not ", class_name(value)));
  }
  return nb::steal<nb::bytes>(result).c_str();
}

nb::str to_str(std::string_view text) { return decode(text, "surrogateescape"); }
nb::str to_readable(std::string_view text) { return decode(text, "backslashreplace"); }

nb::object typing_enum(const char* type, const char* value) {
  return nb::module_::import_("cupola.core.typing").attr(type)(value);
}

void bind_compiler(nb::module_& module) {
  nb::register_exception_translator(translate);
  bind_options(module);
  bind_object_code(module);
  bind_program(module);
}

}  // namespace cupola::python
