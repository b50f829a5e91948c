#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "cupola/pathfinder/errors.hpp"

namespace cupola::pathfinder {

/// One of NVIDIA's libraries, in this process.
struct LoadedLibrary {
  std::filesystem::path path;
  /// From dlopen. Never close it.
  void* handle = nullptr;
  /// Whether other code had loaded it first.
  bool was_already_loaded = false;
  /// The kind of place that held it, such as "site-packages".
  std::string found_via;
};

/// Finds and loads a library by its short name, such as "nvrtc", after the libraries that it needs. A success is
/// remembered; a failure is not. Throws LibraryNotFound.
const LoadedLibrary& load_library(std::string_view name);

}  // namespace cupola::pathfinder
