#pragma once

#include <filesystem>
#include <vector>

#include "core/binding.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::python {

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

/// A member of one of the enums in cupola.core.typing.
nb::object typing_enum(const char* type, const char* value);

void bind_object_code(nb::module_& module);
void bind_program(nb::module_& module);

}  // namespace cupola::python
