#pragma once

#include <map>
#include <string>

namespace cupola::compiler {

/// Headers by name, as NVRTC takes them from memory.
using HeaderTexts = std::map<std::string, std::string, std::less<>>;

/// Stand-ins for the standard headers, which NVRTC lacks. They forward to CCCL's cuda/std. CUB's
/// umbrella header has one too.
const HeaderTexts& standard_headers();

}  // namespace cupola::compiler
