#include "cupola/runtime/stream.hpp"

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>

#include "api/driver.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "runtime/context_state.hpp"
#include "runtime/event_state.hpp"
#include "runtime/stream_state.hpp"
#include "runtime/wait.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace {

/// The oldest driver that was seen to launch on a stream whose context is not current.
constexpr int kTakesContextFromStream = 13000;

/// The streams that Cupola made and has not destroyed. Take its lock only within Blocking.
struct OwnStreams {
  std::mutex mutex;
  std::set<CUstream> handles;
};

OwnStreams& own_streams() {
  static auto& instance = *new OwnStreams;
  return instance;
}

bool is_default_handle(CUstream handle) { return is_legacy(handle) || handle == CU_STREAM_PER_THREAD; }

std::unique_ptr<const StreamHome> make_home(CUstream handle, const Context& context) {
  unsigned long long id = 0;
  if (api::driver_version() >= kTakesContextFromStream && !context.is_green()) api::cuCtxGetId(context.handle(), &id);
  return std::make_unique<const StreamHome>(StreamHome{{handle, context.handle(), context.device().id()}, id, context});
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): another thread may close the caller's while this blocks
std::shared_ptr<StreamState> create(Context context, const StreamOptions& options) {
  if (context.is_green() && !options.nonblocking) throw ValueError("a green context's streams must be non-blocking");
  auto state = std::make_shared<StreamState>();
  const Blocking blocking;
  const ContextScope scope(context);
  if (options.priority) check_priority(context, *options.priority);
  api::cuStreamCreateWithPriority(&state->handle, options.nonblocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT,
                                  options.priority.value_or(0));
  state->owned = true;
  state->home = make_home(state->handle, context).release();
  const std::lock_guard lock(own_streams().mutex);
  own_streams().handles.insert(state->handle);
  return state;
}

std::shared_ptr<StreamState> borrowed(CUstream handle, int device, std::shared_ptr<void> owner) {
  auto state = std::make_shared<StreamState>();
  state->handle = handle;
  state->device = device;
  state->owner = std::move(owner);
  return state;
}

[[gnu::noinline]] const StreamHome& look_up_home(const std::shared_ptr<StreamState>& shared) {
  const auto state = shared;  // NOLINT(performance-unnecessary-copy-initialization): borrowing a context can block
  CUcontext handle = nullptr;
  const Blocking blocking;
  api::cuStreamGetCtx(state->handle, &handle);
  auto found = make_home(state->handle, Context::borrow(handle));
  const StreamHome* known = nullptr;
  return state->home.compare_exchange_strong(known, found.get()) ? *found.release() : *known;
}

const StreamHome& home_of(const std::shared_ptr<StreamState>& state) {
  const StreamHome* known = state->home.load(std::memory_order_acquire);
  return known ? *known : look_up_home(state);
}

[[gnu::noinline]] StreamRef default_ref(const StreamState& state) {
  return StreamRef::on_device(state.handle, state.device < 0 ? Device::current().id() : state.device);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_record(CUresult status, const EventState& event,
                                                          const StreamRef& stream) {
  if (event.context.handle() == stream.context) api::cuEventRecord.fail(status);
  api::cuEventRecord.fail(status, concat("the event, of GPU ", event.context.device().id(),
                                         ", belongs to another context than the stream, of GPU ", stream.device));
}

Event plain_event(StreamState& stream, const Context& context) {
  if (stream.spare_events_busy.test_and_set(std::memory_order_acquire)) return Event(context);
  auto& [older, newer] = stream.spare_events;
  if (newer.use_count() != 1) older.swap(newer);
  std::shared_ptr<EventState> replaced;
  const std::unique_ptr<std::atomic_flag, void (*)(std::atomic_flag*)> unlock(
      &stream.spare_events_busy, [](std::atomic_flag* flag) { flag->clear(std::memory_order_release); });
  if (newer.use_count() != 1) replaced = std::exchange(newer, Event(context).share());
  return Event(newer);
}

void order(const StreamRef& consumer, const StreamRef& producer) {
  const Blocking blocking;
  // The driver keeps what it needs of the event, so it can go at once.
  queue_wait(consumer, record_event(producer));
}

}  // namespace

void check_priority(const Context& context, int priority) {
  const ContextScope scope(context);
  int lowest = 0;
  int highest = 0;
  api::cuCtxGetStreamPriorityRange(&lowest, &highest);
  // The driver would clamp it in silence.
  if (priority < highest || priority > lowest) {
    throw ValueError(concat("priority=", priority, " is out of this GPU's range, ", highest, " to ", lowest));
  }
}

Event record_event(const StreamRef& stream) {
  const Blocking blocking;
  Event event(Context::borrow(stream.context));
  const ContextScope scope(stream.context);
  api::cuEventRecord(event.handle(), stream.handle);
  return event;
}

void queue_wait(const StreamRef& stream, const Event& event) {
  const Blocking blocking;
  const ContextScope scope(stream.context);
  api::cuStreamWaitEvent(stream.handle, event.handle(), 0);
}

bool is_any_own_stream_captured() {
  const Blocking blocking;
  const std::lock_guard lock(own_streams().mutex);
  return std::ranges::any_of(own_streams().handles, [](CUstream stream) { return touches_capture(stream); });
}

