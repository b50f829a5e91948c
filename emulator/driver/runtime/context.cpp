#include "driver/runtime/context.hpp"

#include <algorithm>

#include "driver/runtime/capture.hpp"
#include "driver/runtime/stream.hpp"
#include "execute/launch.hpp"

namespace cupola::emulator::driver {
namespace {

constexpr int kMostNested = 256;

/// Plain data, so that it still works while a thread's or the process's destructors run.
struct ContextStack {
  CUcontext items[kMostNested];
  int depth;
};
thread_local ContextStack stack;

auto& contexts = *new std::set<CUcontext>;
auto& primaries = *new std::map<int, CUcontext>;
unsigned long long last_id = 0;

CUcontext top() { return stack.depth ? stack.items[stack.depth - 1] : nullptr; }

Context& context_of(CUcontext handle) {
  require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  auto* context = dynamic_cast<Context*>(find_object(handle).get());
  if (!context) misuse("the context has been destroyed, or is no context", CUDA_ERROR_INVALID_CONTEXT);
  return *context;
}

Context& primary_of(int device) {
  check_device(device);
  CUcontext& handle = primaries[device];
  if (!handle) {
    handle = create_context(nullptr, device, 0);
    get<Context>(handle).is_primary = true;
    get<Context>(handle).is_active = false;
  }
  return get<Context>(handle);
}

void clear(CUcontext handle) {
  const auto context = share<Context>(handle);
  wait_until_finished(queued_work(*context));
  clear_fault();
  for (const auto& stream : context->streams) abandon_capture(*stream);
  std::vector<const void*> owned;
  for_each_object([&](const void* each, const char*, Object& object) {
    if (object.context == handle) owned.push_back(each);
  });
  for (const void* each : owned) remove_object(each);
  for_each_object([&](const void*, const char*, Object& object) { object.forget(handle); });
  const auto shares_heap = [&](CUcontext other) {
    return other != handle && get<Context>(other).is_active && get<Context>(other).device == context->device;
  };
  if (std::ranges::none_of(contexts, shares_heap)) release_heap(context->device);

  Context fresh;
  fresh.device = context->device;
  fresh.is_active = false;
  fresh.id = ++last_id;
  fresh.is_primary = context->is_primary;
  fresh.retains = context->retains;
  *context = fresh;
}

}  // namespace

CUcontext create_context(const char* kind, int device, unsigned flags) {
  check_device(device);
  require((flags & ~CU_CTX_FLAGS_MASK) == 0);
  const auto context = std::make_shared<Context>();
  context->device = device;
  context->flags = flags;
  context->id = ++last_id;
  return *contexts.insert(add<CUcontext>(kind, context)).first;
}

void destroy_context(CUcontext handle) {
  require(!context_of(handle).is_primary, CUDA_ERROR_INVALID_CONTEXT);
  clear(handle);
  contexts.erase(handle);
  remove_object(handle);
}

CUcontext current_context() {
  require(top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(contexts.contains(top()), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  active(top());
  return top();
}

int current_device() { return get<Context>(current_context()).device; }

Context& active(CUcontext handle) {
  Context& context = context_of(handle);
  require(context.is_active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

CUcontext or_current(CUcontext handle) {
  if (!handle) return current_context();
  active(handle);
  return handle;
}

Operations queued_work(const Context& context) {
  Operations last{context.barrier};
  for (const auto& stream : context.streams) last.push_back(stream->last);
  return last;
}

void wait_for_all_contexts() {
  Operations all;
  for (CUcontext handle : contexts) {
    const Operations own = queued_work(get<Context>(handle));
    all.insert(all.end(), own.begin(), own.end());
  }
  wait_until_finished(all);
}

DRIVER_FUNCTION(cuDevicePrimaryCtxRetain, 7000, CUcontext* handle, CUdevice device) {
  Context& context = primary_of(device);
  deref(handle) = primaries[device];
  context.is_active = true;
  ++context.retains;
}

DRIVER_FUNCTION(cuDevicePrimaryCtxReset, 11000, CUdevice device) {
  if (primary_of(device).is_active) clear(primaries[device]);
}
DRIVER_ALIAS(cuDevicePrimaryCtxReset, 7000, 11000)

DRIVER_FUNCTION(cuDevicePrimaryCtxRelease, 11000, CUdevice device) {
  Context& context = primary_of(device);
  require(context.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--context.retains == 0) cuDevicePrimaryCtxReset_11000(device);
}
DRIVER_ALIAS(cuDevicePrimaryCtxRelease, 7000, 11000)

DRIVER_FUNCTION(cuDevicePrimaryCtxGetState, 7000, CUdevice device, unsigned* flags, int* is_active) {
  deref(flags) = primary_of(device).flags;
  deref(is_active) = primary_of(device).is_active;
}

DRIVER_FUNCTION(cuDevicePrimaryCtxSetFlags, 11000, CUdevice device, unsigned flags) {
  require((flags & ~CU_CTX_FLAGS_MASK) == 0);
  primary_of(device).flags = flags;
}
DRIVER_ALIAS(cuDevicePrimaryCtxSetFlags, 7000, 11000)

DRIVER_FUNCTION(cuCtxGetCurrent, 4000, CUcontext* handle) { deref(handle) = top(); }

DRIVER_FUNCTION(cuCtxPushCurrent, 4000, CUcontext handle) {
  context_of(handle);
  if (stack.depth == kMostNested) unsupported("more than " + std::to_string(kMostNested) + " contexts on a stack");
  stack.items[stack.depth++] = handle;
}

DRIVER_FUNCTION(cuCtxPopCurrent, 4000, CUcontext* handle) {
  require(stack.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (handle) *handle = top();
  --stack.depth;
}

DRIVER_FUNCTION(cuCtxSetCurrent, 4000, CUcontext handle) {
  if (handle) context_of(handle);
  if (stack.depth > 0) --stack.depth;
  if (handle) stack.items[stack.depth++] = handle;
}

DRIVER_FUNCTION(cuCtxCreate, 3020, CUcontext* handle, unsigned flags, CUdevice device) {
  require(handle != nullptr);
  *handle = create_context("context", device, flags);
  cuCtxPushCurrent_4000(*handle);
}

DRIVER_FUNCTION(cuCtxCreate, 11040, CUcontext* handle, CUexecAffinityParam*, int count, unsigned flags,
                CUdevice device) {
  require(count == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  cuCtxCreate_3020(handle, flags, device);
}

DRIVER_FUNCTION(cuCtxCreate, 12050, CUcontext* handle, CUctxCreateParams* options, unsigned flags, CUdevice device) {
  if (options && options->cigParams) unsupported("contexts that share a graphics queue");
  cuCtxCreate_11040(handle, nullptr, options ? options->numExecAffinityParams : 0, flags, device);
}

DRIVER_FUNCTION(cuCtxDestroy, 4000, CUcontext handle) {
  destroy_context(handle);
  if (top() == handle) --stack.depth;
}

DRIVER_FUNCTION(cuCtxGetId, 12000, CUcontext handle, unsigned long long* id) {
  deref(id) = context_of(handle ? handle : current_context()).id;
}

DRIVER_FUNCTION(cuCtxGetApiVersion, 3020, CUcontext handle, unsigned* version) {
  or_current(handle);
  deref(version) = 3020;
}

DRIVER_FUNCTION(cuCtxGetFlags, 7000, unsigned* flags) { deref(flags) = active(current_context()).flags; }

DRIVER_FUNCTION(cuCtxSetFlags, 12010, unsigned flags) {
  require((flags & ~CU_CTX_FLAGS_MASK) == 0);
  active(current_context()).flags = flags;
}

DRIVER_FUNCTION(cuCtxGetDevice, 2000, CUdevice* device) { deref(device) = current_device(); }

DRIVER_FUNCTION(cuCtxGetDevice, 13000, CUdevice* device, CUcontext handle) {
  deref(device) = active(or_current(handle)).device;
}

DRIVER_FUNCTION(cuCtxSynchronize, 13000, CUcontext handle) {
  const Context& context = active(or_current(handle));
  refuse_during_capture_in(context);
  const CUcontext waited = or_current(handle);
  wait_until_finished(queued_work(context));
  reveal_fault();
  forget_destroyed_streams(active(waited));
}

DRIVER_FUNCTION(cuCtxSynchronize, 2000) { cuCtxSynchronize_13000(nullptr); }

DRIVER_FUNCTION(cuCtxGetStreamPriorityRange, 5050, int* lowest, int* highest) {
  current_context();
  if (lowest) *lowest = 0;
  if (highest) *highest = kHighestPriority;
}

DRIVER_FUNCTION(cuCtxGetLimit, 3010, size_t* value, CUlimit which) {
  const auto& limits = active(current_context()).limits;
  require(limits.contains(which), CUDA_ERROR_UNSUPPORTED_LIMIT);
  deref(value) = limits.at(which);
}

DRIVER_FUNCTION(cuCtxSetLimit, 3010, CUlimit which, size_t value) {
  auto& limits = active(current_context()).limits;
  require(limits.contains(which), CUDA_ERROR_UNSUPPORTED_LIMIT);
  require(value <= (which == CU_LIMIT_STACK_SIZE ? 512 << 10 : kDeviceBytes));
  limits[which] = value;
}

DRIVER_FUNCTION(cuCtxGetCacheConfig, 3020, CUfunc_cache* config) {
  deref(config) = active(current_context()).cache_config;
}

DRIVER_FUNCTION(cuCtxSetCacheConfig, 3020, CUfunc_cache config) { active(current_context()).cache_config = config; }

DRIVER_FUNCTION(cuCtxResetPersistingL2Cache, 11000) { current_context(); }

}  // namespace cupola::emulator::driver
