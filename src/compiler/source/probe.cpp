#include "compiler/source/probe.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/image/image.hpp"
#include "compiler/source/lexer.hpp"
#include "compiler/source/member_probe.hpp"
#include "cupola/support/text.hpp"
#include "support/declaration.hpp"

namespace cupola::compiler {
namespace {

/// Each failure costs a compile.
constexpr int kFailureLimit = 3;

std::string last_name(std::string_view qualified) { return std::string(qualified.substr(qualified.rfind(':') + 1)); }

/// The type in a probe's mangled name, or "" if it found only its fallback.
std::string probed_type(const std::string& mangled) {
  const std::string text = demangle(mangled);
  const std::size_t start = text.find('<') + 1;
  const std::string type(trim(std::string_view(text).substr(start, text.rfind('>') - start)));
  return type.find(kProbeName) == std::string::npos ? type : "";
}

/// Qualified lookup follows a using-directive only when it finds nothing else, so this catches a wrong guess.
std::string fallback_for(const std::string& name, const std::string& id) {
  const std::size_t last = name.rfind(':') + 1;
  const std::string text =
      concat("namespace ", id, "else { enum ", id, "miss { ", name.substr(last), " }; } using namespace ", id, "else;");
  return last >= 2 ? concat("namespace ", name.substr(0, last - 2), " { ", text, " }") : text;
}

/// What a probe found for a guess.
struct Answer {
  std::string name;
  bool is_marked_c;
  KernelTypes types;

