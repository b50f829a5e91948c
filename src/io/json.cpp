#include "io/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "support/strings.hpp"

namespace cupola::io {
namespace {

constexpr std::size_t kMostShown = 60;

[[noreturn]] void refuse(const std::string& origin, std::string_view source, std::size_t at, std::string_view problem) {
  const std::string_view before = source.substr(0, at);
  throw ValueError(concat(origin, " is not valid JSON: ", problem, " (line ", std::ranges::count(before, '\n') + 1,
                          ", column ", before.size() - before.rfind('\n'), ')'));
}

/// The parser's message, without its own code and place, or the token, which may be of any length.
std::string_view cause_in(std::string_view message) {
  message = message.substr(0, std::min(message.find("; last read"), message.find(" parsing '")));
  const std::size_t dash = message.find(" - ");
  return message.substr((dash == std::string_view::npos ? message.find("] ") + 2 : dash + 3));
}

/// Takes the parser's events and keeps the limits. Unlike the library's own tree, a Json shows a name that is repeated.
class Reader final : public nlohmann::json::json_sax_t {
 public:
  /// Without a root, it only checks.
  Reader(std::string_view source, const std::string& origin, Json* root)
      : source_(source), origin_(origin), root_(root) {}

  void read(Json::Dialect dialect) {
    const bool strict = dialect == Json::Dialect::strict;
    nlohmann::json::sax_parse(source_.begin(), source_.end(), this, nlohmann::json::input_format_t::json, strict,
                              /*ignore_comments=*/!strict);
  }

  bool null() override { return add(Json::null, "null"); }
  bool boolean(bool value) override { return add(Json::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) override { return add(Json::number, std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) override { return add(Json::number, std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) override { return add(Json::number, text); }
  bool string(std::string& text) override { return add(Json::string, text); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return add(Json::object); }
  bool start_array(std::size_t /*size*/) override { return add(Json::array); }
  bool end_object() override { return end_array(); }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    key_ = name;
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::size_t at = position - 1;
    if (at >= source_.size()) refuse(origin_, source_, at, "it ends too soon");
    const std::string_view cause = cause_in(error.what());
    if (cause != "invalid literal") refuse(origin_, source_, at, cause);
    const std::string_view shown = source_.substr(at, kMostShown);
    refuse(origin_, source_, at, concat("unexpected text: ", shown.substr(0, shown.find_first_of(",]}\r\n", 1))));
  }

 private:
  bool add(Json::Kind kind, std::string_view text = {}) {
    if (open_.size() > Json::kMostDepth) {
      throw ValueError(concat(origin_, " is nested more than ", Json::kMostDepth, " deep, which is Cupola's limit"));
    }
    if (++values_ > Json::kMostValues) {
      throw ValueError(concat(origin_, " has more than ", Json::kMostValues, " values, which is Cupola's limit"));
    }
    Json* value = !root_ || open_.empty() ? root_ : &open_.back()->items.emplace_back();
    if (value) *value = {.kind = kind, .key = std::exchange(key_, {}), .text = std::string(text)};
    if (kind == Json::object || kind == Json::array) open_.push_back(value);
    return true;
  }

  std::string_view source_;
  const std::string& origin_;
  Json* root_;
  /// The arrays and objects that have yet to end.
  std::vector<Json*> open_;
  std::string key_;
  std::size_t values_ = 0;
};

}  // namespace

Json Json::parse(std::string_view source, const std::string& origin, Dialect dialect) {
  // The parser would skip the mark, which cuFile and the safetensors format refuse.
  if (source.starts_with("\xEF\xBB\xBF")) {
    refuse(origin, source, 0, "it starts with a byte order mark; save it as UTF-8 without one");
  }
  // The parser would take a NUL for the end.
  if (const std::size_t nul = source.find('\0'); nul != std::string_view::npos) {
    refuse(origin, source, nul, "it must be in UTF-8, not UTF-16, and it holds a NUL");
  }
  // A text that is long enough to have too many values is counted before any of them takes memory.
  if (source.size() > 2 * kMostValues) Reader(source, origin, nullptr).read(dialect);
  Json root;
  Reader(source, origin, &root).read(dialect);
  return root;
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
  if (kind == array || kind == object) return kind == array ? "an array" : "an object";
  const std::string shown = text.size() > kMostShown ? text.substr(0, kMostShown) + "..." : text;
  return kind == string ? concat('"', shown, '"') : shown;
}

}  // namespace cupola::io
