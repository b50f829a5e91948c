// A disk that misbehaves as `disk` says.

#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

#include "file_test.hpp"

using cupola::io::disk;

namespace {

ssize_t call_disk(long number, int descriptor, const void* data, std::size_t size, off_t offset) {
  ++disk.calls;
  ++disk.busy;
  while (offset == disk.held_offset) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  std::this_thread::sleep_for(std::chrono::milliseconds(disk.delay_ms));
  size = std::min<std::size_t>(size, disk.most);
  if (disk.bad_offset > offset) size = std::min<std::size_t>(size, disk.bad_offset - offset);
  const ssize_t count =
      offset == disk.bad_offset ? (errno = disk.error, -1) : syscall(number, descriptor, data, size, offset);
  --disk.busy;
  return count;
}

}  // namespace

// The library's calls reach these rather than the C library's.
ssize_t fake_pread(int descriptor, void* data, std::size_t size, off_t offset) asm("pread");
ssize_t fake_pwrite(int descriptor, const void* data, std::size_t size, off_t offset) asm("pwrite");
ssize_t fake_pread(int descriptor, void* data, std::size_t size, off_t offset) {
  return call_disk(SYS_pread64, descriptor, data, size, offset);
}
ssize_t fake_pwrite(int descriptor, const void* data, std::size_t size, off_t offset) {
  return call_disk(SYS_pwrite64, descriptor, data, size, offset);
}
int fake_close(int descriptor) asm("close");
int fake_close(int descriptor) {
  const auto result = static_cast<int>(syscall(SYS_close, descriptor));
  const int error = disk.close_error.exchange(0);
  return error ? (errno = error, -1) : result;
}
