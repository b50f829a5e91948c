#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pathfinder/patterns.hpp"

namespace cupola::pathfinder {

/// What a shared library says about itself.
struct SharedObject {
  /// Why the loader must not be given it, as a phrase such as "is cut off: ...". Empty for a sound one.
  std::string defect;
  /// Whether the defect is only that it serves another architecture, which the system loader passes over in silence.
  bool foreign = false;
  std::string soname;
  std::vector<std::string> needed;
  /// Where it tells the loader to look for those.
  std::vector<Path> run_path;
};

/// Reads a library without mapping it: the loader dies of SIGBUS on one that is cut off.
SharedObject inspect_library(const Path& file, std::string_view machine);

/// The names of a sound library's dynamic symbols that start with `prefix`.
std::vector<std::string> symbol_names(const Path& file, std::string_view prefix);

}  // namespace cupola::pathfinder
