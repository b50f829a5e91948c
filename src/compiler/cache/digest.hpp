#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace cupola::compiler {

constexpr std::size_t kDigestSize = 32;

/// The 32 bytes of SHA-256.
std::string sha256(std::string_view bytes);

/// The fields, after their SHA-256.
std::string with_checksum(std::string_view fields);
/// The fields of a result of `with_checksum`, unless it is damaged or cut off.
std::optional<std::string_view> verified_fields(std::string_view bytes);

std::string to_hex(std::string_view bytes);
/// Stops at the first pair that is not hexadecimal.
std::string from_hex(std::string_view text);

}  // namespace cupola::compiler
