#pragma once

// The automatic cache, which every compile and link goes through. CUPOLA_CACHE names its folder, or is "off";
// CUPOLA_CACHE_SIZE bounds it, as in "500M". Both are read at each use.

#include <cstdint>
#include <filesystem>
#include <string>

namespace cupola {

/// The state of the automatic cache.
struct CacheInfo {
  /// Empty if it is turned off.
  std::filesystem::path folder;
  /// Why nothing can be stored there, or "".
  std::string problem;
  std::uint64_t entries = 0;
  std::uint64_t bytes = 0;
  std::uint64_t limit = 0;
  /// This process's compiles and links that were found there, and those that ran.
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
};

/// Reads the cache's folder, and creates nothing.
CacheInfo cache_info();

/// Removes every entry, and returns how many there were. Other processes may go on using the cache meanwhile.
std::uint64_t clear_cache();

}  // namespace cupola
