// Were ThreadSanitizer to see the driver's lock, every two threads that call the driver would look ordered, and hide
// their races.

#include <utility>

#include "test_driver/layer.hpp"

// ThreadSanitizer's, and null without it.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreSyncBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreSyncEnd(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
[[gnu::weak]] void AnnotateHappensBefore(const char* file, int line, const volatile void* tag);
[[gnu::weak]] void AnnotateHappensAfter(const char* file, int line, const volatile void* tag);
}

namespace cupola::emulator::driver {
namespace {

/// Live, the driver's own threads do the work, and only the lock orders them.
const char lock_tag = 0;
/// A graph's callbacks come after its launch, and before the later callback that says it is done with.
const char callback_tag = 0;
thread_local bool has_called_back = false;

}  // namespace

void hide_lock() {
  if (!AnnotateIgnoreSyncBegin) return;
  if (std::exchange(has_called_back, false)) AnnotateHappensBefore(__FILE__, __LINE__, &callback_tag);
  if (is_live()) AnnotateHappensBefore(__FILE__, __LINE__, &lock_tag);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
}

void show_lock() {
  if (!AnnotateIgnoreSyncBegin) return;
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  if (is_live()) take_over(&lock_tag);
}

void hand_over(const void* data) {
  if (!AnnotateHappensBefore) return;
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  AnnotateHappensBefore(__FILE__, __LINE__, data);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

void take_over(const void* data) {
  if (AnnotateHappensAfter) AnnotateHappensAfter(__FILE__, __LINE__, data);
}

void begin_callback(const void* data) {
  take_over(data);
  take_over(&callback_tag);
  has_called_back = true;
}

void hand_over_to_callbacks() { hand_over(&callback_tag); }

WRAP(cuLaunchHostFunc, 10000, CUstream stream, CUhostFn function, void* data) {
  hand_over(data);
  next(stream, function, data);
}

WRAP(cuUserObjectCreate, 11030, CUuserObject* handle, void* data, CUhostFn destroy, unsigned count, unsigned flags) {
  hand_over(data);
  next(handle, data, destroy, count, flags);
}

}  // namespace cupola::emulator::driver
