#pragma once

#include <filesystem>

namespace cupola::compiler {

/// $XDG_CACHE_HOME or ~/.cache; empty if the user has no home.
std::filesystem::path cache_home();

}  // namespace cupola::compiler
