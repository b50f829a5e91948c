#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pathfinder/candidates.hpp"
#include "pathfinder/versions.hpp"

namespace cupola::pathfinder {

/// An NVRTC, and the installation that the rest of the compiler should come from.
struct Selection {
  Entry nvrtc;
  Entry builtins;
  Version version;
  /// The installation's root. Where links lead from one root into another, both.
  std::vector<Place> homes;
};

/// The outcome of a search.
struct Choice {
  const Component* component = nullptr;
  /// The file names that were looked for.
  std::string names;
  std::vector<Entry> entries;
  std::optional<std::size_t> chosen;
  /// Whether it was chosen to work with the toolkit's NVRTC, or is that NVRTC.
  bool for_toolkit = false;

  const Entry* get() const { return chosen ? &entries[*chosen] : nullptr; }
};

/// Narrows a search to what another library needs.
struct Constraints {
  /// Empty for any.
  std::string_view soname;
  const Entry* dependent = nullptr;
};

/// Why a copy did not load, as a phrase, and the cure if the fault is another library's.
struct LoadFailure {
  std::string verdict;
  std::string fix;
};

/// Chooses among the copies of a component. One thread makes it, uses it for a search or a few, and drops it.
class Finder {
 public:
  /// Given `fixed`, the toolkit is not chosen afresh.
  explicit Finder(Environment environment, const Selection* fixed = nullptr);
  Finder(const Finder&) = delete;
  Finder& operator=(const Finder&) = delete;

  /// For this process, with the toolkit that it has settled on, if any. It waits for the GIL, to read the variables.
  static Finder current();

  Choice choose(const Component& component, const Constraints& constraints = {});
  /// Rules a file out of later choices, after it has failed to load.
  void reject(const Path& file, LoadFailure failure);

  /// The toolkit, or null where there is no NVRTC.
  const Selection* selection();
  /// The copy of a component that is in the toolkit's own installation.
  std::optional<Entry> own_copy(const Selection& toolkit, const Component& component);
  /// The newest CUDA major that the driver runs, if there is a driver.
  std::optional<int> driver_major();
  /// Says so, for a caller that has asked the driver itself.
  void set_driver_major(std::optional<int> major) { driver_major_.emplace(major); }

  const Places& places() const { return places_; }
  Versions& versions() { return versions_; }

 private:
  std::vector<Entry> gather(const Component& component, std::string_view names, std::vector<Place> extra);
  void choose_driver(Choice& choice);
  void choose_nvrtc(Choice& choice);
  void choose_for_toolkit(Choice& choice, const Selection& toolkit, const Constraints& constraints);
  void choose_in_order(Choice& choice, const Constraints& constraints);
  Selection consider(const Entry& nvrtc);
  int weigh(const Selection& candidate, std::string& verdict);

  Places places_;
  Versions versions_;
  const Selection* fixed_;
  std::optional<Selection> selection_;
  bool has_selected_ = false;
  std::optional<std::optional<int>> driver_major_;
  std::map<Path, LoadFailure> rejected_;
};

/// The toolkit that this process has settled on, or null.
const Selection* settled_toolkit();

/// Settles on `toolkit`, unless another thread was first. Returns the one that holds.
const Selection& settle_toolkit(const Selection& toolkit);

}  // namespace cupola::pathfinder
