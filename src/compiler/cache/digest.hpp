#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cupola::compiler {

constexpr std::size_t kDigestSize = 32;

/// The 32 bytes of SHA-256.
std::string sha256(std::string_view bytes);

std::string to_hex(std::string_view bytes);
/// Stops at the first pair that is not hexadecimal.
std::string from_hex(std::string_view text);

}  // namespace cupola::compiler
