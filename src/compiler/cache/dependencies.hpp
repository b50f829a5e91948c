#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace cupola::compiler {

/// The files that a result depends on, and the places where a file must stay absent, as they were before the compile.
///
/// A file is known by its inode, size and times. No edit can keep the change time, except within one tick of the file
/// system's clock, so a file changed in the last moments is known by its contents too.
struct Dependencies {
  /// By folder, then by name. The state "" means that no file is there, and a folder
  /// with no names must not exist.
  std::map<std::string, std::map<std::string, std::string>> states;
  /// Whether something that the compile can see cannot be watched. Then its result must not be stored.
  bool in_doubt = false;

  struct File {
    std::string text;
    std::string state;
    /// Why it cannot be read, if it cannot.
    std::string problem;
  };

  /// Watches a header's place, and reads it if it is there. The text is left out where its state is `known`.
  std::optional<File> read(const std::string& folder, const std::string& name, std::string_view known = {});
  /// Watches which folder a path leads to. `read` must have found a file there.
  void watch_folder(const std::string& folder);
  /// Watches a library of the toolkit, which may be absent.
  void watch_tool(const std::filesystem::path& path);
  /// Whether all is still as it was.
  bool unchanged() const;
};

}  // namespace cupola::compiler
