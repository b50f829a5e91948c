#include "compiler/source/include_scanner.hpp"

#include <algorithm>
#include <map>

#include "compiler/source/lexer.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

bool is_header_name(std::string_view token) {
  return token.size() >= 2 && ((token[0] == '<' && token.back() == '>') || (token[0] == '"' && token.back() == '"'));
}

/// CCCL wraps the test in a macro.
bool is_include_test(std::string_view token) {
  return token == "__has_include" || token == "__has_include_next" || token == "_CCCL_HAS_INCLUDE";
}

bool is_changing(std::string_view token) {
  return token == "__TIME__" || token == "__DATE__" || token == "__TIMESTAMP__" || token == "__has_embed";
}

bool is_thrust_macro(std::string_view token) { return token.starts_with("__THRUST_") || token.starts_with("THRUST_"); }

/// A text with its continued lines joined, which knows where each of its bytes came from.
class JoinedText {
 public:
  struct Splice {
    /// Where the lines meet in the joined text.
    std::size_t at;
    /// From the backslash to the line end, in the original.
    Span original;
  };

  explicit JoinedText(std::string_view text) {
    std::size_t copied = 0;
    for (std::size_t at = 0; (at = text.find('\\', at)) != std::string_view::npos; ++at) {
      const std::size_t end = text.find_first_not_of(" \t\f\v", at + 1);
      if (end == std::string_view::npos || text[end] != '\n') continue;
      text_ += text.substr(copied, at - copied);
      copied = end + 1;
      splices_.push_back({text_.size(), {at, copied}});
    }
    text_ += text.substr(copied);
  }

  std::string_view text() const { return text_; }
  const std::vector<Splice>& splices() const { return splices_; }
  std::size_t offset_of(std::string_view token) const { return token.data() - text_.data(); }

  /// The original's bytes from the start of one token to the end of another.
  Span span(std::string_view first, std::string_view last) const {
    return {original(offset_of(first)), original(offset_of(last) + last.size() - 1) + 1};
  }

 private:
  std::size_t original(std::size_t offset) const {
    const auto after = std::ranges::upper_bound(splices_, offset, {}, &Splice::at);
    return after == splices_.begin() ? offset : after[-1].original.end + (offset - after[-1].at);
  }

  std::string text_;
  std::vector<Splice> splices_;
};

class IncludeScanner {
 public:
  explicit IncludeScanner(std::string_view text) : joined_(text), lexer_(joined_.text()) {}

  Includes run() && {
    bool at_line_start = true;
    for (std::string_view token; !(token = lexer_.next()).empty(); at_line_start = token[0] == '\n') {
      if (token[0] == '\n') {
        in_definition_ = in_condition_ = false;
      } else if (at_line_start && (token[0] == '#' || (token[0] == '%' && accept(":")))) {
        directive();
      } else if (token[0] == '_' && is_include_test(token)) {
        include_test(token);
      } else if (token[0] == '_' && is_changing(token)) {
        result_.in_doubt = true;
      } else if (in_condition_ && is_word(token[0])) {
        result_.tested.emplace(token);
        if (accept("(") && peek() == "<") wrapped_test();
      } else if (token == "using") {
        using_directive();
      } else if (token.back() == '"' && token[0] != '"') {
        raw_literals_.push_back({joined_.offset_of(token), joined_.offset_of(token) + token.size()});
      }
    }
    result_.in_doubt |= lexer_.in_doubt();
    find_stray_blanks();
    return std::move(result_);
  }

 private:
  using Use = Includes::Header::Use;

  std::string_view peek() const { return Lexer(lexer_).next(); }

  bool accept(std::string_view wanted) {
    if (peek() != wanted) return false;
    lexer_.next();
    return true;
  }

  void add(std::string_view token, Use use = Use::candidate, std::string_view keyword = {}) {
    if (!is_header_name(token)) {
      result_.in_doubt = true;
      return;
    }
    result_.headers.push_back({std::string(token.substr(1, token.size() - 2)), token[0] == '"', use,
                               keyword.ends_with("_next"), keyword.empty() ? Span{} : joined_.span(keyword, token)});
  }

  void directive() {
    const std::string_view keyword = peek();
    if (accept("include") || accept("include_next")) {
      include(keyword);
    } else if (accept("define")) {
      define();
    } else if (accept("embed") || accept("import")) {
      result_.in_doubt = true;
    } else if (keyword.starts_with("if") || keyword.starts_with("elif")) {
      in_condition_ = !lexer_.next().empty();
    }
  }

