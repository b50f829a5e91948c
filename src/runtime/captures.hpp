#pragma once

// Which streams are being captured, and how to work beside a capture without breaking it.

#include <mutex>

#include "api/driver.hpp"
#include "cupola/runtime/capture.hpp"

namespace cupola {

/// Null is another name for the legacy default stream.
inline bool is_legacy(CUstream stream) noexcept { return !stream || stream == CU_STREAM_LEGACY; }

/// Whether work on this stream would join or break a capture. A default stream's context must be current.
bool touches_capture(CUstream stream);
/// The same for a stream of any context.
bool touches_capture(const StreamRef& stream);
/// Whether work on this stream would go into a graph. It never asks about the legacy stream, which cannot be captured.
bool is_captured(const StreamRef& stream);

/// The number of the capture that the stream is in, or 0.
unsigned long long capture_id(const StreamRef& stream);

/// Lets this thread allocate, free and wait for a scope without breaking a capture in global mode.
class RelaxedCapture {
 public:
  /// Destructors use it, so a failure is left for the next call to report.
  RelaxedCapture() : entered_(api::cuThreadExchangeStreamCaptureMode.unchecked(&mode_) == CUDA_SUCCESS) {}
  ~RelaxedCapture() {
    if (entered_) api::cuThreadExchangeStreamCaptureMode.unchecked(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool entered_;
};

namespace capture {

/// Whether other libraries can be asked for their streams on this thread.
bool can_ask_libraries() noexcept;
/// Their current streams on a GPU. There are none where they cannot be asked.
LibraryStreams library_streams(int device);

/// Whether a capture is under way that a wait for all of `context` would break. The driver has no call that tells, so
/// this looks at Cupola's own streams and at those of the libraries that it knows.
bool is_under_way(const Context& context);

/// Covers the start of a capture, until `any()` tells of it. Make it within Blocking.
class Beginning {
 public:
  Beginning();
  ~Beginning();
  Beginning(const Beginning&) = delete;
  Beginning& operator=(const Beginning&) = delete;
};

/// While the lock is held, none of Cupola's captures begins. It comes unlocked if one has. Call it within Blocking.
std::unique_lock<std::mutex> hold_off();

}  // namespace capture
}  // namespace cupola
