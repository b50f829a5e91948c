#include "memory/allocation.hpp"

#include <cstdio>
#include <mutex>
#include <vector>

#include "api/lost_context.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/pool_state.hpp"
#include "runtime/may_queue.hpp"

namespace cupola {
namespace {

/// Allocations dropped during a capture of their stream, which cannot order a free until the capture ends.
struct Deferred {
  std::mutex mutex;
  std::vector<std::unique_ptr<BufferState>> allocations;
};

std::atomic<bool> any_deferred{false};
std::atomic<std::uint64_t> taken_back_count{0};

Deferred& deferred() {
  static Deferred& instance = *new Deferred;
  return instance;
}

const void* this_thread() {
  static thread_local const char marker = 0;
  return &marker;
}

void defer(BufferState& state) {
  auto moved = std::make_unique<BufferState>(state.pointer, state.size);
  moved->resource = state.resource;
  moved->stream = state.stream;
  moved->stream_ref = state.stream_ref;
  moved->thread = state.thread;
  moved->owner = state.owner;
  moved->mapped = state.mapped;
  moved->used_on_legacy_stream = state.used_on_legacy_stream;
  const std::lock_guard lock(deferred().mutex);
  deferred().allocations.push_back(std::move(moved));
  any_deferred = true;
}

/// Another thread's default stream is out of reach, but the legacy one waits for it.
void leave_other_threads_stream(BufferState& state) {
  if (state.stream_ref.handle != CU_STREAM_PER_THREAD || state.thread == this_thread()) return;
  state.stream_ref.handle = CU_STREAM_LEGACY;
  state.stream = Stream::borrow(CU_STREAM_LEGACY, Device(state.stream_ref.device));
}

/// False if it had to be deferred. `reached` is set once the resource has been called.
bool free_or_defer(BufferState& state, bool& reached) {
  const ContextScope scope(state.stream_ref.context);
  leave_other_threads_stream(state);
  if (!state.resource->frees_during_capture() && touches_capture(state.stream_ref.handle)) {
    defer(state);
    return false;
  }
  const RelaxedCapture relaxed;
  if (state.used_on_legacy_stream && !touches_capture(CU_STREAM_LEGACY)) {
    state.stream_ref.wait({CU_STREAM_LEGACY, state.stream_ref.context, state.stream_ref.device});
  }
  reached = true;
  state.resource->deallocate(state.pointer, state.size, *state.stream);
  if (state.owner) note_free(state);
  return true;
}

/// A failure on the way to the free gets a second try, since nobody else will ever free the memory.
bool free_or_defer(BufferState& state) {
  bool reached = false;
  try {
    return free_or_defer(state, reached);
  } catch (const CudaError& error) {
    if (reached && !std::string_view(error.call()).starts_with("cuCtx")) throw;
  }
  return free_or_defer(state, reached);
}

/// After a kernel's fault every call fails, and the memory went with the context.
bool context_is_lost(const CudaError& error) {
  const int code = error.code();
  return api::loses_context(code) || code == CUDA_ERROR_DEINITIALIZED || code == CUDA_ERROR_INVALID_CONTEXT ||
         code == CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

void report(const BufferState& state, const std::exception& error) noexcept {
  if (const auto* cuda = dynamic_cast<const CudaError*>(&error); cuda && context_is_lost(*cuda)) return;
  // Not through warn(), which may throw, and in Python may run while an exception is on its way up.
  std::fprintf(stderr, "cupola: warning: deallocate() failed for the buffer of %zu bytes at 0x%llx: %s\n", state.size,
               state.pointer, error.what());
}

}  // namespace

void check_size(std::size_t size) {
  if (size <= PTRDIFF_MAX) [[likely]] {
    return;
  }
  throw OverflowError(
      concat("a size of ", size, " bytes is too large; is it ", static_cast<std::ptrdiff_t>(size), "?"));
}

void throw_allocation_error(const api::Symbol& call, CUresult status, std::size_t size, MemoryKind kind,
                            std::size_t limit) {
  if (status != CUDA_ERROR_OUT_OF_MEMORY) api::throw_status(status, call.name(), {});
  std::string detail = concat("asked for ", format_bytes(size));
  if (kind.host_accessible || kind.device < 0) {
    detail += kind.managed ? " of managed memory" : " of pinned host memory";
  } else {
    const MemoryInfo info = Device(kind.device).memory_info();
    detail +=
        concat(" on GPU ", kind.device, ", which has ", format_bytes(info.free), " free of ", format_bytes(info.total));
  }
  if (limit) detail += concat("; the pool's max_size is ", format_bytes(limit));
  api::throw_status(status, call.name(), detail);
}

bool supports(const Device& device, CUdevice_attribute attribute) {
  int value = 0;
  return api::cuDeviceGetAttribute.unchecked(&value, attribute, device.id()) == CUDA_SUCCESS && value != 0;
}

void require_support(bool supported, const Device& device, const char* lack) {
  if (!supported) throw StateError(concat("GPU ", device.id(), " (", device.name(), ") does not support ", lack));
}

int nearest_numa_node(const Device& device) { return std::max(device.properties().host_numa_id(), 0); }

bool touches_capture(CUstream stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  const MayQueue may_queue;
  const CUresult status = api::cuStreamIsCapturing.unchecked(stream, &capture);
  // The legacy stream, while a stream that it waits for is being captured.
  if (status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) return true;
  return status == CUDA_SUCCESS && capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

void bind_stream(BufferState& state, const Stream& stream, const StreamRef& where) {
  state.stream_ref = where;
  if (where.handle == CU_STREAM_PER_THREAD) state.thread = this_thread();
  // The old stream goes last: destroying it can block.
  const std::optional<Stream> old = std::exchange(state.stream, stream);
}

std::shared_ptr<BufferState> prepare_allocation(std::size_t size, MemoryKind kind, const Stream& stream,
                                                const StreamRef& where) {
  check_size(size);
  auto state = std::make_shared<BufferState>(0, size);
  state->set_kind(kind);
  bind_stream(*state, stream, where);
  if (any_deferred.load(std::memory_order_relaxed)) free_deferred_buffers();
  return state;
}

void free_allocation(BufferState& state) noexcept {
  if (!state.resource || std::exchange(state.freed, true) || !process::may_release()) return;
  try {
    if (free_or_defer(state) && any_deferred.load(std::memory_order_relaxed)) free_deferred_buffers();
  } catch (const std::exception& error) {
    report(state, error);
  }
}

void take_back(BufferState& state) noexcept {
  // Borrowed memory may outlive the handle, and is not this buffer's to free.
  if (!state.resource) return;
  state.taken_back = true;
  ++taken_back_count;
  free_allocation(state);
}

std::uint64_t buffers_taken_back() noexcept { return taken_back_count.load(std::memory_order_acquire); }

capture::Use use_by_graph(std::shared_ptr<const BufferState> state, capture::Use::Role role) {
  // What a capture allocated must be free to go within it, where dropping it adds the node that frees it.
  if (state->resource && state->resource->frees_during_capture() && touches_capture(state->stream_ref.handle))
    return {};
  return {std::move(state), role, true};
}

void free_deferred_buffers() noexcept {
  static thread_local bool running = false;
  if (!any_deferred || !process::may_release() || std::exchange(running, true)) return;
  std::vector<std::unique_ptr<BufferState>> waiting;
  {
    const std::lock_guard lock(deferred().mutex);
    waiting.swap(deferred().allocations);
    any_deferred = false;
  }
  // Those still in a capture come back by themselves.
  waiting.clear();
  running = false;
}

void wait_before_freeing(const StreamRef& stream) { api::cuStreamSynchronize.unchecked(stream.handle); }

BufferState::~BufferState() { free_allocation(*this); }

}  // namespace cupola
