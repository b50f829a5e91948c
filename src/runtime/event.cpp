#include "cupola/runtime/event.hpp"

#include "api/driver.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/host.hpp"
#include "runtime/context_state.hpp"
#include "runtime/event_state.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

std::shared_ptr<EventState> create(Context context, const EventOptions& options) {
  if (options.ipc_enabled && options.timing_enabled) {
    throw TypeError("an event that is shared between processes cannot be timed: set ipc_enabled or timing_enabled");
  }
  unsigned flags = CU_EVENT_DEFAULT;
  if (!options.timing_enabled) flags |= CU_EVENT_DISABLE_TIMING;
  if (options.blocking_sync) flags |= CU_EVENT_BLOCKING_SYNC;
  if (options.ipc_enabled) flags |= CU_EVENT_INTERPROCESS;

  // It queues behind any thread's call that waits for room in a stream.
  const Blocking blocking;
  const ContextScope scope(context);
  auto state = std::make_shared<EventState>(std::move(context), options);
  if (is_primary_context(state->context.handle())) api::cuCtxGetId(nullptr, &state->context_id);
  api::cuEventCreate(&state->handle, flags);
  return state;
}

}  // namespace

EventState::~EventState() {
  if (!handle) return;
  const Blocking blocking;
  if (!process::may_release()) return;
  unsigned long long id = context_id;
  const bool is_gone =
      context_id != 0 && api::cuCtxGetId.unchecked(context.handle(), &id) == CUDA_ERROR_CONTEXT_IS_DESTROYED;
  if (!is_gone && id == context_id) api::cuEventDestroy.release(handle);
}

Event::Event(Context context, const EventOptions& options) : Event(create(std::move(context), options)) {}

Event::Event(const std::shared_ptr<EventState>& state) noexcept : Handle(state, state->handle) {}

void Event::sync() const {
  recording::forbid("a wait on the host");
  const auto state = share();
  const Blocking blocking;
  const ContextScope scope(state->context);
  wait_for_event(*state);
}

bool Event::is_done() const {
  recording::forbid("whether work is done");
  const auto state = share();
  const Blocking blocking;
  const ContextScope scope(state->context);
  const CUresult status = api::cuEventQuery.unchecked(state->handle);
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY) api::cuEventQuery.fail(status);
  return status == CUDA_SUCCESS;
}

double Event::milliseconds_since(const Event& start) const {
  if (!options().timing_enabled || !start.options().timing_enabled) {
    throw StateError("to be subtracted, both events must be created with timing_enabled");
  }
  const auto from = start.share();
  const auto to = share();
  const Blocking blocking;
  const ContextScope scope(to->context);
  float milliseconds = 0;
  switch (const CUresult status = api::cuEventElapsedTime.unchecked(&milliseconds, from->handle, to->handle)) {
    case CUDA_SUCCESS: return milliseconds;
    case CUDA_ERROR_NOT_READY:
      throw StateError("one of the events has not completed yet; sync() it before subtracting");
    case CUDA_ERROR_INVALID_HANDLE:
      throw StateError("to be subtracted, both events must be recorded first, and in one context");
    default: api::cuEventElapsedTime.fail(status);
  }
}

EventOptions Event::options() const { return share()->options; }

Context Event::context() const { return share()->context; }

Device Event::device() const { return share()->context.device(); }

}  // namespace cupola
