#pragma once

// Finds kernels and variables in source text without compiling it. It can be wrong, so what it
// finds is only put to the compiler as a question.

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// A piece of C++, token by token. `::` and `<<` are one token each, and `>>` is two.
using Words = std::vector<std::string>;

Words to_words(std::string_view text);
/// As C++ is usually written, with blanks only where they help.
std::string spell(const Words& words);
/// Splits at the commas that are outside all brackets.
std::vector<Words> split_list(const Words& words);

/// Whether a name, with or without its namespaces, is `qualified`.
bool is_name_of(std::string_view name, std::string_view qualified);

struct TemplateParameter {
  /// Empty if it has none.
  std::string name;
  Words default_value;
  bool is_pack = false;
  bool is_type = false;

  friend bool operator==(const TemplateParameter&, const TemplateParameter&) = default;
};

/// What looks like the definition of a kernel.
struct KernelDeclaration {
  /// With its namespaces.
  std::string name;
  /// Whether the text says that it is extern "C". A macro may say so too.
  bool is_marked_c = false;
  /// Whether the text says that it is a kernel. Otherwise it is only extern "C".
  bool is_marked_global = false;
  std::vector<TemplateParameter> template_parameters;
  /// Each with its name, but without a default.
  std::vector<Words> parameters;

  bool is_template() const noexcept { return !template_parameters.empty(); }
  /// "saxpy<T>(T a, const T* x)".
  std::string string() const;

  friend bool operator==(const KernelDeclaration&, const KernelDeclaration&) = default;
};

/// `template <...> using name = type`.
struct AliasTemplate {
  std::vector<TemplateParameter> parameters;
  Words type;
};

struct Declarations {
  std::vector<KernelDeclaration> kernels;
  /// The __device__, __constant__ and __managed__ variables, with their namespaces.
  std::vector<std::string> variables;
  std::vector<std::string> variable_templates;
  /// The names among those that lie in an anonymous namespace.
  std::set<std::string> anonymous;
  /// By their names, without namespaces.
  std::map<std::string, AliasTemplate> aliases;
  /// The types of a few words that stand as a template's argument, such as "unsigned long".
  std::set<std::string> template_arguments;

  /// Adds what `text` has.
  void scan(std::string_view text);
};

}  // namespace cupola::compiler
