#include "io/json.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::io {
namespace {

bool is_surrogate(unsigned code) { return code >= 0xD800 && code <= 0xDFFF; }

void append_utf8(std::string& text, unsigned code) {
  const int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  text += static_cast<char>(extra ? 0xFF80 >> extra | code >> 6 * extra : code);
  for (int i = extra - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

class Parser {
 public:
  Parser(std::string_view source, const std::string& origin, Json::Dialect dialect)
      : source_(source), origin_(origin), strict_(dialect == Json::Dialect::strict) {}

  Json document() {
    if (source_.starts_with("\xEF\xBB\xBF")) fail("it starts with a byte order mark; save it as UTF-8 without one");
    if (source_.starts_with("\xFF\xFE") || source_.starts_with("\xFE\xFF")) fail("it is in UTF-16; save it as UTF-8");
    Json root = value(0);
    if (strict_ && (skip_space(), at_ < source_.size())) fail("there is text after the end of the value");
    return root;
  }

 private:
  [[noreturn]] void fail(std::string_view problem) const {
    const std::string_view before = source_.substr(0, at_);
    throw ValueError(concat(origin_, " is not valid JSON: ", at_ < source_.size() ? problem : "it ends too soon",
                            " (line ", std::ranges::count(before, '\n') + 1, ", column ",
                            before.size() - before.rfind('\n'), ')'));
  }

  char peek() const { return at_ < source_.size() ? source_[at_] : '\0'; }
  bool take(std::string_view text) {
    if (!source_.substr(at_).starts_with(text)) return false;
    at_ += text.size();
    return true;
  }
  bool take_token(std::string_view token) { return skip_space(), take(token); }
  bool take_run(std::string_view letters) {
    const std::size_t start = at_;
    at_ = std::min(source_.find_first_not_of(letters, at_), source_.size());
    return at_ > start;
  }

  void skip_space() {
    for (take_run(" \t\r\n"); !strict_; take_run(" \t\r\n")) {
      if (take("//")) {
        at_ = std::min(source_.find_first_of("\r\n", at_), source_.size());
      } else if (take("/*")) {
        at_ = std::min(source_.find("*/", at_), source_.size());
        if (!take("*/")) fail("a comment is not closed");
      } else {
        return;
      }
    }
  }

  Json value(int depth) {
    skip_space();
    if (depth > Json::kMostDepth) fail(concat("it is nested more than ", Json::kMostDepth, " deep"));
    if (++values_ > Json::kMostValues) fail(concat("it has more than ", Json::kMostValues, " values"));
    if (take("{")) return container(Json::object, "}", depth);
    if (take("[")) return container(Json::array, "]", depth);
    if (take("\"")) return {.kind = Json::string, .text = rest_of_string()};
    const std::size_t start = at_;
    const Json::Kind kind = take("null") ? Json::null : take("true") || take("false") ? Json::boolean : number();
    return {.kind = kind, .text = std::string(source_.substr(start, at_ - start))};
  }

  Json::Kind number() {
    constexpr std::string_view digits = "0123456789";
    take("-");
    if (!take("0") && !take_run(digits)) fail("a value is expected");
    if (take(".") && !take_run(digits)) fail("a digit is expected");
    if (take("e") || take("E")) {
      if (!take("+")) take("-");
      if (!take_run(digits)) fail("a digit is expected");
    }
    return Json::number;
  }

  Json container(Json::Kind kind, std::string_view closer, int depth) {
    Json result{.kind = kind};
    if (take_token(closer)) return result;
    do {
      std::string key;
      if (kind == Json::object) {
        if (!take_token("\"")) fail("a name in double quotes is expected");
        key = rest_of_string();
        if (!take_token(":")) fail("a colon is expected");
      }
      result.items.emplace_back(value(depth + 1)).key = std::move(key);
    } while (take_token(","));
    if (!take(closer)) fail(concat("a comma or ", closer, " is expected"));
    return result;
  }

  std::string rest_of_string() {
    std::string text;
    while (!take("\"")) {
      const auto byte = static_cast<unsigned char>(peek());
      if (byte == 0 || (strict_ && byte < 0x20)) fail("a string holds a control character");
      if (take("\\")) {
        append_utf8(text, escape());
      } else if (strict_ && byte >= 0x80) {
        append_utf8(text, multibyte());
      } else {
        text += source_[at_++];
      }
    }
    return text;
  }

  unsigned multibyte() {
    const std::size_t start = at_;
    const auto lead = static_cast<unsigned char>(source_[at_++]);
    unsigned code = lead & (lead >= 0xF0 ? 0x0F : lead >= 0xE0 ? 0x1F : 0x3F);
    while ((peek() & 0xC0) == 0x80 && at_ - start < 4) code = code << 6 | (source_[at_++] & 0x3F);
    std::string canonical;
    append_utf8(canonical, code);
    if (code > 0x10FFFF || is_surrogate(code) || canonical != source_.substr(start, at_ - start)) {
      at_ = start;
      fail("a string is not in UTF-8");
    }
    return code;
  }

  unsigned escape() {
    if (const std::size_t which = std::string_view("\"\\/bfnrt").find(peek()); which != std::string_view::npos) {
      ++at_;
      return "\"\\/\b\f\n\r\t"[which];
    }
    const unsigned code = utf16_unit();
    if (!is_surrogate(code)) return code;
    const unsigned low = code < 0xDC00 && take("\\") ? utf16_unit() : 0;
    if (low < 0xDC00 || low > 0xDFFF) fail("a string holds half of a surrogate pair");
    return 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
  }

  unsigned utf16_unit() {
    const std::string_view digits = take("u") ? source_.substr(at_, 4) : "";
    unsigned code = 0;
    if (std::from_chars(digits.begin(), digits.end(), code, 16).ptr - digits.begin() != 4)
      fail("an escape is not valid");
    at_ += 4;
    return code;
  }

  std::string_view source_;
  const std::string& origin_;
  bool strict_;
  std::size_t at_ = 0;
  std::size_t values_ = 0;
};

}  // namespace

Json Json::parse(std::string_view source, const std::string& origin, Dialect dialect) {
  return Parser(source, origin, dialect).document();
}

const Json* Json::member(std::string_view name) const {
  if (kind != object) return nullptr;
  const auto found = std::find_if(items.rbegin(), items.rend(), [&](const Json& item) { return item.key == name; });
  return found == items.rend() ? nullptr : &*found;
}

const Json* Json::find(std::string_view path) const {
  const Json* value = this;
  for (const std::string_view name : split(path, '.')) value = value ? value->member(name) : nullptr;
  return value && value->kind != null ? value : nullptr;
}

std::optional<std::uint64_t> Json::to_unsigned() const { return kind == number ? parse_unsigned(text) : std::nullopt; }

std::string Json::describe() const {
  constexpr std::size_t kMostShown = 60;
  if (kind == array || kind == object) return kind == array ? "an array" : "an object";
  const std::string shown = text.size() > kMostShown ? text.substr(0, kMostShown) + "..." : text;
  return kind == string ? concat('"', shown, '"') : shown;
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace cupola::io
