#include "compiler/cache/dependencies.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <utility>

#include "compiler/cache/digest.hpp"
#include "compiler/cache/record.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/support/files.hpp"

namespace cupola::compiler {
namespace {

using std::chrono::nanoseconds;

/// Above the coarsest clock of any file system, which is two seconds.
constexpr std::chrono::seconds kRecent{3};
constexpr std::size_t kStampSize = 4 * sizeof(std::uint64_t);
/// No file has this name.
constexpr const char* kFolderItself = "/";

nanoseconds now() noexcept { return std::chrono::system_clock::now().time_since_epoch(); }
nanoseconds since_epoch(const timespec& time) { return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec); }

const nanoseconds library_loaded = now();

bool is_absence(int error) { return error == ENOENT || error == ENOTDIR; }

/// "" where the compiler would find no file, and nothing for what cannot be watched, such as a pipe.
std::optional<std::string> stamp(int folder, const char* name, struct stat& status) {
  if (::fstatat(folder, name, &status, 0) != 0)
    return is_absence(errno) ? std::optional<std::string>("") : std::nullopt;
  if (S_ISDIR(status.st_mode)) return "";
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return RecordWriter()
      .number(status.st_ino)
      .number(status.st_size)
      .number(since_epoch(status.st_mtim).count())
      .number(since_epoch(status.st_ctim).count())
      .bytes();
}

std::optional<std::string> try_read(const std::string& path) {
  try {
    return read_file(path, kSourceLimit);
  } catch (const FileError&) {
    return std::nullopt;
  }
}

FileDescriptor open_folder(const std::string& folder) {
  return FileDescriptor(::open(folder.empty() ? "." : folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

std::string folder_stamp(const FileDescriptor& folder) {
  struct stat status{};
  ::fstat(folder.get(), &status);
  return RecordWriter().number(status.st_ino).bytes();
}

}  // namespace

std::optional<Dependencies::File> Dependencies::read(const std::string& folder, const std::string& name,
                                                     std::string_view known) {
  const auto [entry, is_new] = states.try_emplace(folder);
  if (is_new ? !open_folder(folder) && is_absence(errno) : entry->second.empty()) return std::nullopt;

  const std::string path = folder + name;
  struct stat status{};
  const std::optional<std::string> found = stamp(AT_FDCWD, path.c_str(), status);
  std::string& state = entry->second[name] = found.value_or("");
  in_doubt |= !found;
  if (found ? found->empty() : status.st_mode == 0) return std::nullopt;
  if (found && *found == known) return File{.state = state};
  // Reading a pipe or a device might never end.
  if (!found) return File{.problem = path == "/dev/null" ? "" : path + " is not a regular file"};

  try {
    std::string text = read_file(path, kSourceLimit);
    // The files of /proc and its like change without a trace, and give themselves away by their size.
    in_doubt |= std::cmp_not_equal(text.size(), status.st_size);
    if (since_epoch(status.st_ctim) + kRecent > now()) state += sha256(text);
    return File{std::move(text), state};
  } catch (const FileError& error) {
    in_doubt = true;
    return File{.problem = error.what()};
  }
}

void Dependencies::watch_folder(const std::string& folder) {
  states[folder][kFolderItself] = folder_stamp(open_folder(folder));
}

void Dependencies::watch_tool(const std::filesystem::path& path) {
  struct stat status{};
  const std::optional<std::string> found = stamp(AT_FDCWD, path.c_str(), status);
  // If it was upgraded while this process ran, the copy in memory may be the old one.
  if (!found || since_epoch(status.st_ctim) > library_loaded) in_doubt = true;
  states[path.parent_path() / ""][path.filename()] = found.value_or("");
}

bool Dependencies::unchanged() const {
  for (const auto& [folder, names] : states) {
    // Paths are long, and walking them once a folder halves the time.
    const FileDescriptor base = open_folder(folder);
    if (names.empty() ? base || !is_absence(errno) : !base) return false;
    for (const auto& [name, state] : names) {
      if (name == kFolderItself) {
        if (folder_stamp(base) != state) return false;
        continue;
      }
      struct stat status{};
      if (stamp(base.get(), name.c_str(), status) != std::string_view(state).substr(0, kStampSize)) return false;
      if (state.size() <= kStampSize) continue;
      const std::optional<std::string> text = try_read(folder + name);
      if (!text || sha256(*text) != state.substr(kStampSize)) return false;
    }
  }
  return true;
}

}  // namespace cupola::compiler
