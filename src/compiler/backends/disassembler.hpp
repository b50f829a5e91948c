#pragma once

#include <string>
#include <string_view>

namespace cupola::compiler {

/// The machine code of one kernel of a cubin, as nvdisasm prints it. Throws Error where that is not installed.
std::string disassemble(std::string_view cubin, const std::string& symbol);

}  // namespace cupola::compiler
