#pragma once

#include <functional>
#include <string_view>

namespace cupola::compiler {

/// The size of the longest start of `source` that has only comments, macros and includes of headers that `is_fixed`
/// accepts, and that ends with such an include's line.
std::size_t header_prefix_size(std::string_view source, const std::function<bool(std::string_view name)>& is_fixed);

}  // namespace cupola::compiler