StreamState::~StreamState() {
  if (owned && process::may_release()) {
    const Blocking blocking;
    {
      const std::lock_guard lock(own_streams().mutex);
      own_streams().handles.erase(handle);
    }
    api::cuStreamDestroy.release(handle);
  }
  delete home.load();
}

StreamRef StreamRef::on_device(CUstream handle, int device) {
  CUcontext current = current_context_handle();
  if (current && device_of_current(current) == device) {
    // A context of the program's own may be current, while the stream is from another.
    if (!is_default_handle(handle) && !is_primary_context(current)) return Stream::borrow(handle).ref();
    return {handle, current, device};
  }
  return {handle, primary_context(Device(device).id()).handle(), device};
}

void StreamRef::wait(const StreamRef& producer) const {
  if (is_same_stream(*this, producer) || (is_captured(*this) && !is_captured(producer))) return;
  order(*this, producer);
}

bool StreamRef::is_capturing() const {
  const ContextScope scope(context);
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const Blocking blocking;
  api::cuStreamIsCapturing(handle, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Stream::Stream(const Context& context, const StreamOptions& options) : Stream(create(context, options)) {}

Stream::Stream(const std::shared_ptr<StreamState>& state) noexcept : Handle(state, state->handle) {}

Stream Stream::borrow(CUstream handle, std::shared_ptr<void> owner) {
  return Stream(borrowed(handle, -1, std::move(owner)));
}

Stream Stream::borrow(CUstream handle, const Device& device, std::shared_ptr<void> owner) {
  return Stream(borrowed(handle, device.id(), std::move(owner)));
}

Stream Stream::legacy_default() { return borrow(CU_STREAM_LEGACY); }

Stream Stream::per_thread_default() { return borrow(CU_STREAM_PER_THREAD); }

Stream Stream::default_on(const Device& device) {
  const auto value = get_variable("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM");
  const bool per_thread = value && std::strtol(value->c_str(), nullptr, 10) != 0;
  return borrow(per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY, device);
}

StreamRef Stream::ref() const {
  const auto& state = share();
  return is_default_handle(state->handle) ? default_ref(*state) : home_of(state).ref;
}

Event Stream::record(const EventOptions& options) const {
  recording::forbid("an event");
  const auto& state = share();
  const bool plain = state->owned && !options.timing_enabled && !options.blocking_sync && !options.ipc_enabled;
  Event event = plain ? plain_event(*state, home_of(state).context) : Event(context(), options);
  record(event);
  return event;
}

void Stream::record(const Event& event) const {
  recording::forbid("an event");
  const EventState* recorded = event.share().get();
  const StreamRef stream = ref();
  const Blocking blocking;
  // Only a default stream depends on the thread's context.
  std::optional<ContextScope> scope;
  if (is_default_handle(stream.handle) || process::forked()) scope.emplace(stream.context);
  const CUresult status = api::cuEventRecord.unchecked(recorded->handle, stream.handle);
  if (status != CUDA_SUCCESS) refuse_record(status, *recorded, stream);
}

void Stream::wait(const Event& event) const {
  recording::forbid("a wait for an event");
  const auto state = share();
  const auto awaited = event.share();
  const StreamRef stream = ref();
  const Blocking blocking;
  const ContextScope scope(stream.context);
  api::cuStreamWaitEvent(stream.handle, awaited->handle, 0);
}

void Stream::wait(const Stream& other) const {
  recording::forbid("a wait for a stream");
  const auto state = share();
  const auto other_state = other.share();
  order(ref(), other.ref());
}

void Stream::sync() const {
  recording::forbid("a wait on the host");
  const auto state = share();
  const StreamRef stream = ref();
  const Blocking blocking;
  const ContextScope scope(stream.context);
  wait_for_stream(stream);
  release_queued();
}

bool Stream::is_done() const {
  recording::forbid("whether work is done");
  const auto state = share();
  const StreamRef stream = ref();
  // It queues behind another thread's call that waits for room in this stream.
  const Blocking blocking;
  const ContextScope scope(stream.context);
  const CUresult status = api::cuStreamQuery.unchecked(stream.handle);
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY) api::cuStreamQuery.fail(status);
  return status == CUDA_SUCCESS;
}

bool Stream::is_nonblocking() const {
  const auto state = share();
  const ContextScope scope(ref().context);
  unsigned flags = 0;
  const Blocking blocking;
  api::cuStreamGetFlags(state->handle, &flags);
  return (flags & CU_STREAM_NON_BLOCKING) != 0;
}

int Stream::priority() const {
  const auto state = share();
  const ContextScope scope(ref().context);
  int priority = 0;
  const Blocking blocking;
  api::cuStreamGetPriority(state->handle, &priority);
  return priority;
}

bool Stream::is_default() const noexcept { return !is_closed() && is_default_handle(handle()); }

bool Stream::has_device() const { return !is_default() || share()->device >= 0; }

Context Stream::context() const { return is_default() ? Context::borrow(ref().context) : home_of(share()).context; }

Device Stream::device() const { return Device(ref().device); }

bool operator==(const Stream& a, const Stream& b) noexcept {
  if (!(static_cast<const Stream::Handle&>(a) == static_cast<const Stream::Handle&>(b))) return false;
  if (!a.is_default()) return true;
  const int first = a.share()->device;
  const int second = b.share()->device;
  return first == second || first < 0 || second < 0;
}

}  // namespace cupola
