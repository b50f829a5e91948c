#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

namespace cupola::compiler {

/// Writes `source` to a file in a new private folder, where a debugger can read it until the result is dropped.
/// Null if no temporary file can be made.
std::shared_ptr<const std::filesystem::path> write_debug_source(std::string_view source);

}  // namespace cupola::compiler
