#include "cupola/runtime/context.hpp"

#include <mutex>
#include <vector>

#include "api/driver_green.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "cupola/support/host.hpp"
#include "runtime/body_captures.hpp"
#include "runtime/context_state.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

/// One slot a device. Leaked, so that objects destroyed at exit still find their contexts.
std::vector<std::atomic<const Context*>>& primaries() {
  // Counted first: starting the driver blocks, which must not happen inside a static's initialiser.
  const int count = Device::count();
  static auto& slots = *new std::vector<std::atomic<const Context*>>(count);
  return slots;
}

const Context* known_primary(CUcontext handle) {
  for (const auto& slot : primaries()) {
    const Context* context = slot.load(std::memory_order_acquire);
    if (context && context->handle() == handle) return context;
  }
  return nullptr;
}

bool primary_is_active(int device) {
  unsigned flags = 0;
  int active = 0;
  api::cuDevicePrimaryCtxGetState(device, &flags, &active);
  return active != 0;
}

CUcontext retain_primary(int device) {
  CUcontext handle = nullptr;
  api::cuDevicePrimaryCtxRetain(&handle, device);
  return handle;
}

}  // namespace

const Context& primary_context(int device) {
  auto& slot = primaries()[device];
  if (const Context* known = slot.load(std::memory_order_acquire)) return *known;

  const Blocking blocking;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!slot.load()) {
    slot.store(new Context(std::make_shared<const ContextState>(ContextState{retain_primary(device), device})));
  }
  return *slot.load();
}

bool is_primary_context(CUcontext handle) { return known_primary(handle) != nullptr; }

std::vector<Context> active_primary_contexts() {
  std::vector<Context> contexts;
  for (int device = 0; device < Device::count(); ++device) {
    if (primary_is_active(device)) contexts.push_back(primary_context(device));
  }
  return contexts;
}

void revive_primary_context(int device) {
  if (primary_is_active(device)) return;
  const Blocking blocking;
  retain_primary(device);
}

CUcontext current_context_handle() {
  if (process::forked()) [[unlikely]] {
    api::cuCtxGetCurrent.fail(CUDA_ERROR_NOT_INITIALIZED);
  }
  CUcontext handle = nullptr;
  api::cuCtxGetCurrent(&handle);
  return handle;
}

int device_of_current(CUcontext context) {
  if (const Context* primary = known_primary(context)) return primary->share()->device;
  CUdevice device = 0;
  api::cuCtxGetDevice(&device);
  return device;
}

Context::Context(const std::shared_ptr<const ContextState>& state) noexcept : Handle(state, state->handle) {}

std::optional<Context> Context::current() {
  CUcontext handle = current_context_handle();
  if (!handle) return std::nullopt;
  return borrow(handle);
}

Context Context::borrow(CUcontext handle, std::shared_ptr<void> owner) {
  if (!handle) throw ValueError("a context's handle cannot be null");
  if (const Context* primary = known_primary(handle)) return *primary;
  if (const auto green = known_green(handle)) return Context(green);

  const ContextScope scope(handle);
  const int device = device_of_current(handle);
  // Another library may have started the primary context. Retain it too, so that it outlives that library's use.
  if (primary_is_active(device) && primary_context(device).handle() == handle) return primary_context(device);
  CUgreenCtx green = nullptr;
  api::cuStreamGetGreenCtx.unchecked(nullptr, &green);
  return Context(std::make_shared<const ContextState>(ContextState{handle, device, std::move(owner), green}));
}

Device Context::device() const { return Device(share()->device); }

void Context::sync() const {
  recording::forbid("a wait on the host");
  const auto state = share();
  const Blocking blocking;
  const ContextScope scope(state->handle);
  refuse_during_body_capture(state->handle);
  wait_for_context(Context(state));
  release_queued();
}

ContextScope::ContextScope(CUcontext context) { enter(context); }

ContextScope::ContextScope(const Context& context) { enter(context.share()->handle); }

ContextScope::ContextScope(CUcontext context, const std::nothrow_t& /*tag*/) noexcept {
  if (!process::may_release()) return;
  try {
    enter(context);
  } catch (const Error&) {
    entered_ = false;
  }
}

void ContextScope::enter(CUcontext context) {
  if (current_context_handle() != context) [[unlikely]] {
    api::cuCtxPushCurrent(context);
    pushed_ = true;
  }
  entered_ = true;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (pushed_) api::cuCtxPopCurrent.unchecked(&popped);
}

}  // namespace cupola
