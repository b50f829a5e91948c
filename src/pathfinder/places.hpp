#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cupola/pathfinder/environment.hpp"
#include "pathfinder/catalogue.hpp"
#include "pathfinder/loader.hpp"

namespace cupola::pathfinder {

/// The `found_via` strings. Programs branch on them, so they are those of NVIDIA's finder and no others.
namespace via {
inline constexpr std::string_view kProcess = "was-already-loaded-from-elsewhere";
inline constexpr std::string_view kWheel = "site-packages";
inline constexpr std::string_view kConda = "conda";
inline constexpr std::string_view kCudaPath = "CUDA_PATH";
inline constexpr std::string_view kLoader = "system-search";
inline constexpr std::string_view kSystemRoot = "system-ctk-root";
inline constexpr std::string_view kSystemDir = "supported_install_dir";
}  // namespace via

/// Somewhere to look.
struct Place {
  enum class Layout {
    /// A site-packages folder.
    wheels,
    /// A root with bin/, lib/, include/ and perhaps targets/.
    prefix,
    /// One folder, which holds the files themselves.
    folder,
  };

  Layout layout = Layout::folder;
  /// Empty for a variable that is not set.
  Path root;
  std::string_view found_via;
  /// What led here, for people.
  std::string origin;
  /// Whether `origin` is a variable, whose value the user chose.
  bool from_variable = false;
};

/// The places of an environment, in the order of search.
class Places {
 public:
  explicit Places(Environment environment);

  const Environment& environment() const { return environment_; }
  /// The root that the user has pinned, or an empty path.
  const Path& pin() const { return pin_; }

  std::vector<Place> for_component(const Component& component) const;
  /// The places that the system loader would try for these sonames.
  std::vector<Place> for_sonames(std::string_view sonames) const;

  /// The folders under a place's root that may hold the component, as relative paths.
  std::vector<std::string> folders(const Place& place, const Component& component) const;
  /// The installation that has `folder` where the component belongs.
  Place installation_of(const Component& component, const Path& folder) const;

 private:
  std::string with_architecture(std::string_view pattern) const;
  Place variable(std::string_view name, std::string_view found_via) const;
  Place pinned() const;
  void add_loader_path(std::vector<Place>& places) const;
  void add_loader_cache(std::vector<Place>& places, std::string_view sonames) const;
  void add_system_dirs(std::vector<Place>& places, const Component& component) const;
  const std::vector<Place>& system_roots() const;

  Environment environment_;
  Path pin_;
  /// The names under targets/ that serve this machine.
  std::vector<std::string> targets_;
  mutable std::optional<LoaderCache> cache_;
  mutable std::optional<std::vector<Place>> system_roots_;
};

}  // namespace cupola::pathfinder
