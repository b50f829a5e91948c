#include "compiler/source/declarations.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "compiler/source/lexer.hpp"
#include "compiler/source/source_text.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

/// Deeper namespaces are not followed.
constexpr std::size_t kScopeLimit = 1000;
/// In tokens. A `<` that is not closed by then is a comparison.
constexpr std::size_t kLongestArguments = 40;

/// What stands between the end of one statement and the next `{` or `;`.
using Head = std::span<const std::string_view>;

bool is_identifier(std::string_view token) {
  return !token.empty() && !is_digit(token[0]) && std::ranges::all_of(token, is_word);
}

bool has(Head head, std::string_view token) { return std::ranges::find(head, token) != head.end(); }

/// The tokens outside preprocessor directives. A macro that holds __global__ is given as that.
std::vector<std::string_view> code_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  std::vector<std::string_view> directive;
  std::set<std::string_view> marks;
  Lexer lexer(text);
  for (std::string_view token; !(token = lexer.next()).empty();) {
    if (token == "\n") {
      if (directive.size() > 3 && directive[1] == "define" && directive[3] != "(" && has(directive, "__global__")) {
        marks.insert(directive[2]);
      }
      directive.clear();
    } else if (token == "#" || !directive.empty()) {
      directive.push_back(token);
    } else if ((token == ":" || token == "<") && !tokens.empty() && tokens.back() == token &&
               tokens.back().end() == token.begin()) {
      tokens.back() = token == ":" ? "::" : "<<";
    } else {
      tokens.push_back(marks.contains(token) ? "__global__" : token);
    }
  }
  return tokens;
}

/// Counts brackets. Inside round or square ones, `<` and `>` are taken for comparisons.
class Nesting {
 public:
  void pass(std::string_view token) {
    if (token == "(" || token == "[" || token == "{") ++round_;
    if (token == ")" || token == "]" || token == "}") --round_;
    if (round_ == 0 && token == "<") ++angle_;
    if (round_ == 0 && token == ">" && angle_ > 0) --angle_;
  }
  bool is_outside() const noexcept { return round_ == 0 && angle_ == 0; }

 private:
  int round_ = 0;
  int angle_ = 0;
};

/// What lies inside the bracket that `head` starts with.
Head bracketed(Head head) {
  Nesting nesting;
  for (std::size_t at = 0; at < head.size(); ++at) {
    nesting.pass(head[at]);
    if (nesting.is_outside()) return head.subspan(1, std::max<std::size_t>(at, 1) - 1);
  }
  return head.subspan(1);
}

/// Takes `= value` off the end, and gives the value.
Words take_default(Words& words) {
  Nesting nesting;
  for (auto at = words.begin(); at != words.end(); nesting.pass(*at++)) {
    if (*at != "=" || !nesting.is_outside()) continue;
    Words value(at + 1, words.end());
    words.erase(at, words.end());
    return value;
  }
  return {};
}

std::vector<Words> list_in(Head head) { return split_list(Words(head.begin(), head.end())); }

/// Takes `template <...>` off the head.
std::vector<TemplateParameter> take_template(Head& head) {
  const auto start = std::ranges::find(head, "template");
  if (head.end() - start < 3 || start[1] != "<") return {};
  const Head inside = bracketed({start + 1, head.end()});
  head = {inside.end() + (inside.end() != head.end()), head.end()};
  std::vector<TemplateParameter> parameters;
  for (Words& words : list_in(inside)) {
    TemplateParameter& parameter = parameters.emplace_back(TemplateParameter{.default_value = take_default(words)});
    parameter.is_pack = std::ranges::count(words, ".") == 3;
    parameter.is_type = !words.empty() && has_word("class typename", words[0]) && words.size() <= 2;
    if (words.size() > 1 && is_identifier(words.back())) parameter.name = words.back();
  }
  return parameters;
}

