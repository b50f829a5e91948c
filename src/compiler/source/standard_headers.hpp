#pragma once

#include <map>
#include <string>
#include <string_view>

namespace cupola::compiler {

/// Headers by name, as NVRTC takes them from memory.
using HeaderTexts = std::map<std::string, std::string, std::less<>>;

/// What the names of Cupola's own headers start with. NVRTC prefers a header in memory to any file of the same
/// spelling, so under a bare name such as "limits" one would hide files of the user's and of the toolkit's.
constexpr std::string_view kOwnHeaders = "__cupola/";

/// Replacements for the standard headers, which NVRTC lacks. Most forward to CCCL's cuda/std. CUB's umbrella header
/// has one too.
const HeaderTexts& standard_headers();

/// The line that includes one of those, whatever headers the user has.
std::string include_own(std::string_view name);

/// Whether it is a system header that has nothing for device code, so that an empty one will do.
bool is_host_header(std::string_view name);

/// The definition of a constant of <math.h>, <stdlib.h> or the host's compiler, such as M_PI, or "".
std::string standard_macro(std::string_view name);

/// Whether it is a function of <math.h> that NVRTC declares.
bool is_math_function(std::string_view name);

}  // namespace cupola::compiler
