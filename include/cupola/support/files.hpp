#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>

namespace cupola {

/// Owns a file descriptor.
class FileDescriptor {
 public:
  /// Takes `number` over, to close it. With -1 it holds none.
  explicit FileDescriptor(int number = -1) noexcept : number_(number) {}
  /// Opens `path` with open(2)'s flags, and closes it on exec. Throws FileError.
  static FileDescriptor open(const std::filesystem::path& path, int flags, unsigned mode = 0666);

  /// Leaves `other` holding none.
  FileDescriptor(FileDescriptor&& other) noexcept : number_(other.release()) {}
  /// Swaps the two, so that `other` closes the old one.
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  /// The descriptor, which stays this object's, or -1.
  int get() const noexcept { return number_; }
  /// Gives the descriptor up without closing it.
  int release() noexcept { return std::exchange(number_, -1); }
  /// Whether it holds one.
  explicit operator bool() const noexcept { return number_ >= 0; }

 private:
  int number_;
};

/// All the bytes of a file. Throws FileError, with EFBIG for a file above `limit` bytes.
std::string read_file(const std::filesystem::path& path, std::uint64_t limit = std::uint64_t{4} << 30);

}  // namespace cupola
