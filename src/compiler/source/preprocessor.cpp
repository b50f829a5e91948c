#include "compiler/source/preprocessor.hpp"

#include <algorithm>
#include <span>

#include "compiler/source/condition.hpp"
#include "compiler/source/lexer.hpp"
#include "compiler/source/source_text.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

using Tokens = std::span<const std::string>;

constexpr std::size_t kMostTokens = 4 << 20;
constexpr int kMostDepth = 200;

/// A kernel's signature may not depend on the architecture, so any will do.
constexpr std::string_view kPredefined = R"(
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __NVCC__ 1
#define __linux__ 1
#define __cplusplus 201703
#define __CUDA_ARCH__ 900
#define __CUDACC_VER_MAJOR__ 13
#define CUDA_VERSION 13000
#define CUDART_VERSION 13000
#define __has_include(name) 1
)";

struct Macro {
  /// Nothing for one that is not like a function.
  std::optional<Words> parameters;
  Words body;
};

/// The lines of a text. A bracket that makes a macro like a function is given as "(".
std::vector<Words> lines_of(std::string_view text) {
  const std::string joined = join_lines(text);
  std::vector<Words> lines(1);
  Lexer lexer(joined);
  for (std::string_view before, token; !(token = lexer.next()).empty(); before = token) {
    Words& line = lines.back();
    const bool touches = !line.empty() && before.end() == token.begin();
    if (token == "\n") {
      lines.emplace_back();
    } else if (touches && !is_word(before[0]) && !is_word(token[0]) &&
               has_word(":: << ## && || == != <= >=", line.back() + std::string(token))) {
      line.back() += token;
    } else {
      if (line.size() == 3 && line[0] == "#" && line[1] == "define" && !(touches && token == "("))
        line.emplace_back("=");
      line.emplace_back(token);
    }
  }
  return lines;
}

class Preprocessor {
 public:
  explicit Preprocessor(const TranslationUnit& unit) : headers_(unit.headers) {
    read(kPredefined, "");
    for (std::string macro : unit.options.define_macro) {
      const std::size_t equals = macro.find('=');
      read("#define " + (equals == std::string::npos ? macro + " 1" : macro.replace(equals, 1, " ")), "");
    }
    for (const std::string& macro : unit.options.undefine_macro) macros_.erase(macro);
    for (const std::filesystem::path& header : unit.options.pre_include) include(header);
    read(unit.source, "");
  }

  std::string result() const { return join(output_, " "); }

 private:
  struct Branch {
    bool is_live;
    /// Whether no later branch of this #if can be.
    bool is_decided;
  };

  void read(std::string_view text, const std::string& name) {
    std::vector<Branch> branches{{true, true}};
    Words code;
    for (const Words& line : lines_of(text)) {
      if (line.empty()) continue;
      if (line[0] != "#") {
        if (branches.back().is_live) code.insert(code.end(), line.begin(), line.end());
      } else if (line.size() > 1 && !follow_condition(line, branches) && branches.back().is_live) {
        expand(std::exchange(code, {}), output_);
        obey(line, name);
      }
    }
    expand(code, output_);
  }

  bool follow_condition(const Words& line, std::vector<Branch>& branches) {
    const std::string& directive = line[1];
    if (has_word("if ifdef ifndef", directive)) {
      branches.push_back({false, !branches.back().is_live});
    } else if (!has_word("elif else endif", directive)) {
      return false;
    } else if (branches.size() == 1) {
      return true;
    }
    if (directive == "endif") {
      branches.pop_back();
      return true;
    }
    Branch& branch = branches.back();
    branch.is_live = !branch.is_decided && holds(directive, Tokens(line).subspan(2));
    branch.is_decided |= branch.is_live;
    return true;
  }

  bool holds(const std::string& directive, Tokens condition) {
    if (directive == "else") return true;
    if (directive.ends_with("def"))
      return !condition.empty() && macros_.contains(condition[0]) == (directive == "ifdef");
    Words plain;
    for (std::size_t at = 0; at < condition.size(); ++at) {
      const bool has_brackets = at + 1 < condition.size() && condition[at + 1] == "(";
      const std::size_t name = at + 1 + has_brackets;
      if (condition[at] != "defined" || name >= condition.size()) {
        plain.push_back(condition[at]);
      } else {
        plain.emplace_back(macros_.contains(condition[name]) ? "1" : "0");
        at = name + has_brackets;
      }
    }
    Words expanded;
    expand(plain, expanded);
    return evaluate_condition(expanded);
  }

