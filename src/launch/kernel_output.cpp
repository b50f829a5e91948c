#include "cupola/launch/kernel_output.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>

#include "cupola/runtime/device.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "runtime/captures.hpp"

namespace cupola {
namespace {

/// Sends the standard output to a file in memory for a scope.
class Diversion {
 public:
  Diversion() : original_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)), file_(::memfd_create("stdout", MFD_CLOEXEC)) {
    if (!original_ || !file_ || ::dup2(file_.get(), STDOUT_FILENO) < 0)
      throw FileError("cannot divert", "stdout", errno);
  }
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion() { ::dup2(original_.get(), STDOUT_FILENO); }

  std::string text() const {
    std::fflush(stdout);
    return read_file(concat("/proc/self/fd/", file_.get()));
  }

 private:
  FileDescriptor original_;
  FileDescriptor file_;
};

}  // namespace

constinit std::atomic<std::uint64_t> printing_devices{0};

std::string take_kernel_output() {
  // Waiting for a whole GPU would spoil a capture.
  if (printing_devices == 0 || capture::any() || process::forked()) return "";
  const Diversion diversion;
  for (int id = 0; id < std::min(Device::count(), 64); ++id) {
    try {
      if (printing_devices >> id & 1) Device(id).sync();
    } catch (const CudaError&) {
      printing_devices &= ~(std::uint64_t{1} << id);  // The program's own next call reports the fault.
    }
  }
  return diversion.text();
}

}  // namespace cupola
