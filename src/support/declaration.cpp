#include "support/declaration.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"

namespace cupola {
namespace {

int nesting(char letter) {
  if (std::string_view("(<[{").find(letter) != std::string_view::npos) return 1;
  return std::string_view(")>]}").find(letter) != std::string_view::npos ? -1 : 0;
}

}  // namespace

std::size_t find_last_outside(std::string_view text, char wanted) {
  int depth = 0;
  for (std::size_t i = text.size(); i-- > 0;) {
    depth += nesting(text[i]);
    if (depth == 0 && text[i] == wanted) return i;
  }
  return std::string_view::npos;
}

std::vector<std::string_view> parameter_list(std::string_view declaration) {
  const std::size_t open = declaration.ends_with(')') ? find_last_outside(declaration, '(') : std::string_view::npos;
  if (open == std::string_view::npos) return {};
  std::string_view rest = declaration.substr(open + 1, declaration.size() - open - 2);
  std::vector<std::string_view> list;
  while (!rest.empty()) {
    const std::size_t comma = find_last_outside(rest, ',');
    // An empty parameter pack can leave its comma behind.
    if (const std::string_view type = trim(rest.substr(comma + 1)); !type.empty()) list.push_back(type);
    rest = rest.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  std::ranges::reverse(list);
  return list;
}

std::string_view function_name(std::string_view declaration) {
  if (declaration.ends_with(')')) declaration = declaration.substr(0, find_last_outside(declaration, '('));
  // Only templates have their return type in the symbol.
  return declaration.ends_with('>') || declaration.starts_with("void ")
             ? declaration.substr(find_last_outside(declaration, ' ') + 1)
             : declaration;
}

}  // namespace cupola
