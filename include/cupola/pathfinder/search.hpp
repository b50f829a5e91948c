#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cupola/pathfinder/errors.hpp"
#include "cupola/support/version.hpp"

namespace cupola::pathfinder {

struct Environment;

/// The kinds of component. A name such as "cudart" may be both a library and a set of headers.
enum class Kind { library, headers, binary, static_library, bitcode };

inline constexpr std::array kKinds{Kind::library, Kind::headers, Kind::binary, Kind::static_library, Kind::bitcode};

/// "library", "static library" and so on.
const char* describe(Kind kind) noexcept;
/// The kind that `describe` gives this name. Throws ValueError for any other.
Kind kind_named(std::string_view name);

/// Something that the catalogue knows.
struct KnownComponent {
  std::string_view name;
  /// The file that is looked for; the preferred one, where there are several.
  std::string_view file;
  /// Whether it ships with the CUDA Toolkit, rather than with the driver or by itself.
  bool in_toolkit = false;
};

/// The catalogue's components of one kind.
std::vector<KnownComponent> known_components(Kind kind);

/// An error stops something from working; a warning may; a note is only good to know.
enum class Severity { note, warning, error };

/// "note", "warning" or "error".
const char* describe(Severity severity) noexcept;

/// Something wrong with an installation.
struct Problem {
  Severity severity = Severity::warning;
  std::string message;
  /// The command or step that cures it. May be empty.
  std::string fix;

  /// The message, then the fix.
  std::string string() const;
};

/// A component on disk.
struct Located {
  /// The file; for headers, the folder to pass to `-I`.
  std::filesystem::path path;
  /// The kind of place that held it, such as "site-packages".
  std::string found_via;
  /// Where the installation tells.
  std::optional<Version> version;
};

/// One place that a search tried.
struct Step {
  /// What led there: "CUDA_HOME", say.
  std::string origin;
  /// Empty where the origin names no place.
  std::filesystem::path path;
  /// What was there, and why it was taken or refused.
  std::string outcome;
};

/// The whole story of one search.
struct Search {
  Kind kind = Kind::library;
  std::string name;
  std::optional<Located> found;
  std::vector<Step> steps;
  /// After a miss, the first is the miss itself, with its cause and the package that would supply the component.
  /// It is only a note where nothing is wrong but that the component is not installed.
  std::vector<Problem> problems;

  /// All of it, as lines of text.
  std::string explain() const;
};

/// Looks for a component without loading it, and without a warning. Throws UnknownLibrary, or ValueError for the other
/// kinds, if the catalogue lacks the name.
Search search(Kind kind, std::string_view name);

/// The same in another environment, whatever toolkit this process has chosen.
Search search(Kind kind, std::string_view name, const Environment& environment);

/// What `search` finds. Each of its problems becomes a warning, once.
std::optional<Located> locate(Kind kind, std::string_view name);

}  // namespace cupola::pathfinder
