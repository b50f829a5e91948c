#pragma once

#include <string_view>

#include "cupola/pathfinder/environment.hpp"
#include "pathfinder/paths.hpp"

namespace cupola::pathfinder {

/// The variable that pins the toolkit's root.
inline constexpr std::string_view kPinVariable = "CUPOLA_CUDA_ROOT";

/// The folder that a variable names, or an empty path. Quotes, padding, "~" and the colons of a list are undone,
/// unless the value names a folder as it stands.
Path folder_variable(const Environment& environment, std::string_view name);

/// The site-packages folders of the active virtual or conda environment, as its Python would list them.
std::vector<Path> active_site_directories(const Environment& environment);

}  // namespace cupola::pathfinder
