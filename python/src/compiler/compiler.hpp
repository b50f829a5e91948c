#pragma once

// The casters of paths, texts and the compiler's enums.

#include <filesystem>

#include "binding/enums.hpp"
#include "compiler/options.hpp"
#include "cupola/compiler/program.hpp"

namespace cupola::python {

/// From a str, bytes or os.PathLike.
struct FilePath : std::filesystem::path {};
/// From a str's UTF-8, or any buffer. It is returned as a str, which gives the same bytes back even if they are not
/// UTF-8.
struct Utf8 : std::string {};
/// One name or several, each a str or bytes.
struct Names : std::vector<std::string> {
  nb::tuple given;
};

using PyObjectCode = nb::typed<nb::object, ObjectCode>;
/// The attribute of an ObjectCode for its symbol mapping as it was given: C++ does not keep what was str or bytes.
constexpr const char* kGivenMapping = "_symbol_mapping";

inline nb::bytes as_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// From its name, in any case. Throws `Failure` for an unknown one.
template <class Failure>
SourceType to_source_type(const nb::str& name) {
  const std::string text = str_of(name.attr("lower")());
  if (text == "c++") return SourceType::cuda;
  if (text == "ptx" || text == "nvvm") return text == "ptx" ? SourceType::ptx : SourceType::nvvm;
  throw Failure(concat("Unsupported code_type ", repr_of(name), ": it must be c++, ptx or nvvm"));
}

/// Only NVVM IR, which may be bitcode, can be bytes.
using SourceCode = Typed<"str | bytes | bytearray">;
std::string to_source(const SourceCode& code, SourceType type);

void bind_options(nb::module_& module);
void bind_object_code(nb::module_& module);
void bind_program(nb::module_& module);
void bind_linker(nb::module_& module);
void bind_cache(nb::module_& module);

}  // namespace cupola::python

template <>
struct nanobind::detail::type_caster<cupola::python::FilePath> : cupola::python::Caster<cupola::python::FilePath> {
  static constexpr auto Name = const_name("str | bytes | os.PathLike[str]");
  static constexpr const char* kWhat = "path";
  static cupola::python::FilePath read(handle source, const char* what);
};

template <>
struct nanobind::detail::type_caster<cupola::python::Utf8> : cupola::python::Caster<cupola::python::Utf8> {
  static constexpr auto Name = io_name("str | bytes", "str");
  static cupola::python::Utf8 read(handle source, const char* what);
  static object write(const cupola::python::Utf8& text);
};

template <>
struct nanobind::detail::type_caster<cupola::python::Names> : cupola::python::Caster<cupola::python::Names> {
  static constexpr auto Name = const_name("collections.abc.Iterable[str | bytes]");
  static cupola::python::Names read(handle source, const char* what);
};

template <>
struct nanobind::detail::type_caster<cupola::CodeType> : cupola::python::Caster<cupola::CodeType> {
  static constexpr auto Name = const_name("str");
  static cupola::CodeType read(handle source, const char* /*what*/) {
    return cupola::parse_code_type(cupola::python::str_of(str(source).attr("lower")()));
  }
  static object write(cupola::CodeType type) { return str(to_string(type)); }
};

CUPOLA_STR_ENUM("cupola.core.typing", "CompilerBackendType", cupola::Backend, nvrtc, nvvm, nvjitlink, driver);
CUPOLA_STR_ENUM("cupola.core.typing", "PCHStatusType", cupola::PchStatus, created, not_attempted, failed);
