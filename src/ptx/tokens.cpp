#include "ptx/tokens.hpp"

#include <algorithm>

#include "cupola/support/error.hpp"

namespace cupola::ptx {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word(char letter) {
  const auto code = static_cast<unsigned char>(letter);
  return static_cast<unsigned>((code | 32) - 'a') < 26 || is_digit(letter) || code == '_' || code == '$' || code > 127;
}

}  // namespace

std::size_t free_text_length(std::string_view text) {
  if (text[0] != '/' && text[0] != '"') return 0;
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text[0] == '"') return std::min(text.find_first_of("\"\n", 1), text.size() - 1) + 1;
  if (!text.starts_with("/*")) return 0;
  const std::size_t end = text.find("*/", 2);
  if (end == std::string_view::npos) throw ValueError("it is cut off inside a comment");
  return end + 2;
}

bool is_number(std::string_view token) { return !token.empty() && is_digit(token[0]); }

bool is_name(std::string_view token) {
  return !token.empty() && !is_digit(token[0]) && (is_word(token[0]) || token[0] == '%');
}

std::string_view Tokens::next() {
  const char* start = rest_.data();
  const char* const end = start + rest_.size();
  while (start < end) {
    const bool is_space = *start == ' ' || (*start >= '\t' && *start <= '\r');
    const std::size_t skipped = is_space ? 1 : free_text_length({start, end});
    if (skipped == 0) break;
    start += skipped;
  }
  const char* after = start;
  if (start < end && (is_word(*after++) || *start == '.' || *start == '%')) {
    while (after < end && is_word(*after)) ++after;
  }
  rest_ = {after, end};
  return {start, after};
}

}  // namespace cupola::ptx
