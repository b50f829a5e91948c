#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace cupola::pathfinder {

/// Where a search starts from. Change a copy of `current()`, or fill one in, to ask about another set-up.
struct Environment {
  /// Environment variables, as the user wrote them.
  std::map<std::string, std::string> variables;
  /// Folders that may hold wheels, in order.
  std::vector<std::filesystem::path> site_directories;
  /// The folders that the system loader tries before its cache: LD_LIBRARY_PATH and the program's run path.
  std::vector<std::filesystem::path> loader_path;
  /// The libraries in the process, by soname.
  std::map<std::string, std::filesystem::path> loaded;
  /// The folder that holds etc/, usr/ and opt/.
  std::filesystem::path system_root = "/";
  /// "x86_64" or "aarch64". Empty means this program's own.
  std::string machine;

  /// This process, now.
  static Environment current();
};

/// Says where wheels are. Python calls it with `sys.path`; otherwise they are looked for in the active virtual or conda
/// environment.
void set_site_directories(std::vector<std::filesystem::path> directories);

/// Sets the `system_root` of every later search, which hides this machine's own installations.
void set_system_root(std::filesystem::path root);

/// What CUDA_PATH and CUDA_HOME say.
struct CudaPath {
  /// The one that counts: CUDA_PATH, unless only CUDA_HOME names a folder that exists. Empty if neither is set.
  std::string variable;
  /// Its value, without stray quotes or spaces.
  std::filesystem::path path;
  /// A warning, if the two name different folders.
  std::string disagreement;
};

/// Reads CUDA_PATH and CUDA_HOME.
CudaPath cuda_path(const Environment& environment = Environment::current());

}  // namespace cupola::pathfinder
