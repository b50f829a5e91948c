#include <algorithm>
#include <utility>

#include "compiler/image.hpp"
#include "compiler/source_text.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr auto kNone = std::string_view::npos;

/// The length of the comment or string that `text` starts with, or 0.
std::size_t free_text_length(std::string_view text) {
  if (text[0] != '/' && text[0] != '"') return 0;
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text[0] == '"') return std::min(text.find_first_of("\"\n", 1), text.size() - 1) + 1;
  if (!text.starts_with("/*")) return 0;
  const std::size_t end = text.find("*/", 2);
  if (end == kNone) throw ValueError("it is cut off inside a comment");
  return end + 2;
}

/// Yields words, directives with their dot, and single marks. It skips comments and strings.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  /// Empty at the end.
  std::string_view next() {
    while (!rest_.empty()) {
      const std::size_t skipped = is_space(rest_[0]) ? 1 : free_text_length(rest_);
      if (skipped == 0) break;
      rest_.remove_prefix(skipped);
    }
    if (rest_.empty()) return {};
    std::size_t length = 1;
    if (is_word(rest_[0]) || rest_[0] == '.' || rest_[0] == '%') {
      while (length < rest_.size() && is_word(rest_[length])) ++length;
    }
    const std::string_view token = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return token;
  }

 private:
  std::string_view rest_;
};

/// Reads from after "(" to ")". A struct is "b8[16]", and then ".align4" where that is less than its size.
std::vector<std::string> read_parameters(Tokens& tokens) {
  std::vector<std::string> parameters;
  std::string type;
  std::string suffix;
  std::string_view alignment;
  for (;;) {
    const std::string_view token = tokens.next();
    if (token.empty()) throw ValueError("it is cut off inside a kernel's parameters");
    if (token == "," || token == ")") {
      if (!type.empty()) parameters.push_back(type + suffix);
      if (token == ")") return parameters;
      type.clear();
      suffix.clear();
      alignment = {};
    } else if (token == ".ptr") {
      suffix = token;
    } else if (token == "[") {
      const std::string_view size = tokens.next();
      suffix = concat("[", size, "]", alignment.empty() || alignment == size ? "" : concat(".align", alignment));
    } else if (token == ".align") {
      alignment = tokens.next();
    } else if (type.empty() && token[0] == '.' && token != ".param") {
      type = token.substr(1);
    }
  }
}

/// Looks ahead from ".visible" for the name: the first word outside brackets that is no directive or number.
void note_definition(Tokens tokens, ImageFacts& facts) {
  std::string_view name;
  bool is_variable = true;
  int depth = 0;
  for (std::string_view token; !(token = tokens.next()).empty() && token != ".visible";) {
    if (token == ".func" || token == ".entry") is_variable = false;
    depth += (token == "(") - (token == ")");
    if (name.empty() && depth == 0 && is_word(token[0]) && !is_digit(token[0])) name = token;
    if (token != "{" && token != ";") continue;
    // A function may be declared ahead of its body.
    if (!name.empty() && (is_variable || token == "{")) facts.definitions.emplace(name);
    return;
  }
}

}  // namespace

void read_ptx(std::string_view text, ImageFacts& facts) {
  Tokens tokens(text);
  bool has_version = false;
  bool has_target = false;
  bool in_declaration = false;
  std::size_t depth = 0;
  std::string_view previous;
  for (std::string_view token = tokens.next(); !token.empty(); previous = std::exchange(token, tokens.next())) {
    if (token == "{") {
      ++depth;
    } else if (token == "}" && depth > 0) {
      in_declaration = --depth > 0;
    } else if (depth > 0) {
      continue;
    } else if (token == ";") {
      in_declaration = false;
    } else if (token == ".version") {
      has_version = true;
    } else if (token == ".target") {
      const std::string_view target = tokens.next();
      if (!has_target && target.starts_with("sm_")) facts.architectures.push_back(concat("compute", target.substr(2)));
      has_target = !target.empty();
    } else if (token == ".entry" && previous != ".extern") {
      in_declaration = true;
      auto& parameters = facts.kernels[std::string(tokens.next())];
      if (Tokens ahead = tokens; ahead.next() == "(") parameters = read_parameters(tokens = ahead);
    } else if (token == ".visible" || token == ".weak" || token == ".extern" || token == ".func") {
      if (token == ".visible" && !in_declaration) note_definition(tokens, facts);
      in_declaration = true;
    }
  }
  if (!has_version || !has_target) throw ValueError("it lacks the .version and .target lines that PTX starts with");
  if (depth > 0 || in_declaration) throw ValueError("it is cut off: its last declaration does not end");
}

std::string clean_ptx(std::string bytes, std::string_view name) {
  std::string text = clean_text(std::move(bytes), name);
  const auto is_foreign = [](char letter) { return static_cast<unsigned char>(letter) > 127; };
  if (std::ranges::none_of(text, is_foreign)) return text;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = free_text_length(std::string_view(text).substr(at));
    std::replace_if(&text[at], &text[at + length], is_foreign, '?');
    at += std::max<std::size_t>(length, 1);
  }
  return text;
}

}  // namespace cupola::compiler
