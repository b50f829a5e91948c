#pragma once

#include <string_view>

#include "cupola/pathfinder/environment.hpp"
#include "pathfinder/patterns.hpp"

namespace cupola::pathfinder {

/// The variable that pins the toolkit's root.
inline constexpr std::string_view kPinVariable = "CUPOLA_CUDA_ROOT";

/// The folder that a variable names, or an empty path. The value is taken as it is written.
Path folder_variable(const Environment& environment, std::string_view name);

/// The site-packages folders of the active virtual or conda environment, as its Python would list them.
std::vector<Path> active_site_directories(const Environment& environment);

}  // namespace cupola::pathfinder
