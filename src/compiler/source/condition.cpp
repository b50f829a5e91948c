#include "compiler/source/condition.hpp"

#include <array>
#include <cstdint>
#include <cstdlib>

#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

using Number = std::int64_t;

constexpr int kMostNesting = 200;
/// From the loosest to the tightest.
constexpr std::array<std::string_view, 10> kOperators{"||",    "&&",        "|",  "^",   "&",
                                                      "== !=", "< > <= >=", "<<", "+ -", "* / %"};

Number apply(std::string_view sign, Number left, Number right) {
  const auto a = static_cast<std::uint64_t>(left);
  const auto b = static_cast<std::uint64_t>(right);
  if (sign == "||" || sign == "&&") return sign == "||" ? left || right : left && right;
  if (sign == "==" || sign == "!=") return (left == right) == (sign == "==");
  if (sign == "<" || sign == ">=") return (left < right) == (sign == "<");
  if (sign == ">" || sign == "<=") return (left > right) == (sign == ">");
  if (sign == "/" || sign == "%") return right <= 0 ? 0 : sign == "/" ? left / right : left % right;
  if (sign == "<<") return static_cast<Number>(a << b % 64);
  if (sign == "+" || sign == "-" || sign == "*")
    return static_cast<Number>(sign == "+" ? a + b : sign == "-" ? a - b : a * b);
  return sign == "|" ? left | right : sign == "^" ? left ^ right : left & right;
}

class Evaluator {
 public:
  explicit Evaluator(std::span<const std::string> tokens) : rest_(tokens) {}

  Number binary(std::size_t level = 0) {
    if (level == kOperators.size()) return unary();
    Number value = binary(level + 1);
    while (!rest_.empty() && has_word(kOperators.at(level), rest_[0])) {
      const std::string sign = take();
      value = apply(sign, value, binary(level + 1));
    }
    return value;
  }

 private:
  std::string take() {
    if (rest_.empty()) return "";
    std::string token = rest_[0];
    rest_ = rest_.subspan(1);
    return token;
  }

  Number unary() {
    const std::string token = take();
    if (!has_word("( ! - ~", token)) return token == "true" ? 1 : std::strtoll(token.c_str(), nullptr, 0);
    if (++depth_ > kMostNesting) return 0;
    const Number value = token == "(" ? binary() : unary();
    --depth_;
    if (token == "(") take();
    return token == "(" ? value : token == "!" ? !value : token == "~" ? ~value : apply("-", 0, value);
  }

  std::span<const std::string> rest_;
  int depth_ = 0;
};

}  // namespace

bool evaluate_condition(std::span<const std::string> tokens) { return Evaluator(tokens).binary() != 0; }

}  // namespace cupola::compiler
