#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cupola::pathfinder {

/// One of NVIDIA's libraries, in this process.
struct LoadedLibrary {
  std::filesystem::path path;
  void* handle = nullptr;
  bool was_already_loaded = false;
  std::string found_via;
};

/// Finds and loads a library by its short name, such as "nvrtc".
const LoadedLibrary& load_library(std::string_view name);

}  // namespace cupola::pathfinder
