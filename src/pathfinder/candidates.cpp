#include "pathfinder/candidates.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "cupola/support/text.hpp"
#include "pathfinder/state.hpp"

namespace cupola::pathfinder {
namespace {

using enum Entry::State;

/// 13 for "libnvrtc.so.13"; 0 for "libnvvm.so".
int soname_number(std::string_view soname) {
  const std::size_t at = soname.find(".so.");
  return at == std::string_view::npos ? 0 : leading_version(soname.substr(at + 4)).value_or(Version{}).major;
}

int cuda_major_of(const Component& component, const Entry& entry, std::string_view name) {
  if (const int major = major_of_soname(name)) return major;
  for (const std::string_view tail : words(component.wheel_dirs)) {
    if (!strip_tail(entry.folder, tail)) continue;
    if (const std::size_t at = tail.find("/cu1"); at != std::string_view::npos) {
      return leading_version(tail.substr(at + 3)).value_or(Version{}).major;
    }
    // Up to CUDA 12, each of the toolkit's wheels had a folder of its own.
    if (component.in_toolkit()) return 12;
  }
  for (const std::string& needed : entry.elf.needed) {
    if (const int major = major_of_soname(needed)) return major;
  }
  return 0;
}

void examine_library(Entry& entry, std::string_view name, std::string_view machine) {
  entry.elf = inspect_library(entry.file, machine);
  const std::string& soname = entry.elf.soname;
  const std::string_view stem = name.substr(0, name.find(".so") + 3);
  if (!entry.elf.defect.empty()) {
    // The loader's folders often hold 32-bit copies, on purpose.
    const bool expected = entry.place.found_via == via::kLoader && entry.elf.defect.find("32-bit") != std::string::npos;
    entry.refuse(expected ? unsuited : broken, entry.elf.defect);
  } else if (resolve(entry.file).parent_path().filename() == "stubs") {
    entry.refuse(broken, std::string(kStubVerdict));
  } else if (soname.starts_with(stem) && soname_number(name) && soname_number(soname) &&
             soname_number(name) != soname_number(soname)) {
    entry.refuse(broken, concat("is really ", soname, " under another name"));
  }
}

/// Why a place that has no copy has none.
std::string emptiness(const Place& place, std::vector<std::string> folders) {
  if (place.root.empty()) return place.from_variable ? "is not set" : "does not list it";
  if (::access(place.root.c_str(), X_OK) != 0 && errno == EACCES && is_folder(place.root)) return "cannot be read";
  if (!is_folder(place.root)) return is_present(place.root) ? "is not a folder" : "does not exist";
  if (place.layout == Place::Layout::folder) return "does not have it";
  std::erase_if(folders, [&](const std::string& folder) { return !is_folder(place.root / folder); });
  return folders.empty() ? "has no folder for it" : concat("does not have it in ", join(folders));
}

void add_copy(std::vector<Entry>& entries, Entry entry) {
  const auto first = std::ranges::find_if(entries, [&](const Entry& earlier) {
    return earlier.state != absent && entry.id.inode != 0 && earlier.id == entry.id &&
           (earlier.usable() || !entry.usable());
  });
  if (first != entries.end()) {
    // Where a variable only repeats what the loader knows, the answer is the loader's, as in NVIDIA's finder.
    if (first->place.from_variable && first->found_via != via::kConda && first->found_via != via::kLoader &&
        entry.found_via == via::kLoader) {
      first->file = entry.file;
      first->folder = entry.folder;
      first->found_via = entry.found_via;
    }
    if (first->place.root == entry.place.root) return;
    entry.refuse(unsuited, "is a file listed above");
  }
  entries.push_back(std::move(entry));
}

}  // namespace

int major_of_soname(std::string_view soname) {
  const Component* library = library_with_soname(soname);
  return library && library->major_offset ? soname_number(soname) + *library->major_offset : 0;
}

Entry examine(const Places& places, const Component& component, const Place& place, const Path& folder,
              std::string_view name) {
  const Path file = folder / name;
  struct stat status{};
  if (::lstat(file.c_str(), &status) != 0) return {.place = place};

  Entry entry{
      .place = place, .state = usable, .file = file, .folder = folder, .found_via = std::string(place.found_via)};
  if (S_ISLNK(status.st_mode) && ::stat(file.c_str(), &status) != 0) {
    const std::string cause = std::generic_category().message(errno);
    std::error_code ignored;
    entry.refuse(broken, concat("is a dangling link to ", std::filesystem::read_symlink(file, ignored), ": ", cause));
  } else if (!S_ISREG(status.st_mode)) {
    entry.refuse(broken, "is not a regular file");
  } else if (component.kind == Kind::library) {
    examine_library(entry, name, places.environment().machine);
  } else if (component.kind == Kind::binary) {
    if (::access(file.c_str(), X_OK) != 0) entry.refuse(broken, "is not executable");
  } else if (component.kind != Kind::headers && status.st_size == 0) {
    entry.refuse(broken, "is empty");
  }
  entry.id = {status.st_dev, status.st_ino};
  entry.cuda_major = cuda_major_of(component, entry, name);
  return entry;
}

std::vector<Entry> find_candidates(const Places& places, const Component& component, const std::vector<Place>& where,
                                   std::string_view names) {
  std::vector<Entry> entries;
  std::vector<std::pair<FileId, Place::Layout>> visited;
  for (const Place& place : where) {
    const std::optional<FileId> root = file_id(place.root);
    if (!root && !place.root.empty() && !place.from_variable) continue;
    if (root && std::ranges::count(visited, std::pair(*root, place.layout)) > 0) continue;
    if (root) visited.emplace_back(*root, place.layout);

    const std::vector<std::string> folders = root ? places.folders(place, component) : std::vector<std::string>{};
    bool has_copy = false;
    for (const std::string& relative : folders) {
      const Path folder = relative.empty() ? place.root : place.root / relative;
      for (const std::string_view name : words(names)) {
        Entry entry = examine(places, component, place, folder, name);
        if (entry.state == absent) continue;
        add_copy(entries, std::move(entry));
        has_copy = true;
      }
    }
    if (!has_copy) entries.push_back({.place = place, .verdict = emptiness(place, folders)});
  }
  return entries;
}

std::vector<Entry> find_loaded_candidates(const Places& places, const Component& component, std::string_view names) {
  std::vector<Entry> entries;
  const auto& loaded = places.environment().loaded;
  for (const std::string_view name : words(names)) {
    const auto found = loaded.find(std::string(name));
    if (found == loaded.end()) continue;
    const Path file = tidy(found->second);
    Entry entry{.place = {Place::Layout::folder, file.parent_path(), via::kProcess, "this process"},
                .state = usable,
                .file = file,
                .folder = file.parent_path(),
                .found_via = std::string(via::kProcess),
                .id = file_id(file).value_or(FileId{}),
                .elf = inspect_library(file, {}),
                .in_process = true};
    entry.elf.soname = name;
    entry.cuda_major = cuda_major_of(component, entry, name);
    if (const Shared shared; shared->opened.contains(file)) entry.found_via = shared->opened[file];
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace cupola::pathfinder
