#include "pathfinder/versions.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"

namespace cupola::pathfinder {
namespace {

constexpr std::string_view kBuiltins = "libnvrtc-builtins.so.";

/// Installers, conda and Debian name the real file in full: libnvrtc.so.12.9.86.
std::optional<Version> from_file_name(const Path& file) {
  const std::string name = resolve(file).filename();
  const std::size_t at = name.find(".so.");
  if (at == std::string::npos || name.find('.', at + 4) == std::string::npos) return std::nullopt;
  return Version::parse(std::string_view(name).substr(at + 4));
}

std::optional<Version> from_cuda_headers(const Path& folder) {
  for (const auto& [header, macro] :
       {std::pair{"cuda_runtime_api.h", "#define CUDART_VERSION"}, std::pair{"cuda.h", "#define CUDA_VERSION"}}) {
    const std::string text = read_start(folder / header);
    const std::size_t at = text.find(macro);
    if (at == std::string::npos) continue;
    const auto number = leading_version(trim(std::string_view(text).substr(at + std::string_view(macro).size())));
    if (number) return Version::from_cuda(number->major);
  }
  return std::nullopt;
}

/// Each release of nvJitLink adds a name such as __nvJitLinkCreate_12_9.
std::optional<Version> from_nvjitlink_symbols(const Path& file) {
  constexpr std::string_view prefix = "__nvJitLinkCreate_";
  std::optional<Version> newest;
  for (const std::string& name : symbol_names(file, prefix)) {
    newest = std::max(newest, Version::parse(replace_all(name.substr(prefix.size()), "_", ".")));
  }
  return newest;
}

/// The first of `claims` that `release` bears out. Metadata of an older wheel may be left beside the present one's.
std::optional<Version> refine(const std::optional<Version>& release, const std::vector<Version>& claims) {
  for (const Version& claim : claims) {
    if (!release || release_of(claim) == *release) return claim;
  }
  return release;
}

}  // namespace

const std::vector<std::string>& Versions::listing(const Path& folder) {
  const auto [entry, is_new] = listings_.try_emplace(folder);
  if (is_new) entry->second = list_folder(folder);
  return entry->second;
}

std::vector<Version> Versions::from_wheel(const Component& component, const Entry& entry) {
  std::vector<Version> versions;
  const Place site = places_.installation_of(component, entry.folder);
  if (site.layout != Place::Layout::wheels) return versions;
  for (int major = kNewestMajor; major >= kOldestMajor; --major) {
    if (entry.cuda_major && entry.cuda_major != major) continue;
    const std::string prefix = replace_all(component.wheel(major), "-", "_") + '-';
    for (const std::string_view name : listing(site.root)) {
      if (!name.starts_with(prefix) || !name.ends_with(".dist-info")) continue;
      if (const auto version = leading_version(name.substr(prefix.size()))) versions.push_back(*version);
    }
  }
  std::ranges::sort(versions, std::greater());
  return versions;
}

std::optional<Version> Versions::of_nvrtc(const Component& component, const Entry& entry) {
  if (const auto named = from_file_name(entry.file)) return named;
  const std::vector<Version> claims = from_wheel(component, entry);
  std::vector<Version> builtins;
  for (const Numbered& file : numbered(listing(entry.folder), concat(kBuiltins, '#'))) {
    if (file.version.major == entry.cuda_major) builtins.push_back(release_of(file.version));
  }
  for (const Version& claim : claims) {
    if (builtins.empty() || std::ranges::count(builtins, release_of(claim)) > 0) return claim;
  }
  return builtins.empty() ? std::nullopt : std::optional(builtins.front());
}

std::optional<Version> Versions::of_installation(const Place& place) {
  if (place.layout == Place::Layout::wheels) return std::nullopt;
  for (const std::string_view name : listing(place.root / "conda-meta")) {
    constexpr std::string_view prefix = "cuda-version-";
    if (name.starts_with(prefix)) return leading_version(name.substr(prefix.size()));
  }
  for (const std::string& folder : places_.folders(place, component(Kind::headers, "cudart"))) {
    if (const auto version = from_cuda_headers(place.root / folder)) return version;
  }
  const Component& nvrtc = component(Kind::library, "nvrtc");
  for (const Entry& entry : find_candidates(places_, nvrtc, {place}, nvrtc.files)) {
    if (entry.usable()) return of_nvrtc(nvrtc, entry);
  }
  return std::nullopt;
}

std::optional<Version> Versions::of(const Component& component, const Entry& entry) {
  const bool is_library = component.kind == Kind::library;
  if (is_library && component.name == "nvrtc") return of_nvrtc(component, entry);
  // NVVM's file name has the version of its interface, 4.0.0, in every toolkit.
  if (is_library && component.name != "nvvm") {
    if (const auto named = from_file_name(entry.file)) return named;
  }

  std::optional<Version> release;
  if (is_library && component.name == "nvJitLink") release = from_nvjitlink_symbols(entry.file);
  if (component.kind == Kind::headers && component.name == "cudart") release = from_cuda_headers(entry.folder);
  if (const auto version = refine(release, from_wheel(component, entry))) return version;

  const bool follows_toolkit = component.family == Family::compiler || component.name == "cudart" ||
                               (component.in_toolkit() && component.kind == Kind::binary);
  if (!follows_toolkit) return std::nullopt;
  const auto version = of_installation(places_.installation_of(component, resolve(entry.folder)));
  return version && (!entry.cuda_major || entry.cuda_major == version->major) ? version : std::nullopt;
}

Entry Versions::builtins_of(const Entry& nvrtc) {
  const Component& row = component(Kind::library, "nvrtc");
  const std::optional<Version> version = of_nvrtc(row, nvrtc);
  if (!version) return {};
  const std::string name = concat(kBuiltins, release_of(*version));
  const auto look = [&](const Place& place) { return examine(places_, row, place, place.root, name); };
  for (const Path& folder : {nvrtc.folder, resolve(nvrtc.file).parent_path()}) {
    if (Entry entry = look({.root = folder}); entry.state != Entry::State::absent) return entry;
  }
  for (const Place& place : places_.for_sonames(name)) {
    if (Entry entry = place.root.empty() ? Entry{} : look(place); entry.usable()) return entry;
  }
  return {};
}

}  // namespace cupola::pathfinder
