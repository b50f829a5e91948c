#pragma once

// Looking at files and folders. Nothing here throws: what cannot be read is treated as absent.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cupola {

using Path = std::filesystem::path;

/// Tells files apart, whatever links lead to them.
struct FileId {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  friend bool operator==(const FileId&, const FileId&) = default;
};

std::optional<FileId> file_id(const Path& path);
bool same_file(const Path& one, const Path& other);
bool is_folder(const Path& path);
bool is_present(const Path& path);

/// Absolute, with no "." or ".." and no slash at its end. Links are followed only where ".." demands it.
Path tidy(const Path& path);

/// With every link followed, or as given where that fails.
Path resolve(const Path& path);

/// Where a file or folder that comes with this library is, in a build tree or once installed.
Path installed_path(const Path& name);

/// The names in a folder, sorted.
std::vector<std::string> list_folder(const Path& folder);

/// The start of a regular file, or "".
std::string read_start(const Path& file, std::size_t limit = 65536);

}  // namespace cupola
