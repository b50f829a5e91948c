#pragma once

#include <filesystem>
#include <vector>

#include "cupola/compiler/program.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {

using PyObjectCode = nb::typed<nb::object, ObjectCode>;

/// The attribute of an ObjectCode for its symbol mapping as it was given: C++ does not keep what was str or bytes.
constexpr const char* kGivenMapping = "_symbol_mapping";

/// The UTF-8 of a str, or the contents of bytes or any other buffer. `what` names it in errors.
std::string to_bytes(nb::handle value, std::string_view what);
/// As `to_bytes`, for each item of an iterable that is not itself text.
std::vector<std::string> to_texts(nb::handle values, std::string_view what);
/// From a str, bytes or os.PathLike.
std::filesystem::path to_path(nb::handle value, std::string_view what);
/// Bytes that are not UTF-8 come back through `to_bytes` unchanged.
nb::str to_str(std::string_view text);
/// For logs: bytes that are not UTF-8 are shown as escapes.
nb::str to_readable(std::string_view text);
inline nb::bytes as_bytes(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }

/// From its name, in any case. Nothing for an unknown one.
std::optional<SourceType> to_source_type(nb::handle name);
CodeType to_code_type(nb::handle name);
/// Only NVVM IR, which may be bitcode, can be bytes.
std::string to_source(nb::handle code, SourceType type);

/// A member of one of the enums in cupola.core.typing.
nb::object typing_enum(const char* type, const char* value);

void bind_object_code(nb::module_& module);
void bind_program(nb::module_& module);
void bind_linker(nb::module_& module);
void bind_cache(nb::module_& module);

}  // namespace cupola::python
