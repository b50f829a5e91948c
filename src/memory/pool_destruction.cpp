// The driver lets a pool be destroyed while frees into it are still in streams, and finishes the job in some later
// wait. Driver 580 then crashes or hangs if other threads are waiting too. So a pool is destroyed only after its frees.

#include <algorithm>

#include "cupola/runtime/host_callback.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/host.hpp"
#include "memory/pool_state.hpp"
#include "runtime/release_queue.hpp"

namespace cupola {
namespace api {
CUPOLA_DRIVER_FUNCTION(cuMemPoolTrimTo, 11020);
}

void MemoryPool::trim(std::size_t bytes_to_keep) const {
  const std::shared_ptr<PoolState> pool = share();
  const Blocking blocking;
  const RelaxedCapture relaxed;
  api::cuMemPoolTrimTo(pool->handle, bytes_to_keep);
}

namespace {

bool is_pending(const PoolState::LastFree& last) {
  return api::cuEventQuery.unchecked(last.event.handle()) == CUDA_ERROR_NOT_READY;
}

/// Hands the pool to the release queue once its frees have run. Nobody waits, since they may be behind anything.
void destroy_later(std::unique_ptr<PoolState>& pool) {
  const recording::Scope upkeep(nullptr);
  const Context context = pool->last_frees.front().event.context();
  const ContextScope scope(context);
  const Stream fence(context);
  for (const PoolState::LastFree& last : pool->last_frees) fence.wait(last.event);
  release_after_stream(fence.handle(), std::move(pool));
}

struct PoolDeleter {
  void operator()(PoolState* state) const noexcept {
    if (HostCallback::is_running()) return release_later(std::shared_ptr<PoolState>(state, *this));
    std::unique_ptr<PoolState> pool(state);
    if (pool->last_frees.empty() || !process::may_release()) return;
    try {
      const Blocking blocking;
      const RelaxedCapture relaxed;
      if (std::ranges::any_of(pool->last_frees, is_pending)) destroy_later(pool);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the destructor waits instead
    }
  }
};

}  // namespace

std::shared_ptr<PoolState> make_owned_pool() { return {new PoolState, PoolDeleter()}; }

void note_free(const BufferState& buffer) noexcept {
  const std::shared_ptr<void> owner = buffer.mapped ? pool_of_import(buffer) : buffer.owner;
  if (!std::get_deleter<PoolDeleter>(owner)) return;
  PoolState& pool = *static_cast<PoolState*>(owner.get());
  const StreamRef& stream = buffer.stream_ref;
  const Blocking blocking;
  try {
    const std::lock_guard lock(pool.frees_mutex);
    auto& frees = pool.last_frees;
    // One handle stands for every thread's own default stream.
    auto last = std::ranges::find_if(frees, [&](const PoolState::LastFree& each) {
      const bool same_stream = each.stream == stream.handle && stream.handle != CU_STREAM_PER_THREAD;
      return each.event.context().handle() == stream.context && (same_stream || !is_pending(each));
    });
    if (last == frees.end()) last = frees.insert(last, {stream.handle, Event(Context::borrow(stream.context))});
    last->stream = stream.handle;
    api::cuEventRecord(last->event.handle(), stream.handle);
  } catch (const std::exception&) {
    api::cuStreamSynchronize.release(stream.handle);
  }
}

void PoolState::wait_for_frees() const noexcept {
  if (last_frees.empty() || !process::may_release()) return;
  try {
    const RelaxedCapture relaxed;
    // Even where they are done: it is in a wait that the driver takes note.
    for (const LastFree& last : last_frees) api::cuEventSynchronize.release(last.event.handle());
    api::cuMemPoolTrimTo.release(handle, 0);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the context is gone, and the frees with it
  }
}

}  // namespace cupola
