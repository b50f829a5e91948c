#pragma once

// Takes apart declarations as the demangler spells them, such as "void ns::fill<float>(float*, int)".

#include <string_view>
#include <vector>

namespace cupola {

/// The position of the last `wanted` outside all brackets. An opening bracket counts as outside its own pair.
std::size_t find_last_outside(std::string_view text, char wanted);

/// The types in the last parentheses, or none if the text does not end in any.
std::vector<std::string_view> parameter_list(std::string_view declaration);

/// What stands before the parameters, less the return type.
std::string_view function_name(std::string_view declaration);

}  // namespace cupola
