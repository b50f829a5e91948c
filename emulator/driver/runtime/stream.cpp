#include "driver/runtime/stream.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"

namespace cupola::emulator::driver {
namespace {

/// Past this many, destroyed streams that have finished count as waited for.
constexpr std::size_t kMostRemembered = 256;

std::shared_ptr<Stream> make_stream(CUcontext handle) {
  static unsigned long long last_id = 0;
  Context& context = active(handle);
  forget_destroyed_streams(context);
  auto stream = std::make_shared<Stream>();
  stream->context = handle;
  stream->device = context.device;
  stream->id = ++last_id;
  context.streams.push_back(stream);
  return stream;
}

/// What the stream's next operation follows.
Operations predecessors(const Stream& stream) {
  const Context& context = active(stream.context);
  Operations before{stream.last, context.barrier};
  if (stream.is_legacy) {
    for (const auto& other : context.streams) {
      if (other->is_blocking()) before.push_back(other->last);
    }
  } else if (stream.is_blocking() && context.legacy_stream) {
    before.push_back(context.legacy_stream->last);
  }
  return before;
}

Operations work_to_await(CUstream handle) {
  const Stream& stream = stream_of(handle);
  refuse_if_capturing(stream);
  refuse_unsafe_call();
  return stream.is_legacy ? predecessors(stream) : Operations{stream.last};
}

}  // namespace

void forget_destroyed_streams(Context& context) {
  const bool is_crowded = context.streams.size() > kMostRemembered;
  std::erase_if(context.streams, [&](const auto& stream) {
    if (!stream->is_destroyed || (stream->last && !stream->last->is_done)) return false;
    return is_crowded ? have_finished({stream->last}) : stream->timeline->is_known_to_host();
  });
}

CUstream create_stream(CUcontext context, unsigned flags, int priority) {
  require(flags <= CU_STREAM_NON_BLOCKING);
  const auto stream = make_stream(context);
  stream->flags = flags;
  stream->priority = std::clamp(priority, kHighestPriority, 0);
  const auto handle = add<CUstream>("stream", stream);
  stream->timeline = std::make_shared<Timeline>(concat("stream ", hex(as_number(handle))));
  return handle;
}

Stream& stream_of(CUstream handle) {
  if (handle && handle != CU_STREAM_LEGACY && handle != CU_STREAM_PER_THREAD) return get<Stream>(handle);
  const bool is_legacy = handle ? handle == CU_STREAM_LEGACY : !uses_per_thread_stream();
  Context& context = active(current_context());
  auto& stream = is_legacy ? context.legacy_stream : context.per_thread_streams[std::this_thread::get_id()];
  if (!stream) {
    stream = make_stream(current_context());
    stream->is_legacy = is_legacy;
    const std::string name = is_legacy ? "the default stream" : "a thread's default stream";
    stream->timeline = std::make_shared<Timeline>(context.device ? concat(name, " of GPU ", context.device) : name);
  }
  return *stream;
}

OperationPtr enqueue(Stream& stream, Task task, Operations after) {
  refuse_if_capturing(stream);
  const Operations before = predecessors(stream);
  after.insert(after.end(), before.begin(), before.end());
  return stream.last = submit(stream.timeline, std::move(task), after);
}

void complete(const OperationPtr& operation) {
  run_if_ready(operation);
  wait_until_finished({operation});
  reveal_fault();
}

DRIVER_FUNCTION(cuStreamCreateWithPriority, 5050, CUstream* handle, unsigned flags, int priority) {
  require(handle != nullptr);
  *handle = create_stream(current_context(), flags, priority);
}

DRIVER_FUNCTION(cuStreamCreate, 2000, CUstream* handle, unsigned flags) {
  cuStreamCreateWithPriority_5050(handle, flags, 0);
}

DRIVER_FUNCTION(cuStreamDestroy, 4000, CUstream handle) {
  Stream& stream = get<Stream>(handle);
  stream.is_destroyed = true;
  abandon_capture(stream);
  remove_object(handle);
}

DRIVER_FUNCTION(cuStreamGetCtx, 9020, CUstream handle, CUcontext* context) {
  deref(context) = stream_of(handle).context;
}

DRIVER_FUNCTION(cuStreamGetCtx, 12050, CUstream handle, CUcontext* context, CUgreenCtx* green) {
  cuStreamGetCtx_9020(handle, context);
  if (green) *green = nullptr;
}

DRIVER_FUNCTION(cuStreamGetGreenCtx, 12040, CUstream handle, CUgreenCtx* green) {
  stream_of(handle);
  deref(green) = nullptr;
}

DRIVER_FUNCTION(cuStreamGetDevice, 12080, CUstream handle, CUdevice* device) {
  deref(device) = stream_of(handle).device;
}

DRIVER_FUNCTION(cuStreamGetFlags, 5050, CUstream handle, unsigned* flags) { deref(flags) = stream_of(handle).flags; }

DRIVER_FUNCTION(cuStreamGetId, 12000, CUstream handle, unsigned long long* id) {
  const Stream& stream = stream_of(handle);
  if (!stream.is_legacy) refuse_if_capturing(stream);
  deref(id) = stream.id;
}

DRIVER_FUNCTION(cuStreamGetPriority, 5050, CUstream handle, int* priority) {
  deref(priority) = stream_of(handle).priority;
}

DRIVER_FUNCTION(cuStreamGetAttribute, 11000, CUstream handle, CUstreamAttrID which, CUstreamAttrValue* value) {
  Stream& stream = stream_of(handle);
  deref(value) = stream.attributes[which];
  if (which == CU_LAUNCH_ATTRIBUTE_PRIORITY) value->priority = stream.priority;
}

DRIVER_FUNCTION(cuStreamSetAttribute, 11000, CUstream handle, CUstreamAttrID which, const CUstreamAttrValue* value) {
  Stream& stream = stream_of(handle);
  stream.attributes[which] = deref(value);
  if (which == CU_LAUNCH_ATTRIBUTE_PRIORITY) stream.priority = std::clamp(value->priority, kHighestPriority, 0);
}

DRIVER_FUNCTION(cuStreamCopyAttributes, 11000, CUstream to, CUstream from) {
  stream_of(to).attributes = stream_of(from).attributes;
  stream_of(to).priority = stream_of(from).priority;
}

DRIVER_FUNCTION(cuStreamQuery, 2000, CUstream handle) {
  const bool is_done = have_finished(work_to_await(handle));
  reveal_fault();
  require(is_done, CUDA_ERROR_NOT_READY);
}

DRIVER_FUNCTION(cuStreamSynchronize, 2000, CUstream handle) {
  wait_until_finished(work_to_await(handle));
  reveal_fault();
}

DRIVER_FUNCTION(cuLaunchHostFunc, 10000, CUstream handle, CUhostFn function, void* data) {
  require(function != nullptr);
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_HOST};
  params.host = {function, data};
  Stream& stream = stream_of(handle);
  if (!capture(stream, params)) enqueue(stream, callback_task([=] { function(data); }, data));
}

DRIVER_FUNCTION(cuLaunchHostFunc, 13010, CUstream handle, CUhostFn function, void* data, unsigned /*sync_mode*/) {
  cuLaunchHostFunc_10000(handle, function, data);
}

DRIVER_FUNCTION(cuStreamAddCallback, 5000, CUstream handle, CUstreamCallback callback, void* data, unsigned flags) {
  require(callback && flags == 0);
  const auto call = [=] {
    const CUresult status = [] {
      const Locked locked;
      return fault_status();
    }();
    callback(handle, status, data);
  };
  Task task = callback_task(call, data);
  task.runs_after_fault = true;
  enqueue(stream_of(handle), std::move(task));
}

}  // namespace cupola::emulator::driver
