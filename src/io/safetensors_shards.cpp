#include <algorithm>
#include <cerrno>
#include <set>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "io/json.hpp"
#include "io/safetensors_format.hpp"
#include "support/decode.hpp"
#include "support/paths.hpp"
#include "support/strings.hpp"

namespace cupola::io {
namespace {

std::vector<Shard> read_index(const std::filesystem::path& index) {
  const Json root = Json::parse(decode_text(read_file(index, SafetensorsHeader::kLargest), index.string()), index);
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

/// Whether a name ends as "-00001-of-00002.safetensors" does, and counts more shards than one.
bool is_one_of_many(std::string_view name) {
  const std::vector<std::string_view> words = split(name.substr(0, name.rfind('.')), '-');
  const std::size_t count = words.size();
  return count > 3 && words[count - 2] == "of" && parse_unsigned(words[count - 3]) &&
         parse_unsigned(split(words.back(), '.').front()) > 1U;
}

/// The checkpoints among `names` where no index is a plain one: each index of a variant, such as
/// "model.safetensors.index.fp16.json", whose shards are there, and each file that is no such shard.
std::vector<std::string> variants_and_files(const std::filesystem::path& folder,
                                            const std::vector<std::string>& names) {
  std::set<std::filesystem::path> files;
  for (const std::string& name : names) {
    if (name.ends_with(".safetensors")) files.insert(folder / name);
  }
  std::vector<std::string> found;
  for (const std::string& name : names) {
    if (name.find(".safetensors.index.") == std::string::npos || !name.ends_with(".json")) continue;
    const std::vector<Shard> shards = read_index(folder / name);
    for (const Shard& shard : shards) files.erase(shard.path);
    if (std::ranges::any_of(shards, is_present, &Shard::path)) found.push_back(name);
  }
  for (const std::filesystem::path& file : files) found.push_back(file.filename());
  return found;
}

std::filesystem::path choose_in(const std::filesystem::path& folder) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
  std::vector<std::string> found = names;
  std::erase_if(found, [](const std::string& name) { return !name.ends_with(".safetensors.index.json"); });
  if (found.empty()) found = variants_and_files(folder, names);

  if (found.empty()) throw FileError("there is no safetensors file in", folder, ENOENT);
  if (found.size() > 1) {
    throw ValueError(concat(folder, " holds ", join(found, ", ", 4), "; give the path of the one to load"));
  }
  if (is_one_of_many(found.front())) {
    throw ValueError(concat(folder, " holds the shard ", found.front(),
                            " without the others or their index; to load only that shard, give its path"));
  }
  return folder / found.front();
}

}  // namespace

std::vector<Shard> find_shards(const std::filesystem::path& path) {
  const std::filesystem::path file = is_folder(path) ? choose_in(path) : path;
  return lower_case(file.extension().string()) == ".json" ? read_index(file) : std::vector{Shard{file, {}}};
}

}  // namespace cupola::io
