#include "compiler/source/lexer.hpp"

#include "compiler/source/source_text.hpp"

namespace cupola::compiler {
namespace {

constexpr std::size_t kDelimiterLimit = 16;

bool is_raw_prefix(std::string_view word) {
  return word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
}

}  // namespace

std::string_view Lexer::take(std::size_t length) {
  const std::string_view token = rest_.substr(0, length);
  rest_.remove_prefix(token.size());
  return token;
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    if (rest_[0] != '\n' && is_space(rest_[0])) {
      rest_.remove_prefix(1);
    } else if (rest_[0] == '/' && rest_.starts_with("//")) {
      take(rest_.find('\n'));
    } else if (rest_[0] == '/' && rest_.starts_with("/*")) {
      const std::size_t end = rest_.find("*/", 2);
      take(end == std::string_view::npos ? std::string_view::npos : end + 2);
    } else {
      return;
    }
  }
}

std::size_t Lexer::literal_end(std::size_t quote) {
  std::size_t at = quote + 1;
  for (; at < rest_.size() && rest_[at] != '\n'; ++at) {
    if (rest_[at] == rest_[quote]) return at + 1;
    if (rest_[at] == '\\') ++at;
  }
  // A lone quote, as in `#error don't`, may or may not hide the start of a comment.
  if (rest_.substr(0, at).find("/*") != std::string_view::npos) in_doubt_ = true;
  return at;
}

std::size_t Lexer::raw_literal_end(std::size_t quote) {
  const std::size_t length = rest_.substr(quote + 1, kDelimiterLimit + 1).find('(');
  if (length == std::string_view::npos) return literal_end(quote);
  const std::string closing = ")" + std::string(rest_.substr(quote + 1, length)) + '"';
  const std::size_t end = rest_.find(closing, quote);
  if (end != std::string_view::npos) return end + closing.size();
  in_doubt_ = true;
  return std::string_view::npos;
}

std::string_view Lexer::next() {
  skip_blanks();
  if (rest_.empty()) return {};
  const char first = rest_[0];
  if (first == '"' || first == '\'') return take(literal_end(0));
  if (!is_word(first)) return take(1);
  // In a number, as in 1'000, an apostrophe starts no literal.
  const auto is_separator = [&](std::size_t at) {
    return is_digit(first) && rest_[at] == '\'' && at + 1 < rest_.size() && is_word(rest_[at + 1]);
  };
  std::size_t end = 1;
  while (end < rest_.size() && (is_word(rest_[end]) || is_separator(end))) ++end;
  if (end < rest_.size() && rest_[end] == '"' && is_raw_prefix(rest_.substr(0, end))) end = raw_literal_end(end);
  return take(end);
}

std::string_view Lexer::next_header_name() {
  skip_blanks();
  if (rest_.starts_with('<') || rest_.starts_with('"')) {
    const std::size_t end = rest_.find_first_of(rest_[0] == '<' ? ">\n" : "\"\n", 1);
    if (end != std::string_view::npos && rest_[end] != '\n') return take(end + 1);
  }
  return next();
}

std::string join_lines(std::string_view text) {
  std::string joined;
  joined.reserve(text.size());
  for (std::size_t at = 0; (at = text.find('\\')) != std::string_view::npos;) {
    const std::string_view after = text.substr(at + 1);
    const std::size_t line_end = after.starts_with('\n') ? 1 : after.starts_with("\r\n") ? 2 : 0;
    joined += text.substr(0, line_end ? at : at + 1);
    text = after.substr(line_end);
  }
  return joined += text;
}

}  // namespace cupola::compiler
