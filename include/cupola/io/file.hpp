#pragma once

#include <cstdio>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cupola/io/transfer.hpp"
#include "cupola/memory/buffer.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola::io {

struct FileState;

/// What moves a file's bytes.
enum class Backend {
  /// cuFile where storage can reach the GPU directly, and otherwise the ring.
  automatic,
  cufile,
  /// Cupola's own threads, which copy through a ring of pinned memory.
  ring,
};

/// "auto", "cufile" or "ring".
const char* describe(Backend backend) noexcept;
/// The reverse. Throws ValueError, listing the names.
Backend parse_backend(std::string_view name);

/// How a File moves its bytes. The defaults suit most programs.
struct FileOptions {
  Backend backend = Backend::automatic;
  /// Whether the ring goes round the page cache with O_DIRECT. By default it does so for large reads of cold data.
  std::optional<bool> direct;
  /// How many threads move bytes, from 1 to 16. By default as many as this process has CPUs for.
  std::optional<int> threads;
  /// How much a thread of the ring moves at a time: a multiple of 4 KiB, up to 2 MiB.
  std::optional<std::size_t> chunk_size;
};

/// Which bytes one call moves, and whether it waits for them.
struct TransferOptions {
  /// Where in the file. By default where the File's last transfer ended. A write in mode "a" takes none.
  std::optional<std::uint64_t> offset;
  /// By default all of the buffer or, for `read`, the rest of the file.
  std::optional<std::size_t> size;
  /// Makes the transfer part of this stream's work, and the call return at once. `File::sync` reports a failure.
  std::optional<Stream> stream;
  /// Only for a call that blocks.
  Progress progress;
};

/// Some memory, and where in a file its bytes are.
struct Range {
  Buffer buffer;
  std::uint64_t offset = 0;
};

/// A file that moves bytes to and from a GPU's memory or the host's. Threads may share one.
///
/// A transfer starts after the work in its buffer's stream, and after any earlier transfer that it overlaps, in the
/// file or in memory, unless both only read those bytes. A read that the file is too short for is an error.
class File : public Handle<File, FileState> {
 public:
  static constexpr const char* kName = "File";

  /// `mode` is "r", "w", "x" or "a", as for fopen, with "+" to both read and write.
  explicit File(const std::filesystem::path& path, std::string_view mode = "r", const FileOptions& options = {});

  /// The path that it was opened with.
  const std::filesystem::path& path() const;
  /// In bytes, as the file system has it now. Writes under way may not count yet.
  std::uint64_t size() const;
  /// What moves its bytes: `cufile` or `ring`, never `automatic`.
  Backend backend() const;
  /// Why it has that backend, in words.
  const std::string& reason() const;
  /// How the latest transfer went: "cuFile", "buffered" or "O_DIRECT". Before the first it is "".
  const char* method() const;

  /// Where a transfer without an offset starts. After an append it is the end of the file, so it waits for the writes.
  std::uint64_t tell() const;
  /// Moves that position as lseek does, and gives it. SEEK_END waits for the writes under way.
  std::uint64_t seek(std::int64_t offset, int whence = SEEK_SET) const;

  /// Reads into a new buffer on the stream's GPU, on `device`, or else on the current one. With neither an offset nor a
  /// size, it reads the whole file.
  Buffer read(const TransferOptions& options = {}, const std::optional<Device>& device = {}) const;
  /// Reads the whole file in a stream's order.
  Buffer read(const Stream& stream) const { return read({.stream = stream}); }
  /// Reads into the start of `target`, and gives the number of bytes.
  std::size_t read_into(const Buffer& target, const TransferOptions& options = {}) const;
  /// Writes from the start of `source`, and gives the number of bytes. `flush` puts them on the disk.
  std::size_t write(const Buffer& source, const TransferOptions& options = {}) const;

  /// Reads many ranges together. Where two overlap, the later one wins. The options have no `offset` or `size`.
  std::uint64_t read_batch(std::span<const Range> ranges, const TransferOptions& options = {}) const;
  /// Writes many ranges likewise. Both give the number of bytes.
  std::uint64_t write_batch(std::span<const Range> ranges, const TransferOptions& options = {}) const;

  /// Starts `read`, and returns at once. The buffer is filled when the transfer is done.
  std::pair<Buffer, Transfer> read_async(const TransferOptions& options = {},
                                         const std::optional<Device>& device = {}) const;
  /// Starts `read_into`, and returns at once. The options have no `progress`: `Transfer::wait` takes that.
  Transfer read_async(const Buffer& target, const TransferOptions& options = {}) const;
  /// Starts `write` likewise. The source must not change until the transfer is done.
  Transfer write_async(const Buffer& source, const TransferOptions& options = {}) const;
  /// Starts `read_batch` likewise.
  Transfer read_batch_async(std::span<const Range> ranges, const TransferOptions& options = {}) const;
  /// Starts `write_batch` likewise.
  Transfer write_batch_async(std::span<const Range> ranges, const TransferOptions& options = {}) const;

  /// The size that `read` would allocate for these options. Throws where the file is too short.
  std::size_t read_size(const TransferOptions& options = {}) const;

  /// Waits for the transfers under way, and throws the first failure that nobody has been told of.
  void sync() const;
  /// Does `sync`, then waits until what was written is on the disk.
  void flush() const;
  /// Does `sync`, and lets go of the file even if that throws.
  void close();

 private:
  explicit File(const std::shared_ptr<FileState>& state) noexcept : Handle(state, state.get()) {}
};

/// The pinned memory that all files share, in bytes. It stays under 128 MiB.
std::size_t pinned_bytes();
/// Frees what is idle of that memory. The next transfer allocates it again.
void release_pinned_memory();

}  // namespace cupola::io
