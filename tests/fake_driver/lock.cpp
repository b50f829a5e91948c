// The one lock, and the ways out of it.

#include <mutex>
#include <utility>
#include <vector>

#include "fake_driver/fake.hpp"

// ThreadSanitizer's, and null without it.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
[[gnu::weak]] void AnnotateHappensBefore(const char* file, int line, const volatile void* tag);
[[gnu::weak]] void AnnotateHappensAfter(const char* file, int line, const volatile void* tag);
}

namespace fake {
namespace {

constinit std::mutex mutex;
auto& due = *new std::vector<std::pair<CUhostFn, void*>>;
thread_local int depth = 0;
thread_local bool calling_back = false;

// Were the sanitizer to see this lock, every two threads that call the driver would look ordered, and hide their races.
void enter() {
  if (AnnotateIgnoreSyncBegin) AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
  if (AnnotateIgnoreWritesBegin) AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  mutex.lock();
}

void leave() {
  mutex.unlock();
  if (AnnotateIgnoreWritesEnd) AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  if (AnnotateIgnoreSyncEnd) AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
}

}  // namespace

Locked::Locked() {
  if (depth++ == 0) enter();
}

Locked::~Locked() {
  if (depth == 1) {
    for (const auto& [function, data] : std::exchange(due, {})) call_back(function, data);
  }
  if (--depth == 0) leave();
}

Unlocked::Unlocked() : depth_(std::exchange(depth, 0)) { leave(); }

Unlocked::~Unlocked() {
  enter();
  depth = depth_;
}

void hand_over(const void* data) {
  if (!AnnotateHappensBefore) return;
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  AnnotateHappensBefore(__FILE__, __LINE__, data);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

void call_back(CUhostFn function, void* data) {
  const Unlocked unlocked;
  if (AnnotateHappensAfter) AnnotateHappensAfter(__FILE__, __LINE__, data);
  calling_back = true;
  function(data);
  calling_back = false;
}

void call_back_later(CUhostFn function, void* data) { due.emplace_back(function, data); }

bool in_callback() { return calling_back; }

}  // namespace fake
