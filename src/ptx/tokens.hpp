#pragma once

#include <cstddef>
#include <string_view>

namespace cupola::ptx {

/// Yields words, directives with their dot, and single marks. It skips comments and strings.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  /// Empty at the end. Throws ValueError for a comment that does not end.
  std::string_view next();
  /// What `next` would give.
  std::string_view peek() const { return Tokens(*this).next(); }

 private:
  std::string_view rest_;
};

/// The length of the comment or string that `text` starts with, or 0.
std::size_t free_text_length(std::string_view text);

/// Whether a token is a number.
bool is_number(std::string_view token);
/// Whether a token names something: a register, variable, function, label or opcode.
bool is_name(std::string_view token);

}  // namespace cupola::ptx
