#pragma once

#include <atomic>

#include "cupola/io/cufile_objects.hpp"
#include "cupola/support/files.hpp"
#include "io/cufile/driver.hpp"

namespace cupola::io::cufile {

struct FileHandleState {
  ~FileHandleState();

  /// Moves `size` bytes at `base + skip`, going on after short counts. The memory's context must be current.
  std::size_t move(bool write, CUdeviceptr base, std::size_t skip, std::size_t size, std::uint64_t offset) const;
  /// Throws for `code`, which is an errno or one of cuFile's.
  [[noreturn]] void fail(int code, bool write, std::uint64_t offset) const;

  Session session;
  FileDescriptor descriptor;
  std::filesystem::path path;
  CUfileHandle_t handle = nullptr;
};

/// Makes the context of a buffer's GPU current, where it has one.
class BufferScope {
 public:
  explicit BufferScope(const Buffer& buffer);

 private:
  std::optional<ContextScope> scope_;
};

}  // namespace cupola::io::cufile
