#include "cupola/runtime/event_ipc.hpp"

#include <bit>

#include "api/driver.hpp"
#include "cupola/support/host.hpp"
#include "runtime/event_state.hpp"

namespace cupola {
namespace {

/// The driver will not describe an imported event, so it remembers what it was made from.
struct ImportedEvent {
  void operator()(EventState* state) const noexcept { delete state; }

  IPCEventDescriptor descriptor;
};

}  // namespace

IPCEventDescriptor ipc_descriptor(const Event& event) {
  const auto& state = event.share();
  if (const auto* imported = std::get_deleter<ImportedEvent>(state)) return imported->descriptor;
  if (!state->options.ipc_enabled) throw StateError("this Event is not IPC-enabled; record one with ipc_enabled");
  const ContextScope scope(state->context);
  CUipcEventHandle handle{};
  api::cuIpcGetEventHandle(&handle, state->handle);
  return {std::bit_cast<decltype(IPCEventDescriptor::reserved)>(handle), state->options.blocking_sync};
}

Event import_event(const IPCEventDescriptor& descriptor, const Context& context) {
  const EventOptions options{.blocking_sync = descriptor.blocking_sync, .ipc_enabled = true};
  const std::shared_ptr<EventState> state(new EventState(context, options), ImportedEvent{descriptor});
  const Blocking blocking;
  const ContextScope scope(state->context);
  const auto handle = std::bit_cast<CUipcEventHandle>(descriptor.reserved);
  if (const CUresult status = api::cuIpcOpenEventHandle.unchecked(&state->handle, handle)) {
    api::cuIpcOpenEventHandle.fail(
        status, status == CUDA_ERROR_INVALID_CONTEXT ? "an event cannot be imported by the process that made it" : "");
  }
  return Event(state);
}

bool is_imported(const Event& event) { return std::get_deleter<ImportedEvent>(event.share()) != nullptr; }

}  // namespace cupola
