#include "compiler/shared_variables.hpp"

#include "compiler/image/object_code.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "ptx/variables.hpp"

namespace cupola::compiler {
namespace {

/// Demangling drops what tells a function's statics of one name apart.
std::string key_of(const std::string& symbol) {
  if (symbol.starts_with("_ZZ")) return concat(unique_name(symbol), '$', symbol.substr(symbol.rfind('E') + 1));
  return unique_name(symbol) + (symbol.find("_GLOBAL__N") == std::string::npos ? "" : "$anonymous");
}

[[noreturn]] void refuse(std::string_view cause) {
  throw Error(
      concat("this instance cannot share the module's variables with the kernels that were compiled before, "
             "because ",
             cause, "; name it in the module's `instances`, so that they are compiled together"));
}

/// `renamed` and `redirected` are by symbol.
void rewrite(ObjectCode& part, const ptx::Renamings& renamed, const ptx::Renamings& redirected) {
  if (renamed.empty() && redirected.empty()) return;
  if (part.type() != CodeType::ptx) refuse(describe(part) + " has its own copy of them");
  try {
    std::string text = redirected.empty() ? part.image() : ptx::redirect_variables(part.image(), redirected);
    ObjectCode changed(CodeType::ptx, ptx::rename_variables(text, renamed), merge_info({part}, part.name()));
    set_dependencies(changed, dependencies_of(part));
    part = std::move(changed);
  } catch (const ValueError& error) {
    refuse(error.what());
  }
}

}  // namespace

std::string_view name_of_key(std::string_view key) { return key.substr(0, key.find('$')); }

SharedVariables share_variables(std::vector<ObjectCode>& parts, const std::map<std::string, ImageVariable>& earlier) {
  SharedVariables shared;
  std::size_t pointer_count = 0;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    ptx::Renamings renamed;
    ptx::Renamings redirected;
    for (ImageVariable variable : facts_of(parts[index]).variables) {
      // The linker would keep two private variables under one symbol, and the driver finds only one of those.
      const bool is_renamed = parts.size() > 1 && variable.is_private && parts[index].type() == CodeType::ptx;
      const std::string suffix = is_renamed ? concat("$file", index) : "";
      const std::string key = key_of(variable.symbol) + suffix;
      if (const auto known = earlier.find(key); known != earlier.end()) {
        if (variable.is_defined && variable.size != known->second.size) {
          refuse(concat(name_of_key(key), " had ", known->second.size, " bytes then, and has ", variable.size, " now"));
        }
        shared.pointers[redirected[variable.symbol] = concat("__cupola_pointer_", pointer_count++)] = key;
      } else if (variable.is_defined) {
        if (is_renamed) variable.symbol = renamed[variable.symbol] = variable.symbol + suffix;
        shared.own.emplace(key, std::move(variable));
      }
    }
    rewrite(parts[index], renamed, redirected);
  }
  return shared;
}

}  // namespace cupola::compiler
