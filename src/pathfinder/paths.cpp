#include "pathfinder/paths.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <memory>

#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"

namespace cupola::pathfinder {

std::optional<FileId> file_id(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return std::nullopt;
  return FileId{status.st_dev, status.st_ino};
}

bool same_file(const Path& one, const Path& other) {
  if (one == other) return true;
  const std::optional<FileId> id = file_id(one);
  return id && id == file_id(other);
}

bool is_folder(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored);
}

bool is_present(const Path& path) { return file_id(path).has_value(); }

Path tidy(const Path& path) {
  std::error_code error;
  Path result = std::filesystem::absolute(path, error);
  if (error) return path;
  const Path plain = result.lexically_normal();
  const bool climbs = result.native().find("..") != std::string::npos;
  result = climbs && !same_file(plain, result) ? resolve(result) : plain;
  return result.has_filename() ? result : result.parent_path();
}

Path resolve(const Path& path) {
  std::error_code error;
  const Path result = std::filesystem::canonical(path, error);
  return error ? path : result;
}

std::optional<Path> strip_tail(const Path& path, std::string_view tail) {
  const std::string_view text = path.native();
  if (text.size() <= tail.size() || !text.ends_with(tail) || text[text.size() - tail.size() - 1] != '/') {
    return std::nullopt;
  }
  return Path(text.substr(0, std::max<std::size_t>(text.size() - tail.size() - 1, 1)));
}

std::vector<std::string> list_folder(const Path& folder) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  while (const dirent* entry = stream ? ::readdir(stream.get()) : nullptr) names.emplace_back(entry->d_name);
  std::ranges::sort(names);
  return names;
}

std::string read_start(const Path& file, std::size_t limit) {
  // Without O_NONBLOCK, opening a pipe would wait for ever. Reading one at an offset then fails.
  const FileDescriptor descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!descriptor || ::fstat(descriptor.get(), &status) != 0) return {};
  std::string bytes(status.st_size > 0 ? std::min<std::size_t>(limit, status.st_size) : 4096, '\0');
  bytes.resize(std::max<ssize_t>(TEMP_FAILURE_RETRY(::pread(descriptor.get(), bytes.data(), bytes.size(), 0)), 0));
  return bytes;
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

std::vector<std::string_view> words(std::string_view list) {
  return list.empty() ? std::vector<std::string_view>{} : split(list, ' ');
}

bool has_word(std::string_view list, std::string_view word) {
  return list.find(word) != std::string_view::npos && std::ranges::count(words(list), word) > 0;
}

std::string replace_all(std::string_view text, std::string_view old_text, std::string_view new_text) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(old_text)) != std::string_view::npos;) {
    result.append(text.substr(0, at)).append(new_text);
    text.remove_prefix(at + old_text.size());
  }
  return result.append(text);
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::string shell_quote(std::string_view text) {
  constexpr std::string_view safe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-=+";
  const bool plain = text.find_first_not_of(safe) == std::string_view::npos;
  return plain && !text.empty() ? std::string(text) : concat('\'', replace_all(text, "'", "'\\''"), '\'');
}

}  // namespace cupola::pathfinder