  void include(std::string_view keyword) {
    if (peek().empty() || peek() == "\n") return;
    std::string_view last = lexer_.next_header_name();
    if (is_header_name(last)) return add(last, Use::include, keyword);
    if (is_thrust_macro(last)) return thrust_include(last);
    const char* const start = last.data();
    while (!peek().empty() && peek() != "\n") last = lexer_.next();
    result_.headers.push_back({std::string(start, last.data() + last.size()), false, Use::computed,
                               keyword.ends_with("_next"), joined_.span(keyword, last)});
  }

  void define() {
    in_definition_ = true;
    Lexer ahead = lexer_;
    const std::string_view name = ahead.next();
    result_.defined.emplace(name);
    if (is_thrust_macro(name)) thrust_macros_.emplace(name, ahead.next_header_name());
    if (!is_include_test(name)) return;
    // Its uses are followed by name, so what it stands for does not matter.
    for (std::string_view token = name; !token.empty() && token != "\n"; token = ahead.next()) lexer_ = ahead;
  }

  void include_test(std::string_view keyword) {
    if (!accept("(")) {
      // Outside a definition this only asks whether the test exists. Inside one it may give it another name.
      result_.in_doubt |= in_definition_;
      return;
    }
    if (peek() == "\n") return;
    const std::string_view token = lexer_.next_header_name();
    // A quoted name is looked for beside whichever file uses the macro.
    if (in_definition_ && token.starts_with('"')) {
      result_.in_doubt = true;
    } else {
      add(token, Use::test, keyword);
    }
  }

  void wrapped_test() {
    const std::string_view token = lexer_.next_header_name();
    if (!is_header_name(token)) return;
    result_.headers.push_back(
        {std::string(token.substr(1, token.size() - 2)), false, Use::wrapped, false, joined_.span(token, token)});
  }

  void using_directive() {
    if (!accept("namespace")) return using_declaration();
    while (accept(":")) continue;
    const std::string_view name = peek();
    if (accept("std") && peek() != ":") result_.std_directives.push_back(joined_.span(name, name));
  }

  void using_declaration() {
    do {
      const std::string_view first = peek();
      while (accept(":")) continue;
      const std::string_view scope = peek();
      if (!accept("std") || !accept(":") || !accept(":")) return;
      const std::string_view name = peek();
      if (name.empty() || !is_word(name[0])) return;
      lexer_.next();
      result_.std_usings.emplace_back(name, joined_.span(first, scope));
    } while (accept(","));
  }

  void find_stray_blanks() {
    for (const auto& [at, original] : joined_.splices()) {
      const auto literal = std::ranges::upper_bound(raw_literals_, at, {}, &Span::end);
      if (original.end - original.start == 2 || (literal != raw_literals_.end() && literal->start < at)) continue;
      result_.stray_blanks.push_back({original.start + 1, original.end - 1});
    }
  }

  /// Thrust, which CUB uses, picks a header from one of its four back ends by macro. All four are taken.
  void thrust_include(std::string_view macro) {
    const auto add_all = [&](std::string_view file) {
      for (const char* system : {"cpp", "cuda", "omp", "tbb"}) add(concat("<thrust/system/", system, file, ">"));
    };
    if (macro.ends_with("_HEADER_INCLUDE") && accept("(")) {
      const std::string_view stem = lexer_.next();
      result_.in_doubt |= !accept(".") || !accept("h") || !accept(")");
      add_all(concat(macro.find("_DETAIL_") == std::string_view::npos ? "/" : "/detail/", stem, ".h"));
      return;
    }
    const auto [first, last] = thrust_macros_.equal_range(macro);
    result_.in_doubt |= first == last;
    for (auto definition = first; definition != last; ++definition) {
      const std::string_view name = definition->second;
      constexpr std::string_view kRoot = "_SYSTEM_ROOT";
      if (const std::size_t root = name.find(kRoot); root != std::string_view::npos && is_header_name(name)) {
        add_all(name.substr(0, name.size() - 1).substr(root + kRoot.size()));
      } else {
        add(name);
      }
    }
  }

  JoinedText joined_;
  Lexer lexer_;
  Includes result_;
  bool in_definition_ = false;
  bool in_condition_ = false;
  std::vector<Span> raw_literals_;
  std::multimap<std::string_view, std::string_view> thrust_macros_;
};

}  // namespace

Includes scan_includes(std::string_view text) {
  Includes result = IncludeScanner(text).run();
  // Before C++17 these trigraphs spell # and a backslash.
  result.in_doubt |= text.find("?\?=") != std::string_view::npos || text.find("?\?/") != std::string_view::npos;
  return result;
}

}  // namespace cupola::compiler
