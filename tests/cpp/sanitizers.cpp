// The sanitizers' settings, for every test program.

#include <unistd.h>

namespace {

const pid_t kFirstProcess = getpid();

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizers' names
extern "C" {

/// nvJitLink leaks a few KiB of its own in a link, though its handle is destroyed.
const char* __lsan_default_suppressions() { return "leak:libnvJitLink.so"; }

/// A forked child lacks the other threads' stacks, so all that they held looks leaked.
int __lsan_is_turned_off() { return getpid() != kFirstProcess; }

const char* __tsan_default_suppressions() {
  // An exception is counted inside libstdc++, so the sanitizer cannot see that it is freed after its last use.
  return "race:std::__exception_ptr::exception_ptr::_M_release\n"
         // The lock that orders the driver's copies is hidden on purpose: see test_driver/sanitizer.cpp.
         "race:emulator/memory/copy.cpp\n"
         // A kernel may poll a word that the host writes. It reads that in one move.
         "race:cupola::emulator::load_atomically\n";
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
