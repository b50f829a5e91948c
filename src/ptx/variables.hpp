#pragma once

// Rewrites the __device__ and __constant__ variables in a compiler's PTX.

#include <map>
#include <string>
#include <string_view>

namespace cupola::ptx {

using Renamings = std::map<std::string, std::string, std::less<>>;

/// Gives variables other names.
std::string rename_variables(std::string_view text, const Renamings& names);

/// Makes the code use variables that lie in other code. Each key of `pointers` is then reached through a new constant
/// pointer, with the name that it maps to, which must be set before a launch. Constant memory is private to its code,
/// so if one of them lies there, all reads of constant memory become read-only loads from global memory.
///
/// Throws ValueError if one of them is in the initial value of a variable that stays, or may hold a function's
/// address.
std::string redirect_variables(std::string_view text, const Renamings& pointers);

}  // namespace cupola::ptx
