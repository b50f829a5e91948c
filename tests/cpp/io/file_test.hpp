#pragma once

#include <array>
#include <atomic>

#include "cupola/io/file.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "scratch.hpp"
#include "testing.hpp"

namespace cupola::io {

/// How the disk misbehaves.
struct Disk {
  std::atomic<std::size_t> most = SIZE_MAX;
  std::atomic<off_t> bad_offset = -1;
  std::atomic<int> error = EIO;
  std::atomic<int> close_error = 0;
  std::atomic<int> delay_ms = 0;
  /// Holds every read and write at this offset back, until it changes.
  std::atomic<off_t> held_offset = -1;
  std::atomic<int> calls = 0;
  std::atomic<int> busy = 0;
};

inline Disk disk;

inline constexpr std::size_t kMiB = 1 << 20;

enum class Form { blocking, future, ordered };
inline constexpr std::array kForms{Form::blocking, Form::future, Form::ordered};

class FileTest : public FakeDriverTest {
 protected:
  ~FileTest() override {
    disk.most = SIZE_MAX;
    disk.bad_offset = -1;
    disk.error = EIO;
    disk.delay_ms = 0;
    disk.held_offset = -1;
    set_host_hooks({});
    release_pinned_memory();
    EXPECT_EQ(pinned_bytes(), 0U);
  }

  Buffer on_gpu(const std::string& bytes) const {
    Buffer buffer = allocate(bytes.size(), stream);
    buffer.copy_from(bytes, stream);
    return buffer;
  }

  std::string bytes_of(const Buffer& buffer) const {
    std::string bytes(buffer.size(), '\0');
    buffer.copy_to(bytes, stream);
    return bytes;
  }

  static Buffer on_host(std::string& bytes) {
    return Buffer::borrow(reinterpret_cast<CUdeviceptr>(bytes.data()), bytes.size());
  }

  /// Moves a buffer in one of the three forms, and waits.
  void move(const File& file, bool write, const Buffer& buffer, std::uint64_t offset, Form form) const {
    TransferOptions options{.offset = offset};
    if (form == Form::ordered) options.stream = stream;
    if (form == Form::future) {
      EXPECT_EQ((write ? file.write_async(buffer, options) : file.read_async(buffer, options)).wait(), buffer.size());
    } else {
      EXPECT_EQ(write ? file.write(buffer, options) : file.read_into(buffer, options), buffer.size());
    }
    file.sync();
  }

  Scratch scratch;
  Stream stream = Device(0).create_stream();
};

}  // namespace cupola::io
