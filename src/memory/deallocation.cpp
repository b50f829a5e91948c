// Gives an allocation back once nothing uses it.

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <vector>

#include "api/lost_context.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/home_streams.hpp"
#include "memory/mapping.hpp"
#include "memory/pool_state.hpp"
#include "memory/stream_uses.hpp"
#include "runtime/context_state.hpp"
#include "runtime/stream_state.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

/// Allocations dropped during a capture, which cannot be freed in order until it ends.
struct Deferred {
  std::mutex mutex;
  std::vector<std::unique_ptr<BufferState>> allocations;
};

std::atomic<bool> any_deferred{false};
thread_local bool is_freeing_deferred = false;

Deferred& deferred() {
  static Deferred& instance = *new Deferred;
  return instance;
}

/// A state that will do the freeing in place of `state`.
std::unique_ptr<BufferState> copy_for_free(BufferState& state) {
  auto moved = std::make_unique<BufferState>(state.pointer, state.size);
  moved->resource = state.resource;
  moved->stream = state.stream;
  moved->stream_ref = state.stream_ref;
  moved->thread = state.thread;
  moved->owner = state.owner;
  moved->array = state.array;
  moved->mapped = state.mapped;
  moved->is_exported = state.is_exported.load();
  moved->own_uses.all = state.own_uses.all;
  moved->own_uses.any = state.own_uses.any.load();
  moved->shared_uses = state.shared_uses;
  return moved;
}

void defer(BufferState& state) {
  auto moved = copy_for_free(state);
  const std::lock_guard lock(deferred().mutex);
  deferred().allocations.push_back(std::move(moved));
  any_deferred = true;
}

/// Events behind all the work that may use the buffer outside its own stream, or nothing if it had to be put off.
/// No protocol tells which streams a consumer uses, so for exported memory that is all work.
std::optional<std::vector<Event>> last_uses(BufferState& state) {
  std::vector<Event> events = pending_uses(state, true);
  if (!state.is_exported) return events;
  if (!capture::can_ask_libraries()) {
    // The release queue wakes a thread that can.
    defer(state);
    if (!is_freeing_deferred) release_later({nullptr, [](void* /*none*/) { free_deferred_buffers(); }});
    return std::nullopt;
  }
  std::vector<Context> contexts = active_primary_contexts();
  if (state.stream && !is_primary_context(state.stream_ref.context)) {
    contexts.push_back(Context::borrow(state.stream_ref.context));
  }
  const bool is_capturing = std::ranges::any_of(contexts, capture::is_under_way);
  const Blocking blocking;
  const std::unique_lock no_capture = is_capturing ? std::unique_lock<std::mutex>() : capture::hold_off();
  if (!no_capture) {
    defer(state);
    return std::nullopt;
  }
  for (const Context& context : contexts) {
    const ContextScope scope(context);
    if (auto event = record_context(context); event && is_pending(*event)) events.push_back(std::move(*event));
  }
  return events;
}

/// A release stream, behind the `events` of a buffer.
Stream stream_behind(const BufferState& state, const Context& context, const std::vector<Event>& events) {
  const auto& uses = state.own_uses.all;
  Stream stream = release_stream(context, state.is_exported || uses.empty() ? 0 : uses.front().stream);
  for (const Event& event : events) stream.wait(event);
  return stream;
}

void release_owner(BufferState& state) {
  const std::optional<std::vector<Event>> events = last_uses(state);
  if (!events || events->empty()) return;
  const Stream stream = stream_behind(state, events->front().context(), *events);
  release_after(stream.record(), id_of(stream.ref()),
                std::make_shared<std::tuple<Stream, std::shared_ptr<void>, std::shared_ptr<const void>>>(
                    stream, state.owner, state.array));
}

/// False if it had to be put off. `reached` is set once the resource has been called.
bool free_or_defer(BufferState& state, bool& reached) {
  const ContextScope scope(state.stream_ref.context);
  if (state.stream_ref.handle == CU_STREAM_PER_THREAD) {
    const HomeStream home = own_stream(state);
    bind_stream(state, *home.owner, home.ref);
  }
  const bool is_captured = touches_capture(state.stream_ref.handle);
  if (is_captured && !state.resource->frees_during_capture()) {
    defer(state);
    return false;
  }
  const RelaxedCapture relaxed;
  std::optional<std::vector<Event>> events = is_captured ? std::vector<Event>() : last_uses(state);
  if (!events) return false;
  // A pool takes a free on any stream, so the buffer's own need not wait for the others.
  const bool uses_release_stream = !events->empty() && dynamic_cast<MemoryPool*>(state.resource.get()) && !state.mapped;
  if (uses_release_stream) {
    events->push_back(record_event(state.stream_ref));
    const Stream release = stream_behind(state, Context::borrow(state.stream_ref.context), *events);
    bind_stream(state, release, release.ref());
  } else {
    for (const Event& event : *events) queue_wait(state.stream_ref, event);
  }
  reached = true;
  state.resource->deallocate(state.pointer, state.size, *state.stream);
  if (state.owner) note_free(state);
  if (uses_release_stream) release_after(state.stream->record(), id_of(state.stream_ref), state.stream->share());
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
  warn_of_leak(concat("deallocate() failed for the buffer of ", state.size, " bytes at ", hex(state.pointer), ": ",
                      error.what()));
}

}  // namespace

void free_allocation(BufferState& state) noexcept {
  if (std::exchange(state.freed, true) || !process::may_release()) return;
  const recording::Scope upkeep(nullptr);
  try {
    if (state.resource) {
      if (free_or_defer(state)) free_deferred_buffers();
    } else if (state.stream) {
      end_mapping(state);
    } else if (state.is_exported && (state.owner || state.array)) {
      const RelaxedCapture relaxed;
      release_owner(state);
    }
  } catch (const std::exception& error) {
    report(state, error);
  }
}

void free_deferred_buffers() noexcept {
  if (!any_deferred.load(std::memory_order_relaxed) || !process::may_release() ||
      std::exchange(is_freeing_deferred, true))
    return;
  std::vector<std::unique_ptr<BufferState>> waiting;
  {
    const std::lock_guard lock(deferred().mutex);
    waiting.swap(deferred().allocations);
    any_deferred = false;
  }
  // Those still in a capture come back by themselves.
  waiting.clear();
  is_freeing_deferred = false;
}

BufferState::~BufferState() { free_allocation(*this); }

}  // namespace cupola
