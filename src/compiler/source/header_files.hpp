#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/cache/dependencies.hpp"
#include "compiler/source/scanned_headers.hpp"
#include "compiler/source/search_path.hpp"

namespace cupola::compiler {

/// A header that has been read.
struct HeaderFile {
  /// Decoded. It is left out for the toolkit's headers, which NVRTC reads by itself.
  std::optional<std::string> text;
  std::shared_ptr<const ScannedHeader> scanned;
};

/// Reads each header once, and notes every place that it tries.
class HeaderFiles {
 public:
  struct Found {
    Place place;
    const HeaderFile* file;
  };

  explicit HeaderFiles(Dependencies& dependencies) : dependencies_(dependencies) {}

  /// The first of `places` to have a file. One that cannot be used reads as an #error that says why, since it may lie
  /// behind an #if that is false.
  std::optional<Found> first_of(std::vector<Place> places);

 private:
  std::optional<HeaderFile> read(const Place& place);

  Dependencies& dependencies_;
  std::size_t count_ = 0;
  std::unordered_map<std::string, std::optional<HeaderFile>> files_;
};

/// `text` as a C string literal.
std::string string_literal(std::string_view text);

}  // namespace cupola::compiler
