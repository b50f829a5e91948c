#pragma once

#include <string>

#include "ptx/syntax.hpp"
#include "ptx/tokens.hpp"

namespace cupola::ptx::syntax {

/// The lower half of the parser: tokens with their lines, constant expressions and operands.
class OperandParser {
 public:
  explicit OperandParser(Excerpt excerpt);

 protected:
  /// Counts one level of nesting while it lives.
  class Nested {
   public:
    explicit Nested(OperandParser& parser);
    ~Nested() { --parser_.depth_; }

   private:
    OperandParser& parser_;
  };

  [[noreturn]] void fail(const std::string& problem) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;

  std::string_view ahead() const { return ahead_; }
  std::uint32_t line() const { return line_; }
  std::string_view take();
  bool take_if(std::string_view token);
  void expect(std::string_view token);
  std::string_view name();
  /// A name with the modifiers that touch it.
  std::string_view dotted_name();
  /// The string between the last token and the next, which `Tokens` skips.
  std::string_view skipped_string() const;

  /// Takes all before the next of `marks` that stands outside brackets.
  Excerpt skip_to(std::string_view marks);
  /// Takes an opening bracket, and all up to the one that closes it.
  Excerpt skip_group();

  std::uint64_t integer();
  std::uint32_t small_integer();
  std::uint64_t expression(int least_precedence = 0);
  Operand operand();
  /// Up to and with `close`.
  std::vector<Operand> operands(std::string_view close);
  Operand initial_value();

 private:
  std::uint64_t unary_expression();
  std::optional<Operand> floating_literal();
  Operand named_operand();

  std::string_view text_;
  Tokens tokens_;
  std::string_view last_;
  std::string_view ahead_;
  std::uint32_t line_ = 1;
  unsigned depth_ = 0;
};

}  // namespace cupola::ptx::syntax
