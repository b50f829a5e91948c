#pragma once

#include <string>
#include <string_view>

namespace cupola::compiler {

/// Splits C++ into preprocessing tokens, without preprocessing it. Comments are skipped; a line end is a token.
class Lexer {
 public:
  /// `text` must have been through `join_lines`.
  explicit Lexer(std::string_view text) : rest_(text) {}

  /// An identifier, number, literal or single mark. Empty at the end.
  std::string_view next();
  /// As `next`, but takes "name" or <name> as one token, in the way that #include does.
  std::string_view next_header_name();

  /// Whether it met text that a compiler might split in another way.
  bool in_doubt() const noexcept { return in_doubt_; }

 private:
  void skip_blanks();
  std::size_t literal_end(std::size_t quote);
  std::size_t raw_literal_end(std::size_t quote);
  std::string_view take(std::size_t length);

  std::string_view rest_;
  bool in_doubt_ = false;
};

/// `text` with each line that ends in a backslash joined to the next.
std::string join_lines(std::string_view text);

}  // namespace cupola::compiler
