#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cupola::compiler {

/// The most that one source file or header may hold.
constexpr std::size_t kSourceLimit = std::size_t{1} << 30;

/// Source as the compilers want it: decoded as its byte-order mark says, with LF line ends and no NUL at the end.
/// Throws ValueError, naming `name`, for a NUL inside it, since NVIDIA's compilers stop there in silence.
std::string clean_text(std::string bytes, std::string_view name);

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
inline bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }
/// Whether an identifier may hold it.
inline bool is_word(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return static_cast<unsigned>((code | 32) - 'a') < 26 || is_digit(letter) || code == '_' || code == '$' || code > 127;
}

}  // namespace cupola::compiler
