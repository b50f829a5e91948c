// Streams and events. Work is done at once, so order shows only in the trace.

#include <map>

#include "fake_driver/graph_capture.hpp"

namespace fake {

Stream& stream_of(CUstream handle) {
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) return get<Stream>(handle);
  static auto& defaults = *new std::map<std::pair<CUcontext, bool>, Stream>;
  Stream& stream = defaults[{current_context(), handle == CU_STREAM_PER_THREAD}];
  stream.context = current_context();
  return stream;
}

FAKE(cuStreamCreateWithPriority, 5050, CUstream* handle, unsigned flags, int priority) {
  Stream stream;
  stream.context = current_context();
  stream.flags = flags;
  stream.priority = priority;
  *handle = add<CUstream>("stream", stream);
}

FAKE(cuStreamCreate, 2000, CUstream* handle, unsigned flags) { cuStreamCreateWithPriority_5050(handle, flags, 0); }

FAKE(cuStreamDestroy, 4000, CUstream handle) { remove<Stream>(handle); }

FAKE(cuStreamGetCtx, 9020, CUstream handle, CUcontext* context) { *context = stream_of(handle).context; }

FAKE(cuStreamGetFlags, 5050, CUstream handle, unsigned* flags) { *flags = stream_of(handle).flags; }

FAKE(cuStreamGetId, 12000, CUstream handle, unsigned long long* id) {
  refuse_if_capturing(handle);
  *id = find_object(handle) ? reinterpret_cast<std::uintptr_t>(handle)
                            : reinterpret_cast<std::uintptr_t>(&stream_of(handle));
}

FAKE(cuStreamGetPriority, 5050, CUstream handle, int* priority) { *priority = stream_of(handle).priority; }

FAKE(cuThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode* mode) {
  thread_local CUstreamCaptureMode current = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::swap(*mode, current);
}

FAKE(cuStreamQuery, 2000, CUstream handle) {
  stream_of(handle);
  refuse_if_capturing(handle);
  require(!poll_busy(), CUDA_ERROR_NOT_READY);
}

FAKE(cuStreamSynchronize, 2000, CUstream handle) {
  stream_of(handle);
  trace(hex(handle));
  refuse_if_capturing(handle);
  finish_work();
}

FAKE(cuStreamWaitEvent, 3020, CUstream handle, CUevent event, unsigned /*flags*/) {
  stream_of(handle);
  trace(hex(handle) + " after " + hex(get<Event>(event).stream));
  capture_wait(handle, event);
}

FAKE(cuEventCreate, 2000, CUevent* handle, unsigned flags) {
  require(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING));
  Event event;
  event.context = current_context();
  event.flags = flags;
  *handle = add<CUevent>("event", event);
}

FAKE(cuEventDestroy, 4000, CUevent handle) { remove<Event>(handle); }

FAKE(cuEventRecord, 2000, CUevent handle, CUstream stream) {
  static int clock = 0;
  Event& event = get<Event>(handle);
  require(get<Context>(event.context).device == get<Context>(stream_of(stream).context).device,
          CUDA_ERROR_INVALID_HANDLE);
  capture_record(handle, stream);
  event.time = ++clock;
  event.stream = stream;
}

FAKE(cuCtxRecordEvent, 12050, CUcontext context, CUevent handle) {
  require(get<Event>(handle).context == context, CUDA_ERROR_INVALID_HANDLE);
  refuse_during_any_capture();
  get<Event>(handle).time = 1;
  get<Event>(handle).stream = reinterpret_cast<CUstream>(context);
}

FAKE(cuEventQuery, 2000, CUevent handle) { require(!get<Event>(handle).time || !poll_busy(), CUDA_ERROR_NOT_READY); }

FAKE(cuEventSynchronize, 2000, CUevent handle) {
  get<Event>(handle);
  finish_work();
}

/// Each record takes one millisecond.
FAKE(cuEventElapsedTime, 2000, float* milliseconds, CUevent from, CUevent to) {
  const Event& start = get<Event>(from);
  const Event& end = get<Event>(to);
  require(start.time && end.time && !((start.flags | end.flags) & CU_EVENT_DISABLE_TIMING), CUDA_ERROR_INVALID_HANDLE);
  require(!is_busy(), CUDA_ERROR_NOT_READY);
  *milliseconds = static_cast<float>(end.time - start.time);
}

}  // namespace fake
