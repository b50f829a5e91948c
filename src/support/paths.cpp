#include "support/paths.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "cupola/support/files.hpp"

namespace cupola {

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

Path installed_path(const Path& name) {
  static constexpr char kInThisLibrary = 0;
  Dl_info self{};
  dladdr(&kInThisLibrary, &self);
  const Path libraries = resolve(self.dli_fname).parent_path();
  const Path installed = libraries / "cupola" / name;
  return is_present(installed) ? installed : libraries / name;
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

}  // namespace cupola
