#pragma once

// Names of files and folders that hold a version number.

#include "cupola/support/version.hpp"
#include "support/paths.hpp"
#include "support/strings.hpp"

namespace cupola::pathfinder {

/// `path` without its last folders, if those are `tail`.
std::optional<Path> strip_tail(const Path& path, std::string_view tail);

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

}  // namespace cupola::pathfinder
