#include "compiler/source/search_path.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <set>

namespace cupola::compiler {

std::optional<std::pair<std::uint64_t, std::uint64_t>> identity_of_folder(const std::string& folder) {
  struct stat status{};
  if (::stat(folder.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

SearchPath::SearchPath(const std::vector<std::filesystem::path>& users,
                       const std::vector<std::filesystem::path>& toolkits) {
  std::set<std::pair<std::uint64_t, std::uint64_t>> seen;
  for (const auto* paths : {&users, &toolkits}) {
    for (const std::filesystem::path& path : *paths) {
      const auto identity = identity_of_folder(path);
      const bool is_repeated = identity && !seen.insert(*identity).second;
      if (is_repeated) continue;
      // Programs written for cuda.core name the toolkit's folders themselves.
      const bool in_toolkit = std::ranges::any_of(
          toolkits, [&](const auto& folder) { return identity && identity == identity_of_folder(folder); });
      folders_.push_back({path / "", in_toolkit, folders_.size() + 1});
    }
  }
}

std::vector<Place> SearchPath::places(const Includes::Header& header, const Place& from, bool look_beside) const {
  if (header.name.starts_with('/')) return {{header.name}};
  const bool continues = header.is_next && from.next;
  std::vector<Place> places;
  if (header.quoted && look_beside && !continues) places.push_back({from.folder() + header.name, from.in_toolkit, 0});
  for (std::size_t index = continues ? *from.next : 0; index < folders_.size(); ++index) {
    places.push_back(folders_[index]);
    places.back().path += header.name;
  }
  return places;
}

std::vector<std::filesystem::path> SearchPath::folders() const {
  std::vector<std::filesystem::path> paths;
  paths.reserve(folders_.size());
  for (const Place& folder : folders_)
    paths.emplace_back(folder.path.substr(0, std::max<std::size_t>(folder.path.size() - 1, 1)));
  return paths;
}

}  // namespace cupola::compiler
