#include "ptx/variables.hpp"

#include <algorithm>
#include <set>

#include "cupola/support/error.hpp"
#include "ptx/syntax.hpp"
#include "ptx/tokens.hpp"
#include "support/strings.hpp"

namespace cupola::ptx {
namespace {

/// Replaces parts of a text, which are given as views into it.
class Editor {
 public:
  explicit Editor(std::string_view text) : text_(text) {}

  void replace(std::string_view part, std::string with) {
    edits_[static_cast<std::size_t>(part.data() - text_.data())] = {part.size(), std::move(with)};
  }

  std::string result() const {
    std::string result;
    std::size_t copied = 0;
    for (const auto& [start, edit] : edits_) {
      result.append(text_, copied, start - copied).append(edit.second);
      copied = start + edit.first;
    }
    return std::move(result.append(text_, copied));
  }

 private:
  std::string_view text_;
  std::map<std::size_t, std::pair<std::size_t, std::string>> edits_;
};

/// Calls `visit` with each name that stands as an operand. A variable may be spelt like an opcode, such as `bar`.
template <class Visit>
void for_each_operand(std::string_view text, const Visit& visit) {
  Tokens tokens(text);
  for (std::string_view before, token; !(token = tokens.next()).empty(); before = token) {
    const bool may_be_operand = before == "," || before == "[" || before == "(" || before == "=" || before == "{";
    if (may_be_operand && is_name(token) && !tokens.peek().starts_with('.')) visit(token);
  }
}

/// A compiler writes each declaration on a line of its own.
std::string_view declaration_of(std::string_view text, const syntax::Variable& variable) {
  const auto name = static_cast<std::size_t>(variable.name.data() - text.data());
  const std::size_t start = text.rfind('\n', name) + 1;
  return text.substr(start, text.find(';', name) + 1 - start);
}

void move_constants_to_global(std::string_view part, Editor& editor) {
  Tokens tokens(part);
  for (std::string_view before, token; !(token = tokens.next()).empty(); before = token) {
    if (token == ".const") editor.replace(token, before == "ld" ? ".global.nc" : ".global");
  }
}

/// A function's address means nothing in other code.
void check_indirect_calls(const syntax::Module& module, const std::set<std::string_view>& used) {
  const auto calls_indirectly = [](const syntax::Function& function) {
    return function.body.text.find(".callprototype") != std::string_view::npos;
  };
  if (std::ranges::none_of(module.functions, calls_indirectly)) return;
  for (const syntax::Variable& variable : module.variables) {
    if (!used.contains(variable.name) || variable.alignment < sizeof(void*)) continue;
    throw ValueError(concat("it calls through pointers, and ", demangle(std::string(variable.name)),
                            " may hold those of the other kernels' functions, unless it is declared const"));
  }
}

/// Adds the variables that the function uses to `all`.
void redirect_in(const syntax::Function& function, const Renamings& pointers, Editor& editor,
                 std::set<std::string_view>& all) {
  std::set<std::string_view> used;
  for_each_operand(function.body.text, [&](std::string_view name) {
    const auto found = pointers.find(name);
    if (found == pointers.end()) return;
    used.insert(found->second);
    all.insert(name);
    editor.replace(name, "%" + found->second);
  });
  std::string start = "{";
  for (const std::string_view pointer : used) {
    start += concat(" .reg .b64 %", pointer, "; ld.const.u64 %", pointer, ", [", pointer, "];");
  }
  editor.replace(function.body.text.substr(0, 1), std::move(start));
}

}  // namespace

std::string rename_variables(std::string_view text, const Renamings& names) {
  Editor editor(text);
  const auto rename = [&](std::string_view name) {
    if (const auto found = names.find(name); found != names.end()) editor.replace(name, found->second);
  };
  for (const syntax::Variable& variable : syntax::parse(text).variables) rename(variable.name);
  for_each_operand(text, rename);
  // Debug information lists addresses too.
  Tokens tokens(text.substr(std::min(text.find(".debug_info"), text.size())));
  for (std::string_view before, token; !(token = tokens.next()).empty(); before = token) {
    if (before == ".b64") rename(token);
  }
  return editor.result();
}

std::string redirect_variables(std::string_view text, const Renamings& pointers) {
  const syntax::Module module = syntax::parse(text);
  const bool moves_constants = std::ranges::any_of(module.variables, [&](const syntax::Variable& variable) {
    return variable.space == "const" && pointers.contains(variable.name);
  });
  // Debug information still names the variables, so there they stay, unused.
  const bool keeps_all = text.find(".debug_info") != std::string_view::npos;
  Editor editor(text);
  for (const syntax::Variable& variable : module.variables) {
    const bool is_redirected = pointers.contains(variable.name);
    if (is_redirected && !keeps_all) {
      editor.replace(declaration_of(text, variable), "");
    } else if (moves_constants && variable.space == "const") {
      move_constants_to_global(declaration_of(text, variable), editor);
    }
    Tokens tokens(is_redirected ? "" : variable.initializer.text);
    for (std::string_view token; !(token = tokens.next()).empty();) {
      if (!pointers.contains(token)) continue;
      throw ValueError(concat("the initial value of ", demangle(std::string(variable.name)), " is the address of ",
                              demangle(std::string(token))));
    }
  }
  std::set<std::string_view> used;
  for (const syntax::Function& function : module.functions) {
    if (!function.has_body()) continue;
    if (moves_constants) move_constants_to_global(function.body.text, editor);
    redirect_in(function, pointers, editor, used);
  }
  check_indirect_calls(module, used);
  std::string declarations;
  for (const auto& [name, pointer] : pointers) declarations += concat("\n.visible .const .align 8 .u64 ", pointer, ";");
  editor.replace(text.substr(text.find('\n', text.find("\n.address_size") + 1), 0), std::move(declarations));
  return editor.result();
}

}  // namespace cupola::ptx
