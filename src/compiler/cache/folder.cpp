#include "compiler/cache/folder.hpp"

#include "support/variables.hpp"

namespace cupola::compiler {

std::filesystem::path cache_home() {
  // The XDG specification says to ignore a relative path.
  if (const auto folder = get_variable("XDG_CACHE_HOME"); folder && folder->starts_with('/')) return *folder;
  const std::filesystem::path home = get_variable("HOME").value_or("");
  return home.empty() ? home : home / ".cache";
}

}  // namespace cupola::compiler
