#include "compiler/include_scanner.hpp"

#include <map>

#include "compiler/lexer.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr auto kNone = std::string_view::npos;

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

class Scanner {
 public:
  explicit Scanner(std::string_view text) : lexer_(text) {}

  Includes run() && {
    for (std::string_view token; !(token = lexer_.next()).empty();) {
      if (token[0] == '\n') {
        in_definition_ = false;
      } else if ((token[0] == '#' || (token[0] == '%' && accept(":"))) && !in_definition_) {
        directive();
      } else if (token[0] == '_' && is_include_test(token)) {
        include_test();
      } else if (token[0] == '_' && is_changing(token)) {
        result_.in_doubt = true;
      }
    }
    result_.in_doubt |= lexer_.in_doubt();
    return std::move(result_);
  }

 private:
  bool accept(std::string_view wanted) {
    Lexer ahead = lexer_;
    if (ahead.next() != wanted) return false;
    lexer_ = ahead;
    return true;
  }

  void add(std::string_view token) {
    if (is_header_name(token)) {
      result_.headers.push_back({std::string(token.substr(1, token.size() - 2)), token[0] == '"'});
    } else {
      result_.in_doubt = true;
    }
  }

  void directive() {
    if (accept("include") || accept("include_next")) {
      const std::string_view token = lexer_.next_header_name();
      is_thrust_macro(token) ? thrust_include(token) : add(token);
    } else if (accept("define")) {
      define();
    } else if (accept("embed") || accept("import")) {
      result_.in_doubt = true;
    }
  }

  void define() {
    in_definition_ = true;
    Lexer ahead = lexer_;
    const std::string_view name = ahead.next();
    if (is_thrust_macro(name)) thrust_macros_.emplace(name, ahead.next_header_name());
    if (!is_include_test(name)) return;
    // Its uses are followed by name, so what it stands for does not matter.
    for (std::string_view token = name; !token.empty() && token != "\n"; token = ahead.next()) lexer_ = ahead;
  }

  void include_test() {
    if (!accept("(")) {
      // Outside a definition this only asks whether the test exists. Inside one it may give it another name.
      result_.in_doubt |= in_definition_;
      return;
    }
    const std::string_view token = lexer_.next_header_name();
    // A quoted name is looked for beside whichever file uses the macro.
    result_.in_doubt |= in_definition_ && token.starts_with('"');
    add(token);
  }

  /// Thrust, which CUB uses, picks a header from one of its four back ends by macro. All four are taken.
  void thrust_include(std::string_view macro) {
    const auto add_all = [&](std::string_view file) {
      for (const char* system : {"cpp", "cuda", "omp", "tbb"}) add(concat("<thrust/system/", system, file, ">"));
    };
    if (macro.ends_with("_HEADER_INCLUDE") && accept("(")) {
      const std::string_view stem = lexer_.next();
      result_.in_doubt |= !accept(".") || !accept("h") || !accept(")");
      add_all(concat(macro.find("_DETAIL_") == kNone ? "/" : "/detail/", stem, ".h"));
      return;
    }
    const auto [first, last] = thrust_macros_.equal_range(macro);
    result_.in_doubt |= first == last;
    for (auto definition = first; definition != last; ++definition) {
      const std::string_view name = definition->second;
      constexpr std::string_view kRoot = "_SYSTEM_ROOT";
      if (const std::size_t root = name.find(kRoot); root != kNone && is_header_name(name)) {
        add_all(name.substr(0, name.size() - 1).substr(root + kRoot.size()));
      } else {
        add(name);
      }
    }
  }

  Lexer lexer_;
  Includes result_;
  bool in_definition_ = false;
  std::multimap<std::string_view, std::string_view> thrust_macros_;
};

}  // namespace

Includes scan_includes(std::string_view text) {
  const std::string joined = join_lines(text);
  Includes result = Scanner(joined).run();
  // Before C++17 these trigraphs spell # and a backslash.
  result.in_doubt |= text.find("?\?=") != kNone || text.find("?\?/") != kNone;
  return result;
}

}  // namespace cupola::compiler
