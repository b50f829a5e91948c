#pragma once

#include <string>
#include <vector>

#include "pathfinder/finder.hpp"

namespace cupola::pathfinder {

/// A library of the catalogue that another one needs.
struct Dependency {
  const Component* library = nullptr;
  /// The soname that the dependent was linked against. Empty for one that it loads by itself, later.
  std::string soname;
  bool optional = false;
};

/// What the catalogue and the file itself say that a library needs.
std::vector<Dependency> dependencies(const Component& library, const Entry& entry);

/// Checks the needs that are not in the catalogue, and theirs, since the loader would die of a damaged one.
/// Returns a phrase such as "needs /lib/libz.so.1, which is empty", or "". One that is nowhere counts only if
/// `absence_counts`: the loader may know of places that Cupola does not.
std::string check_other_needs(const Places& places, const Entry& entry, bool absence_counts);

/// What would stop the chosen copy of a library from loading, as far as files tell.
std::vector<Problem> unmet_needs(Finder& finder, const Choice& choice);

}  // namespace cupola::pathfinder
