#pragma once

#include <map>
#include <optional>

#include "pathfinder/candidates.hpp"

namespace cupola::pathfinder {

/// "12.9" for 12.9.86: the parts of one toolkit agree in this and no more.
inline Version release_of(Version version) { return {version.major, version.minor, 0}; }

/// Works out versions from names and metadata, without loading anything.
class Versions {
 public:
  explicit Versions(const Places& places) : places_(places) {}

  /// The version of a copy. For a part of the compiler it is the toolkit's.
  std::optional<Version> of(const Component& component, const Entry& entry);

  /// The builtins that this NVRTC will ask the loader for, or an absent entry.
  Entry builtins_of(const Entry& nvrtc);

 private:
  const std::vector<std::string>& listing(const Path& folder);
  std::vector<Version> from_wheel(const Component& component, const Entry& entry);
  std::optional<Version> of_nvrtc(const Component& component, const Entry& entry);
  std::optional<Version> of_installation(const Place& place);

  const Places& places_;
  std::map<Path, std::vector<std::string>> listings_;
};

}  // namespace cupola::pathfinder
