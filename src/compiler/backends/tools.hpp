#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/cache/dependencies.hpp"
#include "cupola/compiler/options.hpp"
#include "cupola/support/version.hpp"

namespace cupola::compiler {

/// From these versions NVRTC and nvJitLink start the driver, for the sake of a cache of their own, unless told not to.
constexpr Version kFirstCompilerWithCache{12, 9};
constexpr Version kFirstLinkerWithCache{12, 5};

/// A compiler or linker, as far as it is known without loading it.
struct Tool {
  /// The library, then any that it loads.
  std::vector<std::filesystem::path> files;
  /// The same on every machine with this build of it.
  std::string release;
};

/// Throws pathfinder::LibraryNotFound.
const Tool& tool_of(Backend backend);
/// Loads it into this process. That can warn, so it is done outside any ToolScope.
void load_tool(Backend backend);

/// NVVM's library of mathematical functions. Throws Error, saying where it looked.
std::filesystem::path find_libdevice();

/// Makes a result depend on the exact build of the tool.
void watch_tool(Backend backend, Dependencies& dependencies);

}  // namespace cupola::compiler
