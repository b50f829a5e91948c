#include "compiler/compiler.hpp"

#include "binding/errors.hpp"
#include "compiler/options.hpp"
#include "cupola/compiler/errors.hpp"
#include "cupola/compiler/exit.hpp"
#include "interpreter/shutdown.hpp"

namespace cupola::python {
namespace {

nb::str decode(std::string_view text, const char* errors) {
  PyObject* result = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), errors);
  if (!result) throw nb::python_error();
  return nb::steal<nb::str>(result);
}

/// As the low-level bindings raise them, but with the full text.
nb::object library_exception(const CudaError& error) {
  static constinit Lazy nvjitlink("cupola.bindings.nvjitlink", "nvJitLinkError");
  static constinit Lazy nvvm("cupola.bindings.nvvm", "nvvmError");
  static constinit Lazy nvfatbin("cupola.bindings.nvfatbin", "nvFatbinError");
  const Lazy& type = error.library() == Library::nvjitlink ? nvjitlink
                     : error.library() == Library::nvvm    ? nvvm
                                                           : nvfatbin;
  nb::object exception = type.get()(error.code());
  exception.attr("args") = nb::make_tuple(to_readable(error.what()));
  exception.attr("call") = error.call();
  return exception;
}

void translate(const std::exception_ptr& error, void* /*unused*/) {
  static constinit Lazy nvrtc_error("cupola._core", "NVRTCError");
  try {
    std::rethrow_exception(error);
  } catch (const CudaError& e) {
    const auto* failed = dynamic_cast<const CompileError*>(&e);
    const Library library = e.library();
    const bool has_own_class =
        library == Library::nvjitlink || library == Library::nvvm || library == Library::nvfatbin;
    if (!failed && !has_own_class) throw;
    const nb::object exception =
        has_own_class ? library_exception(e)
                      : make_exception(library == Library::nvrtc ? nvrtc_error.get() : cuda_error_type(), e);
    exception.attr("log") = to_readable(failed ? std::string_view(failed->log()) : "");
    set_exception(exception);
  }
}

std::string lower_name(nb::handle name) { return to_bytes(nb::str(name).attr("lower")(), "a name"); }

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

std::optional<SourceType> to_source_type(nb::handle name) {
  const std::string text = lower_name(name);
  if (text == "c++") return SourceType::cuda;
  if (text == "ptx") return SourceType::ptx;
  return text == "nvvm" ? std::optional(SourceType::nvvm) : std::nullopt;
}

CodeType to_code_type(nb::handle name) { return parse_code_type(lower_name(name)); }

std::string to_source(nb::handle code, SourceType type) {
  if (type != SourceType::nvvm && !nb::isinstance<nb::str>(code)) {
    throw TypeError(concat("code must be str, not ", class_name(code), "; for a file, use Program.from_file"));
  }
  return to_bytes(code, "code");
}

nb::object typing_enum(const char* type, const char* value) {
  return nb::module_::import_("cupola.core.typing").attr(type)(value);
}

void bind_compiler(nb::module_& module) {
  nb::register_exception_translator(translate);
  // For daemon threads. It runs after the interpreter has gone, so nothing can be waiting for one of them.
  Py_AtExit([] {
    if (!ends_by_interrupt()) stop_compilers();
  });
  bind_options(module);
  bind_object_code(module);
  bind_program(module);
  bind_linker(module);
  bind_cache(module);
}

}  // namespace cupola::python
