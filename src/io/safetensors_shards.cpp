#include <algorithm>
#include <cerrno>
#include <set>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "io/json.hpp"
#include "io/safetensors_format.hpp"
#include "pathfinder/paths.hpp"

namespace cupola::io {
namespace {

/// The one index in a folder, or else its one safetensors file.
std::filesystem::path choose_in(const std::filesystem::path& folder) {
  for (const std::string_view suffix : {".safetensors.index.json", ".safetensors"}) {
    std::vector<std::string> names = pathfinder::list_folder(folder);
    std::erase_if(names, [&](const std::string& name) { return !name.ends_with(suffix) || name.starts_with('.'); });
    if (names.size() == 1) return folder / names.front();
    if (names.size() > 1) {
      throw ValueError(concat(folder, " holds ", join(names, ", ", 4), "; give the path of the one to load"));
    }
  }
  throw FileError("there is no safetensors file in", folder, ENOENT);
}

std::vector<Shard> read_index(const std::filesystem::path& index) {
  const std::string text = read_file(index, SafetensorsHeader::kLargest);
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  const Json root = Json::parse(std::string_view(text).substr(text.starts_with(mark) ? mark.size() : 0), index);
  const Json* map = root.member("weight_map");
  if (!map || map->kind != Json::object) throw ValueError(concat(index, " has no object called weight_map"));

  std::map<std::string, std::vector<std::string>> by_file;
  std::set<std::string_view> names;
  for (const Json& entry : map->items) {
    const std::filesystem::path file = std::filesystem::path(entry.text).lexically_normal();
    if (entry.kind != Json::string || file.empty() || file.is_absolute() || *file.begin() == "..") {
      throw ValueError(concat(index, " puts tensor \"", entry.key, "\" in ", entry.describe(),
                              ", which is not a file inside its folder"));
    }
    if (!names.insert(entry.key).second) throw ValueError(concat(index, " names \"", entry.key, "\" twice"));
    by_file[file].push_back(entry.key);
  }
  std::vector<Shard> shards;
  shards.reserve(by_file.size());
  for (auto& [file, tensors] : by_file) shards.push_back({index.parent_path() / file, std::move(tensors)});
  return shards;
}

}  // namespace

std::vector<Shard> find_shards(const std::filesystem::path& path) {
  const std::filesystem::path file = pathfinder::is_folder(path) ? choose_in(path) : path;
  return pathfinder::lower_case(file.extension().string()) == ".json" ? read_index(file) : std::vector{Shard{file, {}}};
}

}  // namespace cupola::io
