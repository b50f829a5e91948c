#pragma once

#include <cstddef>
#include <mutex>
#include <optional>

#include "cupola/io/cufile_objects.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/files.hpp"
#include "io/engine/footprint.hpp"

namespace cupola::io {

/// What O_DIRECT wants of addresses, offsets and sizes.
inline constexpr std::size_t kBlock = 4096;

/// The offset that stands for the end of a file, in the lock that appends take.
inline constexpr std::int64_t kAppendOffset = INT64_MAX - 1;

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) { return (value + step - 1) / step * step; }

/// A file's descriptors, and the system calls on them. Each moves all of its bytes or throws, naming path and offset.
class OpenFile {
 public:
  OpenFile(const std::filesystem::path& path, int flags);

  const std::filesystem::path& path() const noexcept { return path_; }
  FileId id() const noexcept { return id_; }
  /// Whether it was opened with O_APPEND.
  bool appends() const noexcept { return appends_; }
  int descriptor() const noexcept { return buffered_.get(); }
  /// A second descriptor with O_DIRECT, or -1 where the file system has none.
  int direct_descriptor() const;
  std::uint64_t size() const;
  /// Whether most of a range is in the page cache, judged by a few samples.
  bool is_cached(std::uint64_t offset, std::uint64_t size) const;

  void read(std::byte* target, std::size_t size, std::uint64_t offset) const;
  /// Reads the whole blocks that hold a range into aligned memory. Gives the address of the range's first byte.
  std::byte* read_blocks(std::byte* target, std::size_t size, std::uint64_t offset) const;
  /// `direct` applies where all is aligned.
  void write(const std::byte* source, std::size_t size, std::uint64_t offset, bool direct) const;
  void append(const std::byte* source, std::size_t size) const;
  /// A forked child shares its parent's open file description, and so its locks. This gives it one of its own.
  void unshare_after_fork() const;

  [[noreturn]] void throw_too_short(std::uint64_t end, std::uint64_t offset, std::uint64_t size) const;

  /// Set where cuFile moves the bytes.
  std::optional<cufile::FileHandle> registered;
  /// What File::method gives.
  mutable std::atomic<const char*> method{""};

 private:
  FileDescriptor reopen(int flags) const;

  std::filesystem::path path_;
  int access_;
  bool appends_;
  FileDescriptor buffered_;
  FileId id_;
  mutable pid_t opened_by_;
  mutable std::once_flag direct_once_;
  mutable FileDescriptor direct_;
};

}  // namespace cupola::io