  void obey(const Words& line, const std::string& file) {
    if (line.size() < 3) return;
    if (line[1] == "undef") macros_.erase(line[2]);
    if (line[1] == "pragma" && line[2] == "once") read_once_.insert(file);
    if (line[1] == "include" && line[2].starts_with('"')) include(line[2].substr(1, line[2].size() - 2));
    if (line[1] != "define" || has_word(kMarks, line[2])) return;
    Macro& macro = macros_[line[2]] = {};
    if (line.size() == 3) return;
    const auto body = line[3] == "=" ? line.begin() + 3 : std::ranges::find(line, ")");
    if (body != line.end()) macro.body.assign(body + 1, line.end());
    if (line[3] == "=") return;
    macro.parameters.emplace();
    for (const Words& parameter : split_list({line.begin() + 4, body})) {
      macro.parameters->push_back(parameter.empty() || parameter[0] == "." ? "__VA_ARGS__" : parameter[0]);
    }
  }

  void include(const std::string& name) {
    const auto header = headers_.find(name);
    if (header == headers_.end() || name.starts_with(kOwnHeaders) || read_once_.contains(name)) return;
    work_ += header->second.size() / 8 + 1;
    if (depth_ >= kMostDepth || work_ > kMostTokens) return;
    ++depth_;
    read(header->second, name);
    --depth_;
  }

  /// Takes the arguments from the bracket at `at` on, and leaves that at the closing one. The last takes all the rest.
  static std::vector<Words> take_arguments(Tokens tokens, std::size_t& at, std::size_t count) {
    std::vector<Words> arguments(std::max<std::size_t>(count, 1));
    std::size_t index = 0;
    for (int nesting = 1; ++at < tokens.size();) {
      nesting += (tokens[at] == "(") - (tokens[at] == ")");
      if (nesting == 0) break;
      if (tokens[at] == "," && nesting == 1 && index + 1 < count) {
        ++index;
      } else {
        arguments[index].push_back(tokens[at]);
      }
    }
    return arguments;
  }

  Words substitute(const Macro& macro, const std::vector<Words>& arguments) {
    const Words names = macro.parameters.value_or(Words());
    Words result;
    for (auto token = macro.body.begin(); token != macro.body.end(); ++token) {
      if (*token == "##" || *token == "#") continue;
      const std::string before = token == macro.body.begin() ? "" : token[-1];
      const bool is_pasted = before == "##" || (token + 1 != macro.body.end() && token[1] == "##");
      const auto name = std::ranges::find(names, *token);
      Words value = name == names.end() ? Words{*token} : arguments[name - names.begin()];
      if (before == "#") value = {concat('"', spell(value), '"')};
      if (name != names.end() && !is_pasted) expand(std::exchange(value, {}), value);
      const bool joins = before == "##" && !result.empty() && result.back() != "," && !value.empty();
      if (joins) result.back() += value[0];
      result.insert(result.end(), value.begin() + joins, value.end());
    }
    return result;
  }

  void expand(const Words& tokens, Words& result) {
    if (++depth_ < kMostDepth) {
      for (std::size_t at = 0; at < tokens.size() && ++work_ < kMostTokens; ++at) expand_one(tokens, at, result);
    }
    --depth_;
  }

  void expand_one(Tokens tokens, std::size_t& at, Words& result) {
    const std::string& name = tokens[at];
    const auto found = expanding_.contains(name) ? macros_.end() : macros_.find(name);
    const bool is_called = at + 1 < tokens.size() && tokens[at + 1] == "(";
    if (found == macros_.end() || (found->second.parameters && !is_called)) return result.push_back(name);
    const Macro& macro = found->second;
    const Words body = substitute(
        macro, macro.parameters ? take_arguments(tokens, ++at, macro.parameters->size()) : std::vector<Words>());
    expanding_.insert(name);
    expand(body, result);
    expanding_.erase(name);
  }

  /// A source may define these away for other compilers.
  static constexpr std::string_view kMarks = "__global__ __device__ __constant__ __managed__";

  const HeaderTexts& headers_;
  std::map<std::string, Macro> macros_;
  std::set<std::string> read_once_;
  std::set<std::string> expanding_;
  Words output_;
  std::size_t work_ = 0;
  int depth_ = 0;
};

}  // namespace

std::string preprocess(const TranslationUnit& unit) { return Preprocessor(unit).result(); }

}  // namespace cupola::compiler
