#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "api/cufile.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"

namespace cupola::api::cufile_log {
namespace {

constexpr std::size_t kMostRead = 1 << 16;

struct Log {
  std::mutex mutex;
  FileDescriptor memory;
  FileDescriptor file;
  off_t position = 0;

  int descriptor() const noexcept { return file ? file.get() : memory.get(); }

  void skip() noexcept {
    // cuFile appends, so emptying the log in memory keeps it small.
    if (!file && memory && ftruncate(memory.get(), 0) == 0) {
      position = 0;
    } else {
      position = std::max<off_t>(lseek(descriptor(), 0, SEEK_END), 0);
    }
  }
};

Log& log() {
  static Log& instance = *new Log;
  return instance;
}

}  // namespace

void follow(const std::filesystem::path& path) {
  const std::lock_guard lock(log().mutex);
  log().file = FileDescriptor(open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666));
  log().skip();
}

std::filesystem::path follow_memory() {
  const std::lock_guard lock(log().mutex);
  if (!log().memory) log().memory = FileDescriptor(memfd_create("cufile.log", MFD_CLOEXEC));
  log().file = FileDescriptor();
  log().skip();
  return log().memory ? concat("/proc/self/fd/", log().memory.get()) : "/dev/null";
}

void skip() noexcept {
  if (process::forked()) return;
  const std::lock_guard lock(log().mutex);
  log().skip();
}

std::string take_error() {
  if (process::forked()) return {};
  const std::lock_guard lock(log().mutex);
  std::string text(kMostRead, '\0');
  text.resize(std::max<ssize_t>(pread(log().descriptor(), text.data(), text.size(), log().position), 0));
  log().skip();
  // " 25-12-2026 13:21:29:377 [pid=7 tid=7] ERROR  cufio-fs:338 the message". The first is the cause of the rest.
  constexpr std::string_view level = "] ERROR ";
  for (const std::string_view line : split(text, '\n')) {
    if (const std::size_t at = line.find(level); at != std::string_view::npos) {
      return std::string(trim(line.substr(at + level.size())));
    }
  }
  return {};
}

}  // namespace cupola::api::cufile_log
