#include "io/engine/append.hpp"

#include <fcntl.h>

#include <cerrno>
#include <thread>

namespace cupola::io {
namespace {

constexpr std::chrono::microseconds kPauseForLock{200};
constexpr std::chrono::milliseconds kPauseForStop{10};

/// On a byte that no file reaches, so that it is in the way of no lock on data.
struct flock append_lock(short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = kAppendOffset, .l_len = 1};
}

/// False while another append has the lock. Where the file system has no locks, or a program has locked the whole file
/// and so may be waiting for this very write, the append goes on without.
bool try_lock(int descriptor) {
  struct flock lock = append_lock(F_WRLCK);
  if (fcntl(descriptor, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES)) return true;
  if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0) return true;
  return lock.l_type != F_UNLCK && lock.l_start != kAppendOffset;
}

}  // namespace

void Append::lock() {
  const std::lock_guard guard(mutex_);
  // Written only once, since `unlock` reads it without the mutex.
  if (locked_) return;
  locked_ = true;
  file_.unshare_after_fork();
  while (!try_lock(file_.descriptor()) && !state_.is_stopped()) std::this_thread::sleep_for(kPauseForLock);
}

void Append::write(std::size_t number, const std::byte* source, std::size_t size) {
  std::unique_lock guard(mutex_);
  while (!written_.wait_for(guard, kPauseForStop, [&] { return next_ == number; })) state_.check();
  guard.unlock();
  file_.append(source, size);
  guard.lock();
  ++next_;
  written_.notify_all();
}

void Append::unlock() noexcept {
  struct flock lock = append_lock(F_UNLCK);
  if (locked_) fcntl(file_.descriptor(), F_OFD_SETLK, &lock);
}

}  // namespace cupola::io
