#include "pathfinder/patterns.hpp"

#include <algorithm>

namespace cupola::pathfinder {

std::optional<Path> strip_tail(const Path& path, std::string_view tail) {
  const std::string_view text = path.native();
  if (text.size() <= tail.size() || !text.ends_with(tail) || text[text.size() - tail.size() - 1] != '/') {
    return std::nullopt;
  }
  return Path(text.substr(0, std::max<std::size_t>(text.size() - tail.size() - 1, 1)));
}

std::vector<Numbered> numbered(const std::vector<std::string>& names, std::string_view pattern) {
  const std::string_view before = pattern.substr(0, pattern.find('#'));
  const std::string_view after = pattern.substr(before.size() + 1);
  std::vector<Numbered> fits;
  for (const std::string_view name : names) {
    if (name.size() < pattern.size() || !name.starts_with(before) || !name.ends_with(after)) continue;
    if (const auto version = Version::parse(name.substr(before.size(), name.size() - before.size() - after.size()))) {
      fits.push_back({*version, std::string(name)});
    }
  }
  std::ranges::sort(fits, std::greater(), &Numbered::version);
  return fits;
}

std::vector<Path> expand(const Path& root, std::string_view pattern) {
  const std::size_t mark = pattern.find('#');
  if (mark == std::string_view::npos) {
    const Path folder = pattern.empty() ? root : root / pattern;
    return is_folder(folder) ? std::vector{folder} : std::vector<Path>{};
  }
  const std::size_t start = pattern.rfind('/', mark) + 1;
  const std::size_t end = std::min(pattern.find('/', mark), pattern.size());
  const Path parent = root / pattern.substr(0, start);
  std::vector<Path> folders;
  for (const Numbered& fit : numbered(list_folder(parent), pattern.substr(start, end - start))) {
    for (Path& folder : expand(parent / fit.name, pattern.substr(std::min(end + 1, pattern.size())))) {
      folders.push_back(std::move(folder));
    }
  }
  return folders;
}

std::optional<Version> leading_version(std::string_view text) {
  text = text.substr(0, text.find_first_not_of("0123456789."));
  return Version::parse(text.substr(0, text.find_last_not_of('.') + 1));
}

}  // namespace cupola::pathfinder