/// Where a function's name is: the last word before a bracket, since attributes come ahead of it. Or else the end.
std::size_t function_name_place(Head head) {
  std::size_t name = head.size();
  Nesting nesting;
  for (std::size_t at = 0; at + 1 < head.size() && head[at] != "="; nesting.pass(head[at++])) {
    if (!nesting.is_outside() || head[at + 1] != "(" || !is_identifier(head[at])) continue;
    if (at + 2 < head.size() && head[at + 2] == "*") continue;
    if (!has_word("noexcept __attribute__ __align__ alignas requires decltype", head[at])) name = at;
  }
  return name;
}

/// "a::b::" for the head of `namespace a::b`, and "" for any other block.
std::string scope_of(Head head) {
  std::string scope;
  for (auto token = std::ranges::find(head, "namespace"); token != head.end(); ++token) {
    if (is_identifier(*token) && *token != "namespace") scope += concat(*token, "::");
  }
  return scope;
}

class DeclarationScanner {
 public:
  explicit DeclarationScanner(Declarations& found) : found_(found) {}

  void run(Head tokens) {
    std::size_t start = 0;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      const std::string_view token = tokens[at];
      if (token != "{" && token != "}" && token != ";") continue;
      const Head head = tokens.subspan(start, at - start);
      start = at + 1;
      if (token != "}" && is_in_namespace_) note_data(head);
      if (token == ";" && has(head, "__global__")) note_prototype(head);
      note_template_arguments(head);
      if (token == "{") open(head);
      if (token == "}" && !blocks_.empty()) close();
    }
  }

 private:
  struct Outer {
    std::size_t scope;
    bool is_c;
    bool is_in_namespace;
    bool is_anonymous;
  };

  void open(Head head) {
    const bool is_c = has(head, "\"C\"");
    if (is_c || has(head, "__global__")) note_kernel(head, is_c || is_c_);
    blocks_.push_back({scope_.size(), is_c_, is_in_namespace_, is_anonymous_});
    is_anonymous_ = is_anonymous_ || (!head.empty() && head.back() == "namespace");
    if (scope_.size() < kScopeLimit) scope_ += scope_of(head);
    is_c_ = is_c_ || is_c;
    is_in_namespace_ = is_in_namespace_ && (has(head, "namespace") || (is_c && head.back() == "\"C\""));
  }

  void close() {
    scope_.resize(blocks_.back().scope);
    is_c_ = blocks_.back().is_c;
    is_in_namespace_ = blocks_.back().is_in_namespace;
    is_anonymous_ = blocks_.back().is_anonymous;
    blocks_.pop_back();
  }

  std::string qualify(std::string_view name) {
    std::string qualified = concat(scope_, name);
    if (is_anonymous_) found_.anonymous.insert(qualified);
    return qualified;
  }

  void note_kernel(Head head, bool is_c) {
    KernelDeclaration kernel{.is_marked_c = is_c, .is_marked_global = has(head, "__global__")};
    const bool has_template = has(head, "template");
    kernel.template_parameters = take_template(head);
    const std::size_t name = function_name_place(head);
    // A specialisation is an instance of a template that is already known.
    if (name == head.size() || (has_template && !kernel.is_template())) return;
    kernel.name = qualify(head[name]);
    kernel.parameters = list_in(bracketed(head.subspan(name + 1)));
    if (kernel.parameters.size() == 1 && spell(kernel.parameters[0]) == "void") kernel.parameters.clear();
    for (Words& parameter : kernel.parameters) take_default(parameter);
    // The defaults may stand on an earlier declaration.
    const std::vector<TemplateParameter>& earlier = prototypes_[{kernel.name, kernel.parameters.size()}];
    for (std::size_t i = 0; earlier.size() == kernel.template_parameters.size() && i < earlier.size(); ++i) {
      Words& own = kernel.template_parameters[i].default_value;
      if (own.empty()) own = earlier[i].default_value;
    }
    found_.kernels.push_back(std::move(kernel));
  }

  void note_prototype(Head head) {
    std::vector<TemplateParameter> parameters = take_template(head);
    const std::size_t name = function_name_place(head);
    if (name == head.size() || parameters.empty()) return;
    prototypes_.try_emplace({concat(scope_, head[name]), list_in(bracketed(head.subspan(name + 1))).size()},
                            std::move(parameters));
  }

  void note_template_arguments(Head head) {
    for (std::size_t at = 1; at < head.size(); ++at) {
      if (head[at] != "<" || head[at - 1].ends_with("_cast") || head[at - 1].ends_with("extents") ||
          head[at - 1] == "template")
        continue;
      const Head rest = head.subspan(at, std::min(head.size() - at, kLongestArguments));
      const Head inside = bracketed(rest);
      if (inside.size() + 1 == rest.size()) continue;
      for (const Words& argument : list_in(inside)) {
        if (argument.size() <= 3) found_.template_arguments.insert(spell(argument));
      }
    }
  }

  void note_data(Head head) {
    const bool is_template = has(head, "template");
    std::vector<TemplateParameter> parameters = take_template(head);
    if (is_template && head.size() > 3 && head[0] == "using" && head[2] == "=") {
      found_.aliases[std::string(head[1])] = {std::move(parameters), Words(head.begin() + 3, head.end())};
    }
    if (!has(head, "__device__") && !has(head, "__constant__") && !has(head, "__managed__")) return;
    if (function_name_place(head) != head.size() || has(head, "operator") || has(head, "__shared__")) return;
    for (Words& declarator : list_in(head)) {
      take_default(declarator);
      // The name of a pointer to a function stands inside brackets.
      const auto pointer = std::ranges::search(declarator, Words{"(", "*"}).begin();
      const auto end = std::min(std::ranges::find(declarator, "["), std::find(pointer, declarator.end(), ")"));
      if (end != declarator.begin() && is_identifier(end[-1])) {
        (is_template ? found_.variable_templates : found_.variables).push_back(qualify(end[-1]));
      }
    }
  }

  Declarations& found_;
  /// The template parameters of kernels that were only declared, by name and count of parameters.
  std::map<std::pair<std::string, std::size_t>, std::vector<TemplateParameter>> prototypes_;
  std::vector<Outer> blocks_;
  std::string scope_;
  bool is_c_ = false;
  bool is_in_namespace_ = true;
  bool is_anonymous_ = false;
};

}  // namespace

