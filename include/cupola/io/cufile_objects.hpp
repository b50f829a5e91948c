#pragma once

// cuFile's handles as values. Each keeps cuFile open for as long as it lives.

#include <cstdint>
#include <filesystem>
#include <vector>

#include "cupola/memory/buffer.hpp"

namespace cupola::io::cufile {

struct FileHandleState;
struct RegistrationState;
struct StreamOperationState;
struct BatchState;

/// A read or write that cuFile has queued on a stream. The last copy waits for it, since cuFile points into it.
class StreamOperation : public Handle<StreamOperation, StreamOperationState> {
 public:
  static constexpr const char* kName = "StreamOperation";

  /// For the library's own use. FileHandle's reads and writes on a stream make one.
  explicit StreamOperation(const std::shared_ptr<StreamOperationState>& state) noexcept : Handle(state, state.get()) {}

  /// Waits, and gives the bytes moved, which are fewer at the end of a file.
  std::size_t wait() const;
};

/// A file registered with cuFile.
class FileHandle : public Handle<FileHandle, FileHandleState> {
 public:
  static constexpr const char* kName = "FileHandle";

  /// Registers a copy of `descriptor`, which should have O_DIRECT for the direct path. `path` is for errors.
  explicit FileHandle(int descriptor, const std::filesystem::path& path = {});

  /// Fills a buffer from `offset` in the file. Gives the bytes read, which are fewer only at the end of the file.
  std::size_t read(const Buffer& target, std::uint64_t offset) const;
  /// Writes all of a buffer at `offset` in the file, and gives the bytes written.
  std::size_t write(const Buffer& source, std::uint64_t offset) const;
  /// Reads in a stream's order, and returns at once.
  StreamOperation read(const Buffer& target, std::uint64_t offset, const Stream& stream) const;
  /// Writes in a stream's order, and returns at once.
  StreamOperation write(const Buffer& source, std::uint64_t offset, const Stream& stream) const;

  /// The CUfileHandle_t.
  void* handle() const noexcept { return raw<void*>(); }

 private:
  explicit FileHandle(const std::shared_ptr<FileHandleState>& state) noexcept;
};

/// Keeps a buffer pinned, which spares direct transfers a copy through cuFile's own buffers.
class Registration : public Handle<Registration, RegistrationState> {
 public:
  static constexpr const char* kName = "Registration";

  /// Keeps the buffer alive and registered until the last copy goes.
  explicit Registration(const Buffer& buffer);
};

/// Reads and writes that cuFile starts together and finishes in any order. The last copy waits for them.
class Batch : public Handle<Batch, BatchState> {
 public:
  static constexpr const char* kName = "Batch";

  /// One read into, or write from, all of `buffer`, at `offset` in the file.
  struct Request {
    FileHandle file;
    Buffer buffer;
    std::uint64_t offset = 0;
    bool write = false;
  };

  /// Starts the requests. There may be as many as the parameter io_batchsize says, which is at most 256.
  explicit Batch(std::vector<Request> requests);

  /// Waits for all of them, and gives the bytes that each moved, in the order of the requests.
  std::vector<std::size_t> wait() const;
  /// Asks cuFile to drop those that have not started. `wait` then throws if it dropped any.
  void cancel() const;

 private:
  explicit Batch(const std::shared_ptr<BatchState>& state) noexcept : Handle(state, state.get()) {}
};

}  // namespace cupola::io::cufile
