#include "pathfinder/places.hpp"

#include <algorithm>

#include "cupola/pathfinder/platform.hpp"
#include "cupola/support/text.hpp"
#include "pathfinder/variables.hpp"

namespace cupola::pathfinder {
namespace {

using enum Place::Layout;

/// NVIDIA's installers, Arch, the HPC SDK, Debian.
constexpr std::string_view kConventionalRoots =
    "usr/local/cuda usr/local/cuda-# opt/cuda opt/cuda-# opt/nvidia/hpc_sdk/Linux_%/#/cuda/# usr";

}  // namespace

Places::Places(Environment environment) : environment_(std::move(environment)) {
  if (environment_.machine.empty()) environment_.machine = native_machine();
  if (const Path pin = folder_variable(environment_, kPinVariable); !pin.empty()) pin_ = tidy(pin);
  targets_ = {environment_.machine + "-linux"};
  if (environment_.machine == "aarch64") {
    // Servers use sbsa-linux, and so does Jetson from CUDA 13.
    targets_.insert(Platform::read(environment_.system_root).tegra ? targets_.end() : targets_.begin(), "sbsa-linux");
  }
}

std::string Places::with_architecture(std::string_view pattern) const {
  return replace_all(replace_all(pattern, "@", "%-linux-gnu"), "%", environment_.machine);
}

Place Places::variable(std::string_view name, std::string_view found_via) const {
  const Path root = folder_variable(environment_, name);
  return {prefix, root.empty() ? root : tidy(root), found_via, std::string(name), true};
}

Place Places::pinned() const {
  Place place = variable(kPinVariable, via::kCudaPath);
  // The root of CUDA 12's wheels is site-packages/nvidia.
  if (pin_.filename() == "nvidia" && !is_folder(pin_ / "include")) place.root = pin_.parent_path();
  if (is_folder(place.root / "nvidia")) {
    place.layout = wheels;
    place.found_via = via::kWheel;
  }
  return place;
}

void Places::add_loader_path(std::vector<Place>& places) const {
  for (const Path& root : environment_.loader_path) places.push_back({folder, root, via::kLoader, "the loader's path"});
}

void Places::add_loader_cache(std::vector<Place>& places, std::string_view sonames) const {
  if (!cache_) cache_.emplace(environment_.system_root);
  const std::size_t before = places.size();
  for (const std::string_view soname : words(sonames)) {
    for (Path& root : cache_->folders(soname)) {
      places.push_back({folder, std::move(root), via::kLoader, "the loader's cache"});
    }
  }
  if (places.size() == before) places.push_back({folder, {}, via::kLoader, "the loader's cache"});
  for (const std::string_view pattern : words(kDefaultLoaderDirs)) {
    places.push_back({folder, environment_.system_root / with_architecture(pattern), via::kLoader, "the loader"});
  }
}

void Places::add_system_dirs(std::vector<Place>& places, const Component& component) const {
  const std::string_view found_via = component.kind == Kind::library ? via::kLoader : via::kSystemDir;
  for (const std::string_view pattern : words(component.system_dirs)) {
    for (Path& root : expand(environment_.system_root, with_architecture(pattern))) {
      places.push_back({folder, std::move(root), found_via, "a usual folder"});
    }
  }
}

std::vector<Place> Places::for_sonames(std::string_view sonames) const {
  std::vector<Place> places;
  add_loader_path(places);
  add_loader_cache(places, sonames);
  return places;
}

const std::vector<Place>& Places::system_roots() const {
  if (system_roots_) return *system_roots_;
  std::vector<Place>& roots = system_roots_.emplace();
  const auto add = [&](Place place, const char* origin) {
    place.found_via = via::kSystemRoot;
    place.origin = origin;
    if (std::ranges::count(roots, place.root, &Place::root) == 0) roots.push_back(std::move(place));
  };

  // The loader knows a toolkit's libraries, and its other parts lie beside them.
  const Component& cudart = component(Kind::library, "cudart");
  for (const Place& place : for_sonames(cudart.files)) {
    for (const std::string_view soname : words(cudart.files)) {
      if (place.root.empty() || !is_present(place.root / soname)) continue;
      add(installation_of(cudart, resolve(place.root / soname).parent_path()), "beside the loader's cudart");
    }
  }
  for (const std::string_view pattern : words(kConventionalRoots)) {
    for (Path& root : expand(environment_.system_root, with_architecture(pattern))) {
      add({prefix, std::move(root)}, "a usual root");
    }
  }
  return roots;
}

std::vector<Place> Places::for_component(const Component& component) const {
  std::vector<Place> places;
  if (component.family == Family::driver) {
    places = for_sonames(component.files);
    add_system_dirs(places, component);
    return places;
  }
  if (!pin_.empty()) {
    places.push_back(pinned());
    if (component.in_toolkit()) return places;
  }

  // What the user has set comes before what the machine's administrator has.
  const bool is_library = component.kind == Kind::library;
  for (const Path& site : environment_.site_directories) places.push_back({wheels, site, via::kWheel, "site-packages"});
  places.push_back(variable("CONDA_PREFIX", via::kConda));
  if (is_library) add_loader_path(places);
  if (!component.variable.empty()) places.push_back(variable(component.variable, component.variable));
  places.push_back(variable("CUDA_PATH", via::kCudaPath));
  if (!is_folder(places.back().root)) places.push_back(variable("CUDA_HOME", via::kCudaPath));
  if (is_library) add_loader_cache(places, component.files);
  add_system_dirs(places, component);
  std::ranges::copy(system_roots(), std::back_inserter(places));
  return places;
}

std::vector<std::string> Places::folders(const Place& place, const Component& component) const {
  if (place.layout == folder) return {""};
  std::vector<std::string> result;
  for (const std::string_view pattern : words(place.layout == wheels ? component.wheel_dirs : component.folders())) {
    result.push_back(with_architecture(pattern));
  }
  if (place.layout == wheels) return result;

  const std::vector<std::string> at_root = result;
  for (const std::string& target : targets_) {
    if (!is_folder(place.root / "targets" / target)) continue;
    for (const std::string& name : at_root) result.push_back(concat("targets/", target, '/', name));
  }
  return result;
}

Place Places::installation_of(const Component& component, const Path& folder) const {
  for (const std::string_view tail : words(component.wheel_dirs)) {
    if (const auto site = strip_tail(folder, tail)) return {wheels, *site, via::kWheel, "site-packages"};
  }
  Path root = folder;
  for (const std::string_view pattern : words(component.folders())) {
    if (const auto above = strip_tail(folder, with_architecture(pattern))) {
      root = above->parent_path().filename() == "targets" ? above->parent_path().parent_path() : *above;
      break;
    }
  }
  return {prefix, root, via::kSystemRoot, "the toolkit's root"};
}

}  // namespace cupola::pathfinder