  /// As a C++ kernel's symbol would be demangled.
  std::string spelling() const { return name + types.declaration.substr(types.declaration.find('(')); }
};

using Kernels = decltype(CodeInfo::kernel_types);

/// Gives the answers for one name, from any namespace, to the kernels that they are about. A guess does not tell its
/// symbol, but a C++ kernel's symbol tells its parameters. What no such symbol accounts for is the extern "C" kernel.
void assign(const std::string& name, std::vector<Answer> answers, const std::vector<std::string>& namesakes,
            Kernels& kernels) {
  std::ranges::partition(answers, [](const Answer& answer) { return !answer.is_marked_c; });
  for (const std::string& symbol : namesakes) {
    const std::string spelling = demangle(symbol);
    const auto match = std::ranges::find_if(answers, [&](const Answer& answer) {
      return parameter_list(answer.types.declaration) == parameter_list(spelling);
    });
    if (match == answers.end()) continue;
    kernels[symbol].members = match->types.members;
    if (!match->is_marked_c) answers.erase(match);
  }
  if (!answers.empty() && answers.back().is_marked_c) {
    std::erase_if(answers, [](const Answer& answer) { return !answer.is_marked_c; });
  }
  const auto agrees = [&](const Answer& answer) { return answer.types == answers[0].types; };
  if (answers.empty() || !std::ranges::all_of(answers, agrees) || !kernels.contains(name)) return;
  kernels[name].declaration = answers[0].types.declaration;
  kernels[name].members = answers[0].types.members;
}

/// The same with no symbols to go by.
void assign_unseen(const std::string& name, const std::vector<Answer>& answers, Kernels& kernels) {
  for (const Answer& answer : answers) {
    if (!answer.is_marked_c && !answer.types.members.empty()) kernels[answer.spelling()].members = answer.types.members;
    if (answer.is_marked_c || (answer.name == name && !kernels.contains(name))) kernels[name] = answer.types;
  }
}

}  // namespace

Probes::Probes(const Declarations& declarations, const std::vector<std::string>& name_expressions, Form form)
    : form_(form) {
  const auto add = [&](Probe probe) {
    probe.id = concat(kProbeName, "_", probes_.size(), "_");
    probes_.push_back(std::move(probe));
  };
  std::set<std::string_view> mentioned;
  for (const std::string& expression : name_expressions) {
    Lexer lexer(expression);
    for (std::string_view token; !(token = lexer.next()).empty();) mentioned.insert(token);
    add({.name = expression});
  }
  // A fallback would make the user's own unqualified use of the name ambiguous, and any name in an anonymous namespace.
  const auto guess = [&](const std::string& name) {
    return Probe{.name = name,
                 .is_guess = true,
                 .has_fallback = !mentioned.contains(last_name(name)) && !declarations.anonymous.contains(name)};
  };
  std::map<std::string, std::vector<const KernelDeclaration*>> by_name;
  for (const KernelDeclaration& kernel : declarations.kernels) by_name[kernel.name].push_back(&kernel);
  for (const auto& [name, kernels] : by_name) {
    Probe probe = guess(name);
    probe.is_marked_c = kernels.back()->is_marked_c;
    // An overloaded name has no one type. An extern "C" kernel may be defined on both sides of an #if.
    const bool is_single = kernels.size() == 1 || probe.is_marked_c;
    if (is_single && std::ranges::none_of(kernels, &KernelDeclaration::is_template)) add(std::move(probe));
  }
  for (const std::string& name : std::set(declarations.variables.begin(), declarations.variables.end())) {
    // With no fallback, since a generic lambda looks its names up only after the probes.
    if (!by_name.contains(name)) add({.name = name, .is_guess = true, .is_variable = true});
  }
}

std::string Probes::probe_of(std::string_view type) const {
  return concat(form_ == Form::variable ? "&" : "", kProbeName, "<", type, ">");
}

std::string Probes::header() const {
  const std::string of = concat(kProbeName, "_of");
  const std::string type = concat(kProbeName, "_type");
  std::string text = form_ == Form::kernel ? concat("template <class> __global__ void ", kProbeName, "();\n")
                                           : concat("template <class> __device__ char ", kProbeName, ";\n");
  for (const std::string& pattern : {std::string(), concat("<", type, "_in*>"), concat("<", type, "_in&>")}) {
    text += concat("template <class ", type, "_in> struct ", of, pattern, " { typedef ", type, "_in ", type, "; };\n");
  }
  if (reads_members_) text += member_probe_header();
  for (const Probe& probe : probes_) {
    if (probe.has_fallback) text += fallback_for(probe.name, probe.id) + "\n";
    // The reference is what is taken off a variable's type, so that a pointer stays one.
    const std::string name =
        probe.is_variable ? concat("(::", probe.name, ")") : concat(probe.is_guess ? "::" : "", probe.name);
    text += concat("typedef ", of, "<decltype(", name, ")>::", type, " ", probe.id, ";\n");
  }
  return text;
}

std::vector<std::string> Probes::name_expressions() const {
  std::vector<std::string> expressions;
  for (const Probe& probe : probes_) {
    expressions.push_back(probe_of(probe.id));
    if (reads_members_) expressions.push_back(probe_of(member_probe(probe.id)));
  }
  return expressions;
}

bool Probes::drop_failed(std::string_view log) {
  const auto blames = [&](std::string_view word) { return log.find(word) != std::string_view::npos; };
  bool had_fallback = false;
  for (Probe& probe : probes_) {
    if (blames(concat('"', last_name(probe.name), "\" is ambiguous")))
      had_fallback |= std::exchange(probe.has_fallback, false);
  }
  if (empty() || !blames(kProbeName)) return had_fallback;
  // The log quotes each line at fault.
  const auto dropped = std::erase_if(probes_, [&](const Probe& probe) { return blames(probe.id + ";"); });
  if (++failures_ == kFailureLimit || (dropped == 0 && !std::exchange(reads_members_, false))) probes_.clear();
  return true;
}

Kernels Probes::kernel_types(std::string_view ptx, const std::function<std::string(const std::string&)>& mangle) const {
  ImageFacts facts;
  const bool has_ptx = ptx.size() > 1;
  if (has_ptx) read_ptx(ptx, facts);
  Kernels kernels(facts.kernels.begin(), facts.kernels.end());
  std::map<std::string, std::vector<std::string>> cpp_symbols;
  for (const auto& [symbol, types] : kernels) {
    if (symbol.starts_with("_Z")) cpp_symbols[last_name(function_name(demangle(symbol)))].push_back(symbol);
  }

  std::map<std::string, std::vector<Answer>> guessed;
  Kernels named;
  Kernels variables;
  for (const Probe& probe : probes_) {
    KernelTypes types{.declaration = probed_type(mangle(probe_of(probe.id)))};
    if (types.declaration.empty()) continue;
    if (reads_members_) types.members = probed_members(mangle(probe_of(member_probe(probe.id))));
    if (!types.declaration.starts_with("void (") || types.declaration.starts_with("void (*")) {
      if (probe.is_variable || probe.name.starts_with('&'))
        variables[concat(probe.is_variable ? "&" : "", probe.name)] = types;
      continue;
    }
    if (probe.is_variable) continue;
    types.declaration.erase(types.declaration.rfind(')') + 1);
    if (probe.is_guess) {
      guessed[last_name(probe.name)].push_back({probe.name, probe.is_marked_c, std::move(types)});
    } else {
      named[mangle(probe.name)] = std::move(types);
    }
  }
  for (auto& [name, answers] : guessed) {
    has_ptx ? assign(name, std::move(answers), cpp_symbols[name], kernels) : assign_unseen(name, answers, kernels);
  }
  for (auto& [symbol, types] : named) {
    if (has_ptx && !kernels.contains(symbol)) continue;
    kernels[symbol].declaration = std::move(types.declaration);
    kernels[symbol].members = std::move(types.members);
  }
  kernels.merge(variables);
  return kernels;
}

}  // namespace cupola::compiler
