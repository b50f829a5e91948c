#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cupola::compiler {

/// A variable's value, without the blanks and quotes that a .env file can leave around it.
std::string read_variable(const char* name);

/// `path` with a leading ~, ~user, $NAME or ${NAME} replaced, as a shell would have. Throws ValueError, naming
/// `setting`, if there is no such home or variable.
std::filesystem::path expand_path(const std::string& path, std::string_view setting);

/// $XDG_CACHE_HOME or ~/.cache; empty if the user has no home.
std::filesystem::path cache_home();

}  // namespace cupola::compiler
