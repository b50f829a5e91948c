#include "driver/core/shared_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "cupola/support/text.hpp"
#include "driver/core/status.hpp"

namespace cupola::emulator::driver {
namespace {

/// "CUP", and version 1.
constexpr std::uint32_t kFormat = 0x43555001;

}  // namespace

FileName name_file(int descriptor) {
  struct stat status{};
  require(fstat(descriptor, &status) == 0);
  return {kFormat, getpid(), descriptor, status.st_ino};
}

std::shared_ptr<SharedFile> SharedFile::create(std::uint64_t size) {
  const int descriptor = memfd_create("cupola-emulator", MFD_CLOEXEC);
  if (descriptor < 0) fail(CUDA_ERROR_OUT_OF_MEMORY, concat("cannot make a memory file: ", std::strerror(errno)));
  auto file = std::make_shared<SharedFile>(descriptor);
  file->resize(size);
  return file;
}

std::shared_ptr<SharedFile> SharedFile::open(const FileName& name) {
  if (name.format != kFormat) fail(CUDA_ERROR_INVALID_HANDLE, "the handle is not from an emulated GPU");
  const std::string path = concat("/proc/", name.process, "/fd/", name.descriptor);
  // The descriptor may stand for another file by now.
  struct stat status{};
  const bool is_same = stat(path.c_str(), &status) == 0 && status.st_ino == name.inode;
  const int descriptor = is_same ? ::open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
  if (descriptor < 0)
    fail(CUDA_ERROR_INVALID_HANDLE, concat("process ", name.process, " no longer offers this handle"));
  return std::make_shared<SharedFile>(descriptor);
}

SharedFile::SharedFile(int descriptor) : descriptor_(descriptor) {}

SharedFile::~SharedFile() { close(descriptor_); }

void SharedFile::resize(std::uint64_t size) const {
  require(ftruncate(descriptor_, static_cast<off_t>(size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
}

int duplicate(int descriptor) {
  const int result = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  require(result >= 0, errno == EBADF ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_OPERATING_SYSTEM);
  return result;
}

}  // namespace cupola::emulator::driver
