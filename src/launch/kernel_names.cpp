#include "launch/kernel_names.hpp"

#include <algorithm>

#include "compiler/image/object_code.hpp"
#include "compiler/source/declarations.hpp"
#include "launch/kernel_state.hpp"
#include "support/declaration.hpp"
#include "support/strings.hpp"

namespace cupola {
namespace {

using compiler::Words;

/// `stem<arguments>`.
struct Name {
  explicit Name(std::string_view text) {
    const Words words = compiler::to_words(text);
    const auto open = words.empty() || words.back() != ">" ? words.end() : std::ranges::find(words, "<");
    stem = compiler::spell({words.begin(), open});
    if (open != words.end()) arguments = compiler::split_list({open + 1, words.end() - 1});
  }

  std::string stem;
  std::vector<Words> arguments;
};

bool starts_with(const std::vector<Words>& all, const std::vector<Words>& leading) {
  return leading.size() <= all.size() && std::equal(leading.begin(), leading.end(), all.begin());
}

/// Whether the parameters show a template argument: as a type, or as the rank of a view.
bool is_shown(const Words& argument, std::string_view declaration) {
  const std::string text = replace_all(compiler::spell(argument), " ", "");
  const std::string_view number = std::string_view(text).substr(0, text.find_first_of("ul"));
  return std::ranges::any_of(parameter_list(declaration), [&](std::string_view parameter) {
    const std::string type = replace_all(parameter, " ", "");
    const std::optional<std::uint64_t> rank = parse_unsigned(number);
    if (!rank) return type.find(text) != std::string::npos;
    const std::size_t extents = type.find("extents<");
    if (extents == std::string::npos) return false;
    return std::cmp_equal(std::ranges::count(type.substr(extents, type.find('>', extents) - extents), ','), *rank);
  });
}

}  // namespace

std::vector<std::string> symbols_named(const ObjectCode& code, const std::string& name) {
  const std::vector<std::string> all = loaded_kernel_symbols(code);
  // An extern "C" kernel's symbol is its name, which overloads with C++ linkage may have too.
  const std::string direct = code.symbol(name);
  if (std::ranges::count(all, direct) > 0 && (direct != name || name.starts_with("_Z"))) return {direct};

  std::multimap<std::string, Name> expressions;
  for (const CodeInfo* info : {&code.info(), &compiler::facts_of(code).saved}) {
    for (const auto& [expression, symbol] : info->symbol_mapping) expressions.emplace(symbol, expression);
  }
  const Name wanted(name);
  std::array<std::vector<std::string>, 2> found;
  for (const std::string& symbol : all) {
    const std::string declaration = compiler::unique_name(symbol);
    if (compiler::to_words(declaration) == compiler::to_words(name) || demangle(symbol) == name ||
        source_name(symbol) == name) {
      found[0].push_back(symbol);
      continue;
    }
    const Name own(function_name(declaration));
    if (!compiler::is_name_of(wanted.stem, own.stem)) continue;
    // The arguments that were spelt out when it was compiled. The others are the template's defaults.
    const auto named = expressions.find(symbol);
    const std::vector<Words>& chosen = named == expressions.end() ? own.arguments : named->second.arguments;
    if (!starts_with(own.arguments, wanted.arguments) && !starts_with(chosen, wanted.arguments)) continue;
    bool is_told = true;
    for (std::size_t i = wanted.arguments.size(); i < std::min(chosen.size(), own.arguments.size()); ++i) {
      is_told = is_told && is_shown(own.arguments[i], declaration);
    }
    if (is_told) found.at(own.stem != wanted.stem).push_back(symbol);
  }
  return found.at(found[0].empty());
}

}  // namespace cupola
