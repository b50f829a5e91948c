#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cupola/pathfinder/search.hpp"

namespace cupola::pathfinder {

/// The CUDA majors that the catalogue covers.
inline constexpr int kOldestMajor = 12;
inline constexpr int kNewestMajor = 13;

/// As a package: no wheel has this component.
inline constexpr std::string_view kNoWheel = "-";

/// Who ships a component.
enum class Family {
  /// By itself, as cuDNN does.
  product,
  /// With the toolkit.
  toolkit,
  /// With the toolkit, under the toolkit's version number, and must match its NVRTC.
  compiler,
  driver,
};

/// One row of the catalogue. Lists are separated by spaces. In a folder `@` stands for Debian's name of the
/// architecture and `#` for a version number.
struct Component {
  std::string_view name;
  Family family = Family::product;
  /// The names that it may have, preferred first. For headers, one file that marks the folder.
  std::string_view files;
  /// Folders under site-packages.
  std::string_view wheel_dirs;
  /// The wheel that has it; `#` is the CUDA major. The toolkit's wheels for CUDA 12 add "-cu12".
  std::string_view package;
  /// The wheel for CUDA 12, where that rule does not give it.
  std::string_view package_cu12;
  /// Libraries to load first, and ones to load first if they are installed.
  std::string_view needs;
  std::string_view may_use;
  /// Added to the soname's number, gives the CUDA major. Empty where the two are unrelated.
  std::optional<int> major_offset;
  /// Folders under an installation's root, if not the usual ones for its kind.
  std::string_view root_dirs;
  /// Folders of the system that may hold it.
  std::string_view system_dirs;
  /// A variable that names its own root.
  std::string_view variable;
  /// A library of the same package, and so of the same release.
  std::string_view comes_with;
  /// What to say when `comes_with` is installed and this is not.
  std::string_view note;
  /// Whether its own symbols must win over those already in the process.
  bool deep_bind = false;
  Kind kind = Kind::library;

  bool in_toolkit() const { return family == Family::toolkit || family == Family::compiler; }
  /// `root_dirs`, or the usual ones.
  std::string_view folders() const;
  /// The wheel for a CUDA major, or "" if there is none.
  std::string wheel(int cuda_major) const;
};

/// The rows of one kind.
std::span<const Component> catalogue(Kind kind);

/// The row of this name. Throws UnknownLibrary, or ValueError for the other kinds.
const Component& component(Kind kind, std::string_view name);

/// The library that has this soname, or null.
const Component* library_with_soname(std::string_view soname);

/// The crt/ folder, which CUDA's headers include and wheels ship apart from them. It has no public name.
const Component& crt_headers();

}  // namespace cupola::pathfinder
