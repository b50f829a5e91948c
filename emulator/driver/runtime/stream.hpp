#pragma once

#include "driver/runtime/capture.hpp"
#include "driver/runtime/context.hpp"

namespace cupola::emulator::driver {

/// Priorities are kept, and change nothing.
constexpr int kHighestPriority = -5;

struct Stream : Object, std::enable_shared_from_this<Stream> {
  int device = 0;
  unsigned flags = 0;
  int priority = 0;
  unsigned long long id = 0;
  bool is_legacy = false;
  bool is_destroyed = false;
  std::map<CUstreamAttrID, CUstreamAttrValue> attributes;

  std::shared_ptr<Timeline> timeline;
  OperationPtr last;
  CapturePosition position;
  /// What cuStreamGetCaptureInfo last pointed to.
  std::vector<CUgraphEdgeData> edges;

  /// Whether it waits for the legacy default stream, and is waited for.
  bool is_blocking() const { return !(flags & CU_STREAM_NON_BLOCKING); }
};

CUstream create_stream(CUcontext context, unsigned flags, int priority);
/// Lets go of those whose work the host has waited for.
void forget_destroyed_streams(Context& context);
/// A default stream is the current context's.
Stream& stream_of(CUstream handle);

/// Queues a task, which also follows `after`. It fails during a capture.
OperationPtr enqueue(Stream& stream, Task task, Operations after = {});
/// Waits for an operation that is short, and that never waits for the host itself. Fails if there has been a fault.
void complete(const OperationPtr& operation);

}  // namespace cupola::emulator::driver
