#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compiler/source/include_scanner.hpp"

namespace cupola::compiler {

/// Where a header is, or would be.
struct Place {
  std::string path;
  bool in_toolkit = false;
  /// The first folder of the search that its #include_next tries. With none, that is a plain #include.
  std::optional<std::size_t> next;

  /// Up to the last slash.
  std::string folder() const { return path.substr(0, path.rfind('/') + 1); }
};

/// What tells one folder from another, however their paths are spelt. Nothing if it is not there.
std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_of_folder(const std::string& folder);

/// The folders that includes search, in nvcc's order.
class SearchPath {
 public:
  /// The paths are absolute. A folder counts once, where it first appears.
  SearchPath(const std::vector<std::filesystem::path>& users, const std::vector<std::filesystem::path>& toolkits);

  /// The places that `header` can be in when the file at `from` names it. The first that has a file is the one.
  std::vector<Place> places(const Includes::Header& header, const Place& from, bool look_beside = true) const;
  std::vector<std::filesystem::path> folders() const;

 private:
  std::vector<Place> folders_;
};

}  // namespace cupola::compiler
