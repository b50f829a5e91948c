#pragma once

// What streams and their operations ask of capture.

#include <cuda.h>

#include <memory>
#include <span>
#include <vector>

namespace cupola::emulator::driver {

struct Capture;
struct Context;
struct Stream;

/// Where a stream, or an event recorded in one, stands in a capture. That is null outside one.
struct CapturePosition {
  std::shared_ptr<Capture> capture;
  std::vector<CUgraphNode> last;
};

/// Adds a node and returns true where the stream is being captured. The caller then does nothing more.
bool capture(Stream& stream, CUgraphNodeParams& params, std::span<const CUlaunchAttribute> attributes = {});

/// For an event. Fails if the capture has been invalidated.
CapturePosition capture_position(const Stream& stream);
bool is_ongoing(const CapturePosition& position);
void join_capture(Stream& stream, const CapturePosition& event);
/// For a stream that is being destroyed.
void abandon_capture(Stream& stream);

// Each invalidates the captures that forbid a call, and fails if there are any.

void refuse_if_capturing(const Stream& stream);
void refuse_if_captured(const CapturePosition& event);
/// For a call that concerns all of a context's streams.
void refuse_during_capture_in(const Context& context);
/// For a call that acts at once, such as an allocation or a wait. The modes of the thread and the captures decide.
void refuse_unsafe_call();

}  // namespace cupola::emulator::driver
