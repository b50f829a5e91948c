#include "support/replacement.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "cupola/support/error.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

Replacement::Replacement(const Path& target)
    : target_(std::filesystem::absolute(resolve(target))),
      path_(target_.parent_path() / concat(".cupola-", hex(std::random_device()()), ".tmp")) {
  if (struct stat old{}; ::stat(target_.c_str(), &old) == 0) {
    if (S_ISDIR(old.st_mode)) throw FileError("cannot write", target, EISDIR);
    if (!S_ISREG(old.st_mode)) throw ValueError(concat(target, " is not a regular file"));
    if (::access(target_.c_str(), W_OK) != 0) throw FileError("cannot write", target, errno);
    mode_ = old.st_mode & 0777;
  }
  // A private file's successor is never readable by others, even while it is written.
  file_ = FileDescriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode_ ? 0600 : 0666));
  if (!file_) throw FileError("cannot write", target, errno);
}

Replacement::~Replacement() {
  if (file_) ::unlink(path_.c_str());
}

void Replacement::commit() {
  const Blocking blocking;
  if (mode_) {
    // Otherwise a power cut could lose both the old file and the new one.
    if (::fsync(file_.get()) != 0) throw FileError("cannot write", target_, errno);
    ::fchmod(file_.get(), *mode_);  // Some file systems have no modes.
  }
  if (::rename(path_.c_str(), target_.c_str()) != 0) throw FileError("cannot write", target_, errno);
  file_ = FileDescriptor();
}

}  // namespace cupola
