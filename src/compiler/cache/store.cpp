#include "compiler/cache/store.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <vector>

#include "compiler/cache/digest.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"

namespace cupola::compiler {
namespace {

namespace fs = std::filesystem;

/// A write takes moments, so a temporary file this old has lost its writer.
constexpr std::time_t kAbandonedSeconds = 3600;
constexpr std::size_t kShardLength = 2;

using File = Store::File;

[[noreturn]] void fail(const char* action, const fs::path& path) { throw FileError(action, path, errno); }

/// Others may add and remove files meanwhile.
std::vector<fs::path> list(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error)) paths.push_back(*at);
  return paths;
}

bool is_hex_name(const fs::path& path, std::size_t length) {
  const std::string name = path.filename();
  return name.size() == length && name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::vector<File> entries_in(const fs::path& root) {
  std::vector<File> files;
  for (const fs::path& shard : list(root / "entries")) {
    if (!is_hex_name(shard, kShardLength)) continue;
    for (fs::path& path : list(shard)) {
      struct stat status{};
      if (!is_hex_name(path, 2 * kDigestSize - kShardLength) || ::lstat(path.c_str(), &status) != 0) continue;
      files.push_back({{status.st_atim.tv_sec, status.st_atim.tv_nsec},
                       static_cast<std::uint64_t>(status.st_size),
                       std::move(path)});
    }
  }
  return files;
}

Store::Usage total(const std::vector<File>& files) {
  Store::Usage usage{.entries = files.size()};
  for (const File& file : files) usage.bytes += file.size;
  return usage;
}

bool remove_file(const fs::path& path) {
  if (::unlink(path.c_str()) == 0) return true;
  if (errno != ENOENT) fail("cannot remove", path);
  return false;
}

/// Most mounts do not keep access times, and the kernel's own clock is too coarse to order uses by.
void mark_used(const fs::path& path) {
  timespec times[2] = {{}, {.tv_nsec = UTIME_OMIT}};
  ::clock_gettime(CLOCK_REALTIME, &times[0]);
  ::utimensat(AT_FDCWD, path.c_str(), times, 0);
}

void make_folder(const fs::path& path, mode_t mode) {
  if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  if (errno == ENOENT && path.has_parent_path()) {
    make_folder(path.parent_path(), mode);
    if (::mkdir(path.c_str(), mode) == 0 || errno == EEXIST) return;
  }
  fail("cannot create", path);
}

mode_t folder_mode(Store::Access access) { return access == Store::Access::owner ? S_IRWXU : ACCESSPERMS; }

}  // namespace

void write_all(int file, std::string_view bytes, const fs::path& path) {
  // Past this limit a write would not fail but end the process, with SIGXFSZ.
  if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes.size() > limit.rlim_cur) {
    throw FileError("cannot write", path, EFBIG);
  }
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(file, bytes.data(), bytes.size()));
    if (count < 0) fail("cannot write", path);
    bytes.remove_prefix(count);
  }
}

fs::path Store::path_of(std::string_view key) const {
  const std::string name = to_hex(sha256(key));
  return root_ / "entries" / name.substr(0, kShardLength) / name.substr(kShardLength);
}

void Store::create() const {
  make_folder(root_ / "entries", folder_mode(access_));
  make_folder(root_ / "tmp", S_IRWXU);
}

std::optional<std::string> Store::get(std::string_view key) const {
  const fs::path path = path_of(key);
  if (::access(path.c_str(), F_OK) != 0 && errno == ENOENT) return std::nullopt;  // Spares a miss the exception.
  try {
    std::string value = read_file(path);
    mark_used(path);
    return value;
  } catch (const FileError& error) {
    if (error.code() != ENOENT) throw;
    return std::nullopt;
  }
}

void Store::put(std::string_view key, std::string_view value) const {
  const fs::path path = path_of(key);
  create();
  make_folder(path.parent_path(), folder_mode(access_));
  std::string temporary = root_ / "tmp" / "entry-XXXXXX";
  const FileDescriptor file(::mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) fail("cannot create", temporary);
  try {
    write_all(file.get(), value, temporary);
    if (access_ == Access::shared && ::fsync(file.get()) != 0) fail("cannot write", temporary);
    mark_used(temporary);
    if (::rename(temporary.c_str(), path.c_str()) != 0) fail("cannot write", path);
  } catch (const FileError&) {
    ::unlink(temporary.c_str());
    throw;
  }
}

bool Store::erase(std::string_view key) const { return remove_file(path_of(key)); }

std::uint64_t Store::size_of(std::string_view key) const {
  struct stat status{};
  return ::lstat(path_of(key).c_str(), &status) == 0 ? status.st_size : 0;
}

std::vector<File> Store::newest_first() const {
  std::vector<File> files = entries_in(root_);
  std::ranges::sort(files, std::greater(), &File::used);
  return files;
}

bool Store::remove_if_unused(const File& file) {
  struct stat status{};
  return ::lstat(file.path.c_str(), &status) == 0 &&
         std::pair(status.st_atim.tv_sec, status.st_atim.tv_nsec) == file.used && remove_file(file.path);
}

Store::Usage Store::usage() const { return total(entries_in(root_)); }

Store::Usage Store::trim(std::uint64_t bytes) const {
  remove_abandoned();
  const std::vector<File> files = newest_first();
  Usage left = total(files);
  for (auto file = files.rbegin(); left.bytes > bytes; ++file) {
    remove_file(file->path);
    left.bytes -= file->size;
    --left.entries;
  }
  return left;
}

std::uint64_t Store::clear() const {
  remove_abandoned();
  std::uint64_t count = 0;
  for (const File& file : entries_in(root_)) count += remove_file(file.path);
  return count;
}

void Store::remove_abandoned() const {
  for (const fs::path& path : list(root_ / "tmp")) {
    struct stat status{};
    if (path.filename().native().starts_with("entry-") && ::lstat(path.c_str(), &status) == 0 &&
        status.st_mtime + kAbandonedSeconds < std::time(nullptr)) {
      ::unlink(path.c_str());
    }
  }
}

}  // namespace cupola::compiler
