#include "io/engine/open_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <random>

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::io {
namespace {

constexpr int kSamples = 16;

/// Whether the page with this byte is cached. What cannot be told counts as cached, for buffered reads always work.
bool is_resident(int descriptor, std::uint64_t offset) {
  // This is asked first because a read, even one that does not wait, starts to bring the file into the cache.
  const auto page = static_cast<std::uint64_t>(getpagesize());
  void* mapped = mmap(nullptr, page, PROT_READ, MAP_SHARED, descriptor, static_cast<off_t>(offset / page * page));
  unsigned char state = 1;
  if (mapped != MAP_FAILED) {
    mincore(mapped, page, &state);
    munmap(mapped, page);
  }
  if ((state & 1) == 0) return false;

  // mincore calls every page cached in a file that the process could not write to.
  char byte = 0;
  const iovec one{&byte, 1};
  return preadv2(descriptor, &one, 1, static_cast<off_t>(offset), RWF_NOWAIT) >= 0 || errno != EAGAIN;
}

}  // namespace

// Without O_NONBLOCK, opening a pipe would wait for its other end before it could be refused.
OpenFile::OpenFile(const std::filesystem::path& path, int flags)
    : path_(path),
      access_(flags & O_ACCMODE),
      appends_((flags & O_APPEND) != 0),
      buffered_(FileDescriptor::open(path, flags | O_NONBLOCK | O_NOCTTY)),
      opened_by_(getpid()) {
  struct stat status{};
  fstat(descriptor(), &status);
  if (S_ISDIR(status.st_mode)) throw FileError("cannot open", path, EISDIR);
  if (lseek(descriptor(), 0, SEEK_CUR) < 0) throw FileError("cannot use offsets in the pipe or terminal", path, ESPIPE);
  fcntl(descriptor(), F_SETFL, flags & O_APPEND);
  id_ = {status.st_dev, status.st_ino};
}

FileDescriptor OpenFile::reopen(int flags) const {
  // Through /proc it is the same file, even if its name has since been given to another.
  return FileDescriptor(open(concat("/proc/self/fd/", descriptor()).c_str(), access_ | flags | O_CLOEXEC));
}

int OpenFile::direct_descriptor() const {
  std::call_once(direct_once_, [this] { direct_ = reopen(O_DIRECT); });
  return direct_.get();
}

std::uint64_t OpenFile::size() const {
  // Unlike fstat, this knows the size of a block device.
  const off_t end = lseek(descriptor(), 0, SEEK_END);
  if (const int cause = errno; end < 0) throw FileError("cannot find the size of", path_, cause);
  return end;
}

bool OpenFile::is_cached(std::uint64_t offset, std::uint64_t size) const {
  // A sample that misses may be read in, so each call takes other pages.
  std::mt19937_64 random(std::chrono::steady_clock::now().time_since_epoch().count());
  const std::uint64_t stride = std::max<std::uint64_t>(size / kSamples, 1);
  int misses = 0;
  for (int sample = 0; sample < kSamples && misses <= kSamples / 4; ++sample) {
    misses += !is_resident(descriptor(), offset + sample * stride + random() % stride);
  }
  return misses <= kSamples / 4;
}

void OpenFile::read(std::byte* target, std::size_t size, std::uint64_t offset) const {
  for (std::size_t done = 0; done < size;) {
    const auto at = static_cast<off_t>(offset + done);
    const ssize_t count = TEMP_FAILURE_RETRY(pread(descriptor(), target + done, size - done, at));
    if (const int cause = errno; count < 0) throw FileError(concat("cannot read at offset ", at, " of"), path_, cause);
    if (count == 0) throw_too_short(std::min<std::uint64_t>(at, this->size()), offset, size);
    done += count;
  }
}

std::byte* OpenFile::read_blocks(std::byte* target, std::size_t size, std::uint64_t offset) const {
  const std::size_t lead = offset % kBlock;
  const std::uint64_t start = offset - lead;
  const std::size_t wanted = lead + size;
  const ssize_t count = pread(direct_descriptor(), target, round_up(wanted, kBlock), static_cast<off_t>(start));
  // What O_DIRECT leaves or refuses is read in the ordinary way, which also reports a true failure.
  if (const std::size_t done = std::max<ssize_t>(count, static_cast<ssize_t>(lead)); done < wanted) {
    read(target + done, wanted - done, start + done);
  }
  return target + lead;
}

void OpenFile::write(const std::byte* source, std::size_t size, std::uint64_t offset, bool direct) const {
  std::size_t done = 0;
  if (direct && (reinterpret_cast<std::uintptr_t>(source) | size | offset) % kBlock == 0) {
    done = std::max<ssize_t>(pwrite(direct_descriptor(), source, size, static_cast<off_t>(offset)), 0);
  }
  while (done < size) {
    const auto at = static_cast<off_t>(offset + done);
    const ssize_t count = TEMP_FAILURE_RETRY(pwrite(descriptor(), source + done, size - done, at));
    if (const int cause = count < 0 ? errno : ENOSPC; count <= 0) {
      throw FileError(concat("cannot write at offset ", at, " of"), path_, cause);
    }
    done += count;
  }
}

void OpenFile::append(const std::byte* source, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor(), source + done, size - done));
    if (const int cause = count < 0 ? errno : ENOSPC; count <= 0) {
      throw FileError(concat("cannot append at offset ", this->size(), " of"), path_, cause);
    }
    done += count;
  }
}

void OpenFile::unshare_after_fork() const {
  if (const pid_t process = getpid(); std::exchange(opened_by_, process) == process) return;
  if (const FileDescriptor own = reopen(O_APPEND)) dup3(own.get(), descriptor(), O_CLOEXEC);
}

void OpenFile::throw_too_short(std::uint64_t end, std::uint64_t offset, std::uint64_t size) const {
  throw FileError(concat("cannot read ", size, " bytes at offset ", offset, ", past the end at offset ", end, " of"),
                  path_, ENODATA);
}

}  // namespace cupola::io
