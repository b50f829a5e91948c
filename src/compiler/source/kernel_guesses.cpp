#include "compiler/source/kernel_guesses.hpp"

#include <algorithm>
#include <map>

#include "compiler/source/lexer.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr auto kNone = std::string_view::npos;
/// Deeper namespaces are not followed.
constexpr std::size_t kScopeLimit = 1000;

bool is_identifier(std::string_view token) {
  return !token.empty() && !is_digit(token[0]) && std::ranges::all_of(token, is_word);
}

/// The tokens outside preprocessor directives.
std::vector<std::string_view> code_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  bool in_directive = false;
  Lexer lexer(text);
  for (std::string_view token; !(token = lexer.next()).empty();) {
    in_directive = token == "#" || (in_directive && token != "\n");
    if (!in_directive && token != "\n") tokens.push_back(token);
  }
  return tokens;
}

using Head = std::vector<std::string_view>;

bool has(const Head& head, std::string_view token) { return std::ranges::find(head, token) != head.end(); }

/// The name in the head of a definition: the last word before a bracket, where attributes come ahead of it.
std::string_view function_name(const Head& head) {
  std::string_view name;
  int depth = 0;
  for (std::size_t at = 1; at < head.size(); ++at) {
    const std::string_view before = head[at - 1];
    if (head[at] == ")") --depth;
    if (head[at] != "(" || depth++ != 0) continue;
    if (is_identifier(before) && before != "noexcept" && before != "__attribute__") name = before;
  }
  return name;
}

/// "a::b::" for the head of `namespace a::b`, and "" for any other block.
std::string scope_of(const Head& head) {
  std::string scope;
  for (auto token = std::ranges::find(head, "namespace"); token != head.end(); ++token) {
    if (is_identifier(*token) && *token != "namespace") scope += concat(*token, "::");
  }
  return scope;
}

enum class Form { plain, marked_c, overloaded, templated };

std::vector<KernelGuess> guess(std::string_view text, bool templates) {
  if (text.find("__global__") == kNone && text.find("\"C\"") == kNone) return {};
  const std::string joined = join_lines(text);
  struct Block {
    std::size_t outer_scope;
    bool outer_is_c;
  };
  std::vector<Block> blocks;
  std::string scope;
  bool is_c = false;
  std::map<std::string, Form> forms;
  Head head;
  for (const std::string_view token : code_tokens(joined)) {
    if (token != "{" && token != "}" && token != ";") {
      head.push_back(token);
      continue;
    }
    if (token == "{") {
      // A macro may stand for __global__, so any function that is marked extern "C" is a candidate too.
      const bool marked = has(head, "\"C\"");
      const std::string_view name = marked || has(head, "__global__") ? function_name(head) : "";
      if (!name.empty()) {
        const auto [entry, is_new] = forms.try_emplace(concat(scope, name));
        entry->second = marked || is_c ? Form::marked_c : is_new ? Form::plain : Form::overloaded;
        if (has(head, "template")) entry->second = Form::templated;
      }
      blocks.push_back({scope.size(), is_c});
      if (scope.size() < kScopeLimit) scope += scope_of(head);
      is_c = is_c || marked;
    } else if (token == "}" && !blocks.empty()) {
      scope.resize(blocks.back().outer_scope);
      is_c = blocks.back().outer_is_c;
      blocks.pop_back();
    }
    head.clear();
  }
  std::vector<KernelGuess> guesses;
  for (const auto& [name, form] : forms) {
    if (form != Form::overloaded && (form == Form::templated) == templates) {
      guesses.push_back({name, form == Form::marked_c});
    }
  }
  return guesses;
}

}  // namespace

std::vector<KernelGuess> guess_kernels(std::string_view text) { return guess(text, false); }

std::vector<std::string> guess_kernel_templates(std::string_view text) {
  std::vector<std::string> names;
  for (KernelGuess& found : guess(text, true)) names.push_back(std::move(found.name));
  return names;
}

}  // namespace cupola::compiler
