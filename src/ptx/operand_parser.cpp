#include "ptx/operand_parser.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage): each pointer is one end of a range
namespace cupola::ptx::syntax {
namespace {

const char* end_of(std::string_view text) { return text.data() + text.size(); }

std::optional<std::uint64_t> digits(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

bool has_prefix(std::string_view token, char letter) {
  return token.size() > 2 && token[0] == '0' && (token[1] | 32) == letter;
}

int precedence(std::string_view mark) {
  if (mark.size() != 1) return -1;
  switch (mark[0]) {
    case '|': return 0;
    case '^': return 1;
    case '&': return 2;
    case '<':
    case '>': return 3;
    case '+':
    case '-': return 4;
    case '*':
    case '/': return 5;
    default: return -1;
  }
}

}  // namespace

OperandParser::Nested::Nested(OperandParser& parser) : parser_(parser) {
  if (parser.depth_ == kMaxDepth) parser.fail(concat("it nests more than ", kMaxDepth, " deep"));
  ++parser.depth_;
}

OperandParser::OperandParser(Excerpt excerpt)
    : text_(excerpt.text), tokens_(text_), ahead_(text_.substr(0, 0)), line_(excerpt.line) {
  if (text_.size() > kMaxText) fail(concat("it is longer than ", format_bytes(kMaxText)));
  take();
}

void OperandParser::fail(const std::string& problem) const { throw ValueError(concat("line ", line_, ": ", problem)); }

void OperandParser::fail_expecting(std::string_view what) const {
  if (ahead_.empty()) fail(concat("it is cut off where ", what, " should be"));
  fail(concat("expected ", what, ", not \"", ahead_.substr(0, 80), '"'));
}

std::string_view OperandParser::take() {
  last_ = ahead_;
  try {
    ahead_ = tokens_.next();
  } catch (const ValueError& error) {
    fail(error.what());
  }
  line_ += static_cast<std::uint32_t>(std::count(end_of(last_), ahead_.data(), '\n'));
  return last_;
}

bool OperandParser::take_if(std::string_view token) {
  if (ahead_ != token) return false;
  take();
  return true;
}

void OperandParser::expect(std::string_view token) {
  if (!take_if(token)) fail_expecting(concat('"', token, '"'));
}

std::string_view OperandParser::name() {
  if (!is_name(ahead_)) fail_expecting("a name");
  return take();
}

std::string_view OperandParser::dotted_name() {
  const std::string_view first = name();
  while (!ahead_.empty() && ahead_.data() == end_of(last_)) {
    if (std::string_view(ahead_.data(), end_of(text_)).starts_with("::")) {
      take();
      take();
    } else if (ahead_[0] != '.') {
      break;
    }
    take();
  }
  return {first.data(), end_of(last_)};
}

std::string_view OperandParser::skipped_string() const {
  const std::string_view gap(end_of(last_), ahead_.data());
  const std::size_t open = gap.find('"');
  const std::size_t close = open == std::string_view::npos ? open : gap.find('"', open + 1);
  if (close == std::string_view::npos) fail("expected a string");
  return gap.substr(open + 1, close - open - 1);
}

Excerpt OperandParser::skip_group() {
  if (ahead_ != "{" && ahead_ != "(") fail_expecting("a bracket");
  const Excerpt start{ahead_, line_};
  const char open = ahead_[0];
  const char close = open == '{' ? '}' : ')';
  std::size_t depth = 0;
  do {
    if (ahead_.empty()) fail_expecting(concat('"', close, '"'));
    const char mark = take()[0];
    if (mark == open) ++depth;
    if (mark == close) --depth;
  } while (depth > 0);
  return {{start.text.data(), end_of(last_)}, start.line};
}

Excerpt OperandParser::skip_to(std::string_view marks) {
  const Excerpt start{ahead_, line_};
  while (ahead_.size() != 1 || marks.find(ahead_[0]) == std::string_view::npos) {
    if (ahead_.empty()) fail_expecting(concat('"', marks.back(), '"'));
    ahead_ == "{" || ahead_ == "(" ? void(skip_group()) : void(take());
  }
  return {{start.text.data(), ahead_.data()}, start.line};
}

std::uint64_t OperandParser::integer() {
  std::string_view token = ahead_;
  if (token.ends_with('U')) token.remove_suffix(1);
  std::optional<std::uint64_t> value;
  if (has_prefix(token, 'x') || has_prefix(token, 'b')) {
    value = digits(token.substr(2), has_prefix(token, 'x') ? 16 : 2);
  } else {
    value = digits(token, token.starts_with('0') ? 8 : 10);
  }
  if (!value) fail_expecting("an integer of at most 64 bits");
  take();
  return *value;
}

std::uint32_t OperandParser::small_integer() {
  const std::uint64_t value = integer();
  if (value > UINT32_MAX) fail(concat(value, " does not fit 32 bits"));
  return static_cast<std::uint32_t>(value);
}

std::uint64_t OperandParser::unary_expression() {
  const Nested nested(*this);
  if (take_if("-")) return 0 - unary_expression();
  if (take_if("+")) return unary_expression();
  if (take_if("~")) return ~unary_expression();
  if (take_if("WARP_SZ")) return 32;
  if (!take_if("(")) return integer();
  const std::uint64_t value = expression();
  expect(")");
  return value;
}

std::uint64_t OperandParser::expression(int least_precedence) {
  std::uint64_t left = unary_expression();
  while (precedence(ahead_) >= least_precedence) {
    const std::string_view mark = take();
    if (mark == "<" || mark == ">") expect(mark);
    const std::uint64_t right = expression(precedence(mark) + 1);
    // The result of these would depend on which literals are unsigned.
    if ((mark == "/" || mark == ">") && (left | right) >> 63) fail("a negative constant is divided or shifted right");
    if (mark == "/" && right == 0) fail("a constant is divided by zero");
    switch (mark[0]) {
      case '|': left |= right; break;
      case '^': left ^= right; break;
      case '&': left &= right; break;
      case '<': left = right < 64 ? left << right : 0; break;
      case '>': left = right < 64 ? left >> right : 0; break;
      case '+': left += right; break;
      case '-': left -= right; break;
      case '*': left *= right; break;
      default: left /= right;
    }
  }
  return left;
}

std::optional<Operand> OperandParser::floating_literal() {
  const bool is_negative = ahead_ == "-";
  const std::string_view token = is_negative ? tokens_.peek() : ahead_;
  if (!is_number(token)) return std::nullopt;
  Operand result{.kind = has_prefix(token, 'f') ? Operand::Kind::f32 : Operand::Kind::f64};
  const bool is_single = result.kind == Operand::Kind::f32;
  const char* end = end_of(token);
  if (is_single || has_prefix(token, 'd')) {
    const auto bits = digits(token.substr(2), 16);
    if (!bits || token.size() != (is_single ? 10 : 18)) fail_expecting("a floating-point number");
    result.value = *bits;
  } else {
    const char* after = std::find_if(token.data(), end, [](char letter) { return letter < '0' || letter > '9'; });
    if (after == end_of(text_) || (*after != '.' && (*after | 32) != 'e')) return std::nullopt;
    double value = 0;
    const auto parsed = std::from_chars(token.data(), end_of(text_), value);
    if (parsed.ec != std::errc{}) fail_expecting("a floating-point number");
    result.value = std::bit_cast<std::uint64_t>(value);
    end = parsed.ptr;
  }
  while (ahead_.data() < end) take();
  if (end_of(last_) != end) fail("a number has letters after it");
  if (is_negative) result.value ^= std::uint64_t{1} << (is_single ? 31 : 63);
  return result;
}

Operand OperandParser::named_operand() {
  Operand result{.kind = Operand::Kind::name, .is_negated = take_if("!")};
  result.name = dotted_name();
  if (ahead_ == "+" || ahead_ == "-") result.value = expression();
  return result;
}

Operand OperandParser::operand() {
  const Nested nested(*this);
  if (take_if("[")) return {.kind = Operand::Kind::address, .items = operands("]")};
  if (ahead_ == "(" && (is_name(tokens_.peek()) || tokens_.peek() == ")")) {
    take();
    return {.kind = Operand::Kind::list, .items = operands(")")};
  }
  Operand first;
  if (take_if("{")) {
    first = {.kind = Operand::Kind::vector, .items = operands("}")};
  } else if (ahead_ == "!" || (is_name(ahead_) && ahead_ != "WARP_SZ")) {
    first = named_operand();
  } else if (auto literal = floating_literal()) {
    return *literal;
  } else {
    return {.value = expression()};
  }
  if (!take_if("|")) return first;
  return {.kind = Operand::Kind::pair, .items = {std::move(first), named_operand()}};
}

std::vector<Operand> OperandParser::operands(std::string_view close) {
  std::vector<Operand> items;
  if (take_if(close)) return items;
  do {
    if (items.size() == kMaxOperands) fail(concat("it has more than ", kMaxOperands, " operands"));
    items.push_back(operand());
  } while (take_if(","));
  expect(close);
  return items;
}

Operand OperandParser::initial_value() {
  const Nested nested(*this);
  if (ahead_ == "generic" && tokens_.peek() == "(") {
    take();
    take();
    Operand result = named_operand();
    expect(")");
    result.is_generic = true;
    if (ahead_ == "+" || ahead_ == "-") result.value += expression();
    return result;
  }
  if (is_number(ahead_) && tokens_.peek() == "(") {
    const std::uint64_t mask = integer();
    const int shift = std::countr_zero(mask);
    if (shift % 8 != 0 || shift == 64 || mask >> shift != 0xFF) fail("a mask must select one byte");
    take();
    Operand result = initial_value();
    expect(")");
    result.byte = static_cast<std::uint8_t>(shift / 8);
    return result;
  }
  return operand();
}

}  // namespace cupola::ptx::syntax
// NOLINTEND(bugprone-suspicious-stringview-data-usage)
