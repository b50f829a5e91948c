#include "pathfinder/catalogue.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "pathfinder/patterns.hpp"

namespace cupola::pathfinder {

const char* describe(Kind kind) noexcept {
  switch (kind) {
    case Kind::library: return "library";
    case Kind::headers: return "headers";
    case Kind::binary: return "binary";
    case Kind::static_library: return "static library";
    case Kind::bitcode: return "bitcode";
  }
  return "component";
}

std::string_view Component::folders() const {
  if (!root_dirs.empty()) return root_dirs;
  if (kind == Kind::headers) return "include";
  return kind == Kind::binary ? "bin" : "lib64 lib lib/@";
}

std::string Component::wheel(int cuda_major) const {
  if (package.empty()) return {};
  if (cuda_major == 12 && !package_cu12.empty()) return std::string(package_cu12 == kNoWheel ? "" : package_cu12);
  if (cuda_major == 12 && in_toolkit()) return concat(package, "-cu12");
  return replace_all(package, "#", std::to_string(cuda_major));
}

const Component& component(Kind kind, std::string_view name) {
  const std::span<const Component> rows = catalogue(kind);
  if (const auto row = std::ranges::find(rows, name, &Component::name); row != rows.end()) return *row;

  std::vector<std::string> names;
  std::string hint;
  for (const Component& row : rows) {
    names.emplace_back(row.name);
    if (lower_case(row.name) == lower_case(name) || row.files.starts_with(concat(name, '.')) ||
        has_word(row.files, name)) {
      hint = concat(" Did you mean \"", row.name, "\"?");
    }
  }
  const std::string message = concat("unknown ", describe(kind), " \"", replace_all(name, {"\0", 1}, "\\0"), "\".",
                                     hint, " The names are: ", join(names));
  if (kind == Kind::library) throw UnknownLibrary(message);
  throw ValueError(message);
}

const Component* library_with_soname(std::string_view soname) {
  for (const Component& row : catalogue(Kind::library)) {
    if (has_word(row.files, soname)) return &row;
  }
  return nullptr;
}

std::vector<KnownComponent> known_components(Kind kind) {
  std::vector<KnownComponent> known;
  for (const Component& row : catalogue(kind)) known.push_back({row.name, words(row.files).front(), row.in_toolkit()});
  return known;
}

}  // namespace cupola::pathfinder
