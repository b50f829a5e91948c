#pragma once

#include <string>
#include <vector>

#include "pathfinder/elf.hpp"
#include "pathfinder/places.hpp"

namespace cupola::pathfinder {

/// What is said of a library that the toolkit ships only to link against.
inline constexpr std::string_view kStubVerdict = "is the toolkit's stub, which is only for linking";

/// What one place holds of a component: a copy of it, or nothing.
struct Entry {
  enum class State {
    absent,
    /// There, but something is wrong with it that the user should hear of.
    broken,
    /// Sound, but not for this process.
    unsuited,
    usable,
  };

  Place place;
  State state = State::absent;
  /// Empty where the place has no copy.
  Path file;
  /// The folder in which the catalogue's file name was found.
  Path folder;
  /// Why it cannot be used, as a phrase: "is empty".
  std::string verdict;
  /// The cure, where it is not to repair this copy.
  std::string fix;
  std::string found_via;
  FileId id;
  SharedObject elf;
  /// The CUDA major that it was built for, or 0 where nothing tells.
  int cuda_major = 0;
  bool in_process = false;

  bool usable() const { return state == State::usable; }
  void refuse(State how, std::string why) {
    state = how;
    verdict = std::move(why);
  }
};

/// The CUDA major that a soname shows, or 0.
int major_of_soname(std::string_view soname);

/// Judges the file `name` in `folder`.
Entry examine(const Places& places, const Component& component, const Place& place, const Path& folder,
              std::string_view name);

/// Looks for the files `names` in each of `where`. A file that several places lead to is usable only in the first.
std::vector<Entry> find_candidates(const Places& places, const Component& component, const std::vector<Place>& where,
                                   std::string_view names);

/// An entry for each of `names` that is in the process.
std::vector<Entry> find_loaded_candidates(const Places& places, const Component& component, std::string_view names);

}  // namespace cupola::pathfinder
