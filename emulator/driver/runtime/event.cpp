#include "driver/runtime/event.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cstring>

#include "driver/core/shared_file.hpp"

namespace cupola::emulator::driver {

/// How many records all processes have queued, and the latest of them that has been reached.
struct SharedCounts {
  struct Counts {
    std::atomic<std::uint64_t> queued;
    std::atomic<std::uint64_t> reached;
  };

  explicit SharedCounts(std::shared_ptr<SharedFile> shared) : file(std::move(shared)) {
    void* mapping = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file->descriptor(), 0);
    require(mapping != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    values = static_cast<Counts*>(mapping);
  }
  ~SharedCounts() { munmap(values, sizeof(Counts)); }

  std::shared_ptr<SharedFile> file;
  Counts* values;
  /// This process's latest record.
  std::uint64_t own = 0;
};

namespace {

CUevent create_event(unsigned flags, std::shared_ptr<SharedFile> file) {
  const auto event = std::make_shared<Event>();
  event->context = current_context();
  event->flags = flags;
  if (file) event->counts = std::make_shared<SharedCounts>(std::move(file));
  return add<CUevent>("event", event);
}

bool is_recorded_elsewhere(const Event& event) {
  return event.counts && event.counts->values->queued != event.counts->own;
}

const Event& event_to_await(CUevent handle) {
  const Event& event = get<Event>(handle);
  refuse_if_captured(event.position);
  refuse_unsafe_call();
  return event;
}

}  // namespace

OperationPtr Event::record(const std::function<OperationPtr(Task)>& queue) {
  Task task;
  if (counts) {
    task.runs_after_fault = task.tells_host = true;
    task.then = [counts = counts, number = counts->own = ++counts->values->queued] {
      auto& reached = counts->values->reached;
      for (std::uint64_t seen = reached; seen < number && !reached.compare_exchange_weak(seen, number);) continue;
    };
  }
  position = {};
  return recorded = queue(std::move(task));
}

OperationPtr Event::awaited() const {
  if (!is_recorded_elsewhere(*this)) return recorded;
  const std::uint64_t number = counts->values->queued;
  return submit(nullptr, {.is_ready = [counts = counts, number] { return counts->values->reached >= number; }}, {});
}

DRIVER_FUNCTION(cuEventCreate, 2000, CUevent* handle, unsigned flags) {
  require(handle && flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS));
  const bool is_shared = flags & CU_EVENT_INTERPROCESS;
  require(!is_shared || (flags & CU_EVENT_DISABLE_TIMING));
  *handle = create_event(flags, is_shared ? SharedFile::create(sizeof(SharedCounts::Counts)) : nullptr);
}

DRIVER_FUNCTION(cuEventDestroy, 4000, CUevent handle) { remove<Event>(handle); }

void record_event(CUevent handle, CUstream stream_handle, unsigned flags) {
  Event& event = get<Event>(handle);
  Stream& stream = stream_of(stream_handle);
  require(get<Context>(event.context).device == stream.device, CUDA_ERROR_INVALID_HANDLE);
  require(flags <= CU_EVENT_RECORD_EXTERNAL);
  if (flags == CU_EVENT_RECORD_EXTERNAL) {
    CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_EVENT_RECORD};
    params.eventRecord.event = handle;
    require(capture(stream, params), CUDA_ERROR_ILLEGAL_STATE);
  } else if (stream.position.capture) {
    event.position = capture_position(stream);
  } else {
    refuse_if_capturing(stream);
    event.record([&](Task task) { return enqueue(stream, std::move(task)); });
  }
}

DRIVER_FUNCTION(cuEventRecordWithFlags, 11010, CUevent handle, CUstream stream, unsigned flags) {
  record_event(handle, stream, flags);
}

DRIVER_FUNCTION(cuEventRecord, 2000, CUevent handle, CUstream stream) {
  record_event(handle, stream, CU_EVENT_RECORD_DEFAULT);
}

DRIVER_FUNCTION(cuStreamWaitEvent, 3020, CUstream stream_handle, CUevent handle, unsigned flags) {
  Stream& stream = stream_of(stream_handle);
  const Event& event = get<Event>(handle);
  require(flags <= CU_EVENT_WAIT_EXTERNAL);
  if (flags == CU_EVENT_WAIT_EXTERNAL) {
    CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_WAIT_EVENT};
    params.eventWait.event = handle;
    require(capture(stream, params), CUDA_ERROR_ILLEGAL_STATE);
  } else if (is_ongoing(event.position) || stream.position.capture) {
    // A capture takes no note of work outside it.
    if (is_ongoing(event.position)) join_capture(stream, event.position);
  } else {
    enqueue(stream, {}, {event.awaited()});
  }
}

DRIVER_FUNCTION(cuCtxRecordEvent, 12050, CUcontext context, CUevent handle) {
  Event& event = get<Event>(handle);
  require(event.context == or_current(context), CUDA_ERROR_INVALID_HANDLE);
  refuse_during_capture_in(active(event.context));
  event.record([&](Task task) { return submit(nullptr, std::move(task), queued_work(active(event.context))); });
}

DRIVER_FUNCTION(cuCtxWaitEvent, 12050, CUcontext context_handle, CUevent handle) {
  Context& context = active(or_current(context_handle));
  refuse_during_capture_in(context);
  refuse_if_captured(get<Event>(handle).position);
  context.barrier = submit(nullptr, {}, {context.barrier, get<Event>(handle).awaited()});
}

DRIVER_FUNCTION(cuEventQuery, 2000, CUevent handle) {
  const Event& event = event_to_await(handle);
  const bool is_done = is_recorded_elsewhere(event) ? event.counts->values->reached >= event.counts->values->queued
                                                    : have_finished({event.recorded});
  reveal_fault();
  require(is_done, CUDA_ERROR_NOT_READY);
}

DRIVER_FUNCTION(cuEventSynchronize, 2000, CUevent handle) {
  wait_until_finished({event_to_await(handle).awaited()});
  reveal_fault();
}

/// The time that the host took, which says nothing about a GPU.
DRIVER_FUNCTION(cuEventElapsedTime, 2000, float* milliseconds, CUevent from, CUevent to) {
  const Event& start = get<Event>(from);
  const Event& end = get<Event>(to);
  refuse_if_captured(start.position);
  refuse_if_captured(end.position);
  require(start.recorded && end.recorded && !((start.flags | end.flags) & CU_EVENT_DISABLE_TIMING),
          CUDA_ERROR_INVALID_HANDLE);
  require(have_finished({start.recorded, end.recorded}), CUDA_ERROR_NOT_READY);
  const std::chrono::duration<float, std::milli> time = end.recorded->finished_at - start.recorded->finished_at;
  deref(milliseconds) = time.count();
}
DRIVER_ALIAS(cuEventElapsedTime, 12080, 2000)

DRIVER_FUNCTION(cuIpcGetEventHandle, 4010, CUipcEventHandle* out, CUevent handle) {
  const Event& event = get<Event>(handle);
  require(event.counts != nullptr);
  const FileName name = name_file(event.counts->file->descriptor());
  deref(out) = {};
  std::memcpy(out->reserved, &name, sizeof name);
}

DRIVER_FUNCTION(cuIpcOpenEventHandle, 4010, CUevent* out, CUipcEventHandle handle) {
  FileName name{};
  std::memcpy(&name, handle.reserved, sizeof name);
  require(out != nullptr);
  *out = create_event(CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS, SharedFile::open(name));
}

}  // namespace cupola::emulator::driver
