#pragma once

// The compiler reads a name expression at the source's end, outside all namespaces. These let one use what the source
// has not included, and what only a kernel's own namespace can see.

#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// A name for a type or a constant whose `text` is read inside `scope`, such as "a::b". It carries that text.
std::string read_in_scope(std::string_view scope, std::string_view text, bool is_type);

/// What must follow a source for these name expressions to compile.
std::string declarations_for(const std::vector<std::string>& names);

}  // namespace cupola::compiler
