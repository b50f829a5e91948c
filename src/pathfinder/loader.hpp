#pragma once

// What the system's dynamic loader knows, asked without loading anything.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "pathfinder/patterns.hpp"

namespace cupola::pathfinder {

/// "x86_64" or "aarch64".
std::string_view native_machine();

/// The folders that the loader tries after its cache, in the catalogue's notation.
inline constexpr std::string_view kDefaultLoaderDirs = "lib/@ usr/lib/@ lib64 usr/lib64 lib usr/lib";

/// The folders that it tries before its cache. It read LD_LIBRARY_PATH when the process began.
std::vector<Path> loader_path();

/// The libraries in this process, by soname, or by file name where they have none.
std::map<std::string, Path> loaded_libraries();

/// The index that ldconfig keeps in etc/ld.so.cache.
class LoaderCache {
 public:
  explicit LoaderCache(const Path& system_root);

  /// The folders that it lists for `soname`, in order.
  std::vector<Path> folders(std::string_view soname) const;

 private:
  Path system_root_;
  std::string bytes_;
};

}  // namespace cupola::pathfinder