Words to_words(std::string_view text) {
  const std::vector<std::string_view> tokens = code_tokens(text);
  return {tokens.begin(), tokens.end()};
}

std::string spell(const Words& words) {
  std::string text;
  for (const std::string& word : words) {
    const char last = text.empty() ? ' ' : text.back();
    const bool follows_type = is_word(last) || last == '*' || last == '&' || last == '>';
    if (last == ',' || (follows_type && is_word(word[0]))) text += ' ';
    text += word;
  }
  return text;
}

std::vector<Words> split_list(const Words& words) {
  std::vector<Words> items(words.empty() ? 0 : 1);
  Nesting nesting;
  for (const std::string& word : words) {
    nesting.pass(word);
    if (word == "," && nesting.is_outside()) {
      items.emplace_back();
    } else {
      items.back().push_back(word);
    }
  }
  return items;
}

bool is_name_of(std::string_view name, std::string_view qualified) {
  if (name.starts_with("::")) return name.substr(2) == qualified;
  return qualified == name || (qualified.ends_with(name) && qualified[qualified.size() - name.size() - 1] == ':');
}

std::string KernelDeclaration::string() const {
  std::vector<std::string> names;
  for (const TemplateParameter& each : template_parameters) {
    if (!each.name.empty()) names.push_back(each.name);
  }
  std::vector<std::string> list(parameters.size());
  std::ranges::transform(parameters, list.begin(), spell);
  return concat(name, is_template() ? concat('<', join(names), '>') : "", '(', join(list), ')');
}

void Declarations::scan(std::string_view text) {
  const auto mentions = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
  if (std::ranges::none_of(words("__global__ __device__ __constant__ __managed__ \"C\" using"), mentions)) return;
  const std::string joined = join_lines(text);
  DeclarationScanner(*this).run(code_tokens(joined));
}

}  // namespace cupola::compiler
