#pragma once

// Memory that other processes can map.

#include <cstdint>
#include <memory>

namespace cupola::emulator::driver {

/// Tells another process where to find an open file, for as long as this one keeps it open.
struct FileName {
  std::uint32_t format;
  std::int32_t process;
  std::int64_t descriptor;
  std::uint64_t inode;
};

FileName name_file(int descriptor);

class SharedFile {
 public:
  /// A new one, of zeros.
  static std::shared_ptr<SharedFile> create(std::uint64_t size);
  static std::shared_ptr<SharedFile> open(const FileName& name);
  /// Takes over the descriptor.
  explicit SharedFile(int descriptor);
  ~SharedFile();
  SharedFile(const SharedFile&) = delete;

  int descriptor() const { return descriptor_; }
  std::uint64_t inode() const { return name_file(descriptor_).inode; }
  void resize(std::uint64_t size) const;

 private:
  int descriptor_;
};

/// Another descriptor of the same file.
int duplicate(int descriptor);

}  // namespace cupola::emulator::driver
