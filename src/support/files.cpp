#include "cupola/support/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

FileDescriptor FileDescriptor::open(const std::filesystem::path& path, int flags, unsigned mode) {
  if (path.native().find('\0') != std::string::npos) throw ValueError("a path cannot contain a NUL character");
  const int number = static_cast<int>(TEMP_FAILURE_RETRY(::open(path.c_str(), flags | O_CLOEXEC, mode)));
  if (number < 0) {
    const int cause = errno;
    throw FileError("cannot open", path, cause);
  }
  return FileDescriptor(number);
}

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) ::close(number_);
}

std::string read_file(const std::filesystem::path& path, std::uint64_t limit) {
  const auto too_large = [&] {
    return FileError(concat("cannot read above ", format_bytes(limit), " of"), path, EFBIG);
  };
  const FileDescriptor file = FileDescriptor::open(path, O_RDONLY);
  struct stat status{};
  ::fstat(file.get(), &status);
  if (std::cmp_greater(status.st_size, limit)) throw too_large();

  // The size is only a hint: pipes and files in /proc report none.
  std::string bytes(std::max<std::size_t>(status.st_size + 1, 4096), '\0');
  for (std::size_t filled = 0;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(file.get(), bytes.data() + filled, bytes.size() - filled));
    if (count < 0) {
      const int cause = errno;
      throw FileError("cannot read", path, cause);
    }
    filled += count;
    if (filled > limit) throw too_large();
    if (count == 0) {
      bytes.resize(filled);
      return bytes;
    }
    if (filled == bytes.size()) bytes.resize(filled * 2);
  }
}

}  // namespace cupola
