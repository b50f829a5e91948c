#include "compiler/source/header_prefix.hpp"

#include "compiler/source/lexer.hpp"

namespace cupola::compiler {

std::size_t header_prefix_size(std::string_view source, const std::function<bool(std::string_view name)>& is_fixed) {
  // The lexer cannot join lines.
  Lexer lexer(source.substr(0, source.find("\\\n")));
  std::size_t size = 0;
  for (std::string_view token = lexer.next(); token == "#" || token == "\n"; token = lexer.next()) {
    if (token == "\n") continue;
    const std::string_view directive = lexer.next();
    if (directive == "include") {
      const std::string_view name = lexer.next_header_name();
      const bool is_name = name.size() > 2 && (name.front() == '<' || name.front() == '"');
      if (!is_name || !is_fixed(name.substr(1, name.size() - 2))) break;
      const std::string_view end = lexer.next();
      if (end != "\n" || lexer.in_doubt()) break;
      size = end.data() + 1 - source.data();
    } else if (directive == "define" || directive == "undef") {
      while (!token.empty() && token != "\n") token = lexer.next();
    } else {
      break;
    }
  }
  return size;
}

}  // namespace cupola::compiler
