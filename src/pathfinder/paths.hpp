#pragma once

// Looking at folders and names. Nothing here throws: what cannot be read is treated as absent.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cupola/support/version.hpp"

namespace cupola::pathfinder {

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

/// `path` without its last folders, if those are `tail`.
std::optional<Path> strip_tail(const Path& path, std::string_view tail);

/// The names in a folder, sorted.
std::vector<std::string> list_folder(const Path& folder);

/// The start of a regular file, or "".
std::string read_start(const Path& file, std::size_t limit = 65536);

/// A name in a folder, and the version that is part of it.
struct Numbered {
  Version version;
  std::string name;
};

/// Those of `names` that fit `pattern`, whose one `#` is a version number. The newest comes first.
std::vector<Numbered> numbered(const std::vector<std::string>& names, std::string_view pattern);

/// The folders under `root` that fit `pattern`, in which any name may have a `#`. The newest comes first.
std::vector<Path> expand(const Path& root, std::string_view pattern);

/// The version that `text` starts with: 1.9.0 for "1.9.0.post0".
std::optional<Version> leading_version(std::string_view text);

/// The items of a list that is separated by spaces.
std::vector<std::string_view> words(std::string_view list);
bool has_word(std::string_view list, std::string_view word);

std::string replace_all(std::string_view text, std::string_view old_text, std::string_view new_text);
std::string lower_case(std::string_view text);

/// `text` as one word of a shell command.
std::string shell_quote(std::string_view text);

}  // namespace cupola::pathfinder
