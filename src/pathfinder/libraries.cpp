#include "cupola/pathfinder/libraries.hpp"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::pathfinder {

const LoadedLibrary& load_library(std::string_view name) {
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::string, LoadedLibrary>;
  const std::string soname = concat("lib", name, name == "cuda" ? ".so.1" : ".so");
  const std::lock_guard lock(mutex);
  if (const auto known = loaded.find(soname); known != loaded.end()) return known->second;
  void* handle = dlopen(soname.c_str(), RTLD_NOW);
  if (!handle) throw Error(dlerror());
  return loaded[soname] = {.path = soname, .handle = handle, .found_via = "system-search"};
}

}  // namespace cupola::pathfinder
