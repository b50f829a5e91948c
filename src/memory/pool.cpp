#include "cupola/memory/pool.hpp"

#include <tuple>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/guard_zones.hpp"
#include "memory/pool_state.hpp"
#include "memory/stream_uses.hpp"
#include "support/debugging.hpp"

namespace cupola {
namespace {

/// A pool's calls take their context from the stream, unless it is a default one. The scope also refuses after a fork.
std::optional<ContextScope> scope_if_needed(const Stream& stream, const StreamRef& where) {
  if (!stream.is_default() && !process::forked()) return std::nullopt;
  return std::optional<ContextScope>(std::in_place, where.context);
}

template <class T>
T attribute(const PoolState& pool, CUmemPool_attribute which) {
  T value{};
  const Blocking blocking;
  api::cuMemPoolGetAttribute(pool.handle, which, &value);
  return value;
}

template <class T>
void set_attribute(const PoolState& pool, CUmemPool_attribute which, T value) {
  const Blocking blocking;
  const RelaxedCapture relaxed;
  api::cuMemPoolSetAttribute(pool.handle, which, &value);
}

}  // namespace

PoolState::~PoolState() {
  if (!owned) return;
  const Blocking blocking;
  wait_for_frees();
  // The driver hands a destroyed pool's access on to the next pool that gets its handle.
  for (int device = 0; device < 64 && !pinned; ++device) {
    const CUmemAccessDesc none{{CU_MEM_LOCATION_TYPE_DEVICE, {device}}, CU_MEM_ACCESS_FLAGS_PROT_NONE};
    if (opened >> device & 1) api::cuMemPoolSetAccess.release(handle, &none, 1);
  }
  api::cuMemPoolDestroy.release(handle);
}

void PoolState::open_to(int device) {
  const std::uint64_t bit = device < 64 ? std::uint64_t{1} << device : 0;
  if (opened.load(std::memory_order_relaxed) & bit) return;
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, {device}}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const Blocking blocking;
  const RelaxedCapture relaxed;
  api::cuMemPoolSetAccess(handle, &access, 1);
  opened |= bit;
}

void open_pool_to(const BufferState& buffer, int device) {
  if (!buffer.owner || !dynamic_cast<const MemoryPool*>(buffer.resource.get())) return;
  const std::shared_ptr<void> owner = buffer.mapped ? pool_of_import(buffer) : buffer.owner;
  auto& pool = *static_cast<PoolState*>(owner.get());
  if (pool.pinned) pool.open_to(device);
}

void free_async(CUdeviceptr pointer, const Stream& stream) {
  if (!pointer) return;
  const StreamRef where = stream.ref();
  const Blocking blocking;
  const auto scope = scope_if_needed(stream, where);
  api::cuMemFreeAsync(guard_zones::remove(pointer), where.handle);
}

Buffer MemoryPool::allocate(std::size_t size, const Stream& stream) {
  PoolState& pool = *share();
  if (pool.mapped)
    throw TypeError("cannot allocate from a mapped memory resource: only the process that made the pool can");
  // Once the GIL is released, another thread may close this resource.
  const auto [handle, limit, pinned] = std::tuple(pool.handle, pool.max_size, pool.pinned);
  auto owner = pool.owned || pinned ? share() : nullptr;
  const StreamRef where = stream.ref();
  auto state = prepare_allocation(size, kind_, stream, where);
  state->owner = std::move(owner);
  auto self = shared();
  // Another process would map a shared buffer from the start of its zone.
  const std::size_t zone = wants_guard_zones() && !kind_.host_accessible && !is_ipc_enabled() ? guard_zones::size() : 0;

  const Blocking blocking;
  const auto scope = scope_if_needed(*state->stream, where);
  if (touches_capture(where.handle)) {
    throw StateError(
        "a pool cannot allocate on a capturing stream; allocate before the capture, or use GraphMemoryResource");
  }
  if (size) {
    const RelaxedCapture relaxed;
    if (pinned) pool.open_to(where.device);
    const auto& call = api::cuMemAllocFromPoolAsync;
    if (const CUresult status = call.unchecked(&state->pointer, size + 2 * zone, handle, where.handle)) [[unlikely]] {
      throw_allocation_error(call, status, size, kind_, limit);
    }
    if (zone) state->pointer = guard_zones::add(state->pointer, size, where);
  }
  state->resource = std::move(self);
  if (size) note_ready(*state, *state->stream);
  return Buffer(std::move(state));
}

void MemoryPool::deallocate(CUdeviceptr pointer, std::size_t /*size*/, const Stream& stream) {
  free_async(pointer, stream);
}

void MemoryPool::close() noexcept {
  if (const auto last = std::move(state_)) last->closed = true;
}

const std::shared_ptr<PoolState>& MemoryPool::share() const {
  if (!state_) throw_closed("memory resource");
  return state_;
}

CUmemoryPool MemoryPool::handle() const noexcept { return state_ ? state_->handle : nullptr; }

bool MemoryPool::is_handle_owned() const noexcept { return state_ && state_->owned; }

bool MemoryPool::is_ipc_enabled() const noexcept { return state_ && state_->shareable; }

bool MemoryPool::is_mapped() const noexcept { return state_ && state_->mapped; }

MemoryPoolAttributes MemoryPool::attributes() const { return MemoryPoolAttributes(share()); }

bool MemoryPoolAttributes::reuse_follow_event_dependencies() const {
  return attribute<int>(*pool_, CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES) != 0;
}

bool MemoryPoolAttributes::reuse_allow_opportunistic() const {
  return attribute<int>(*pool_, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC) != 0;
}

bool MemoryPoolAttributes::reuse_allow_internal_dependencies() const {
  return attribute<int>(*pool_, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES) != 0;
}

std::uint64_t MemoryPoolAttributes::release_threshold() const {
  return attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
}

void MemoryPoolAttributes::set_reuse_follow_event_dependencies(bool value) const {
  set_attribute<int>(*pool_, CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES, value);
}

void MemoryPoolAttributes::set_reuse_allow_opportunistic(bool value) const {
  set_attribute<int>(*pool_, CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC, value);
}

void MemoryPoolAttributes::set_reuse_allow_internal_dependencies(bool value) const {
  set_attribute<int>(*pool_, CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, value);
}

void MemoryPoolAttributes::set_release_threshold(std::uint64_t bytes) const {
  set_attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, bytes);
}

void MemoryPoolAttributes::reset_reserved_mem_high() const {
  set_attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, 0);
}

void MemoryPoolAttributes::reset_used_mem_high() const {
  set_attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0);
}

std::uint64_t MemoryPoolAttributes::reserved_mem_current() const {
  return attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}

std::uint64_t MemoryPoolAttributes::reserved_mem_high() const {
  return attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH);
}

std::uint64_t MemoryPoolAttributes::used_mem_current() const {
  return attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
}

std::uint64_t MemoryPoolAttributes::used_mem_high() const {
  return attribute<cuuint64_t>(*pool_, CU_MEMPOOL_ATTR_USED_MEM_HIGH);
}

}  // namespace cupola
