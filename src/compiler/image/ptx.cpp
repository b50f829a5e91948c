#include <algorithm>

#include "compiler/image/image.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/support/text.hpp"
#include "ptx/analysis.hpp"
#include "ptx/tokens.hpp"

namespace cupola::compiler {

void read_ptx(std::string_view text, ImageFacts& facts) {
  using ptx::syntax::Linkage;
  const ptx::syntax::Module module = ptx::syntax::parse(text);
  if (module.target.starts_with("sm_")) facts.architectures.push_back(concat("compute", module.target.substr(2)));
  for (const ptx::syntax::Variable& variable : module.variables) {
    if (variable.linkage == Linkage::visible) facts.definitions.emplace(variable.name);
    if (variable.space != "global" && variable.space != "const") continue;
    const std::size_t size = ptx::syntax::size_of_described(variable.type) * variable.vector_size * variable.elements;
    note_variable({std::string(variable.name), size, variable.linkage == Linkage::internal,
                   variable.linkage != Linkage::external, variable.space == "const"},
                  facts);
  }
  std::vector<std::vector<ParameterUse>> uses = ptx::analyze_parameters(module);
  for (std::size_t i = 0; i < module.functions.size(); ++i) {
    const ptx::syntax::Function& function = module.functions[i];
    if (function.linkage == Linkage::external) facts.imports.emplace(function.name);
    if (!function.has_body()) continue;
    if (function.linkage == Linkage::visible) facts.definitions.emplace(function.name);
    if (function.linkage == Linkage::weak) facts.weak_functions.emplace(function.name);
    if (!function.is_kernel) continue;
    KernelTypes& types = facts.kernels[std::string(function.name)] = {.uses = std::move(uses[i])};
    for (const auto& parameter : function.parameters) types.ptx.push_back(ptx::syntax::describe_type(parameter));
  }
}

std::string clean_ptx(std::string bytes, std::string_view name) {
  std::string text = clean_text(std::move(bytes), name);
  const auto is_foreign = [](char letter) { return static_cast<unsigned char>(letter) > 127; };
  if (std::ranges::none_of(text, is_foreign)) return text;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t length = ptx::free_text_length(std::string_view(text).substr(at));
    std::replace_if(&text[at], &text[at + length], is_foreign, '?');
    at += std::max<std::size_t>(length, 1);
  }
  return text;
}

}  // namespace cupola::compiler
