#include "compiler/compiler.hpp"

#include "binding/errors.hpp"
#include "cupola/compiler/errors.hpp"
#include "cupola/compiler/exit.hpp"
#include "interpreter/shutdown.hpp"

namespace cupola::python {
namespace {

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

}  // namespace

std::string to_source(const SourceCode& code, SourceType type) {
  if (type != SourceType::nvvm && !nb::isinstance<nb::str>(code)) {
    throw TypeError(concat("code must be str, not ", class_name(code), "; for a file, use Program.from_file"));
  }
  return from_python<Utf8>(code, "code");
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

using namespace cupola::python;

FilePath nb::detail::type_caster<FilePath>::read(handle source, const char* what) {
  if (!isinstance<str>(source) && !isinstance<bytes>(source) && !hasattr(source, "__fspath__")) {
    refuse_type(source, what, "a str or a Path");
  }
  PyObject* encoded = nullptr;
  if (!PyUnicode_FSConverter(source.ptr(), static_cast<void*>(&encoded))) throw python_error();
  return {steal<bytes>(encoded).c_str()};
}

Utf8 nb::detail::type_caster<Utf8>::read(handle source, const char* what) {
  const bool is_text = isinstance<str>(source);
  if (!is_text && !PyObject_CheckBuffer(source.ptr())) refuse_type(source, what, "str, bytes or bytearray");
  const auto encoded =
      borrow<bytes>(checked(is_text ? PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape")
                                    : PyBytes_FromObject(source.ptr())));
  return {{encoded.c_str(), encoded.size()}};
}

nb::object nb::detail::type_caster<Utf8>::write(const Utf8& text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it is given the size
  return checked(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

Names nb::detail::type_caster<Names>::read(handle source, const char* what) {
  Names names;
  if (source.is_none()) return names;
  names.given = isinstance<str>(source) || isinstance<bytes>(source) ? make_tuple(source) : nb::tuple(source);
  for (Utf8& name : cupola::python::from_python<std::vector<Utf8>>(names.given, what)) names.push_back(std::move(name));
  return names;
}
