// Sharing buffers between processes.

#include "cupola/memory/ipc.hpp"

#include <bit>
#include <condition_variable>
#include <map>
#include <mutex>

#include "cupola/memory/virtual_resource.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/pool_state.hpp"

namespace cupola {
namespace {

using Key = decltype(IPCBufferDescriptor::reserved);

/// The allocations that this process has imported. The driver gives a second import the first one's address, and the
/// first free then unmaps both, so each is imported once. An entry that has expired is being imported or freed.
struct Imports {
  std::mutex mutex;
  std::condition_variable changed;
  std::map<Key, std::weak_ptr<BufferState>> live;
};

Imports& imports() {
  static Imports& instance = *new Imports;
  return instance;
}

/// An imported allocation's owner. It goes just after the free, and lets the next import begin.
struct Import {
  Import(const Key& key, std::shared_ptr<PoolState> pool) : key(key), pool(std::move(pool)) {}
  Import(const Import&) = delete;
  Import& operator=(const Import&) = delete;
  ~Import() {
    if (process::forked()) return;
    const std::lock_guard lock(imports().mutex);
    imports().live.erase(key);
    imports().changed.notify_all();
  }

  Key key;
  std::shared_ptr<PoolState> pool;
};

/// The live import of `key`; or null, and it is then the caller's turn to import it.
std::shared_ptr<BufferState> find_or_claim(const Key& key) {
  std::unique_lock lock(imports().mutex);
  for (;;) {
    const auto [entry, claimed] = imports().live.try_emplace(key);
    if (claimed) return nullptr;
    if (auto state = entry->second.lock()) return state;
    if (imports().changed.wait_for(lock, std::chrono::seconds(30)) == std::cv_status::timeout) {
      throw StateError("this buffer was dropped during a capture of its stream; end the capture to import it again");
    }
  }
}

void publish(const Key& key, const std::shared_ptr<BufferState>& state) {
  const std::lock_guard lock(imports().mutex);
  imports().live[key] = state;
  imports().changed.notify_all();
}

void note_export(PoolState& pool, const Key& key, const std::shared_ptr<BufferState>& state) {
  const std::lock_guard lock(pool.mutex);
  pool.exported[key] = state;
  if (pool.exported.size() < pool.next_sweep) return;
  std::erase_if(pool.exported, [](const auto& entry) { return entry.second.expired(); });
  pool.next_sweep = 2 * pool.exported.size() + 64;
}

std::shared_ptr<BufferState> find_export(PoolState& pool, const Key& key) {
  const std::lock_guard lock(pool.mutex);
  const auto found = pool.exported.find(key);
  if (auto state = found == pool.exported.end() ? nullptr : found->second.lock()) return state;
  throw ValueError("the descriptor names no live buffer of this pool: it was freed, or is from another pool");
}

/// The size in a descriptor is only the other process's word.
std::size_t size_at(CUdeviceptr pointer) {
  std::size_t size = 0;
  api::cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, pointer);
  return size;
}

}  // namespace

Buffer MemoryPool::import_buffer(const IPCBufferDescriptor& descriptor, const Stream& stream) {
  allocation_handle();
  const auto pool = share();
  const auto held = stream.share();
  const StreamRef where = stream.ref();
  std::shared_ptr<BufferState> state = prepare_allocation(0, kind_, stream, where);
  state->mapped = true;
  auto self = shared();

  if (descriptor.reserved == Key{} && descriptor.size == 0) {
    state->resource = std::move(self);
    return Buffer(std::move(state));
  }
  const Blocking blocking;
  if (auto known = pool->mapped ? find_or_claim(descriptor.reserved) : find_export(*pool, descriptor.reserved)) {
    state = std::move(known);
  } else {
    state->owner = std::make_shared<Import>(descriptor.reserved, pool);
    const ContextScope scope(where.context);
    const RelaxedCapture relaxed;
    if (pool->pinned) pool->open_to(where.device);
    auto data = std::bit_cast<CUmemPoolPtrExportData>(descriptor.reserved);
    api::cuMemPoolImportPointer(&state->pointer, pool->handle, &data);
    state->resource = std::move(self);
    state->size = size_at(state->pointer);
    publish(descriptor.reserved, state);
  }
  if (descriptor.offset > state->size || descriptor.size > state->size - descriptor.offset) {
    throw ValueError(concat("the descriptor's size, ", descriptor.size, " bytes at offset ", descriptor.offset,
                            ", exceeds the ", state->size, " bytes of its allocation"));
  }
  return Buffer(std::move(state)).slice(descriptor.offset, descriptor.size);
}

std::shared_ptr<void> pool_of_import(const BufferState& buffer) noexcept {
  return static_cast<const Import*>(buffer.owner.get())->pool;
}

IPCBufferDescriptor ipc_descriptor(const Buffer& buffer) {
  const BufferState& state = *buffer.share();
  if (dynamic_cast<const VirtualMemoryResource*>(state.resource.get())) {
    throw StateError("a buffer of virtual memory is shared through its resource's export_buffer");
  }
  auto* pool = state.mapped || !dynamic_cast<const MemoryPool*>(state.resource.get())
                   ? nullptr
                   : static_cast<PoolState*>(state.owner.get());
  if (!state.mapped && (!pool || !pool->shareable)) {
    throw StateError("this buffer's memory resource is not IPC-enabled; allocate from a pool created with ipc_enabled");
  }
  IPCBufferDescriptor descriptor{.size = buffer.size(), .offset = buffer.handle() - state.pointer};
  if (!state.pointer) return descriptor;
  if (state.mapped) {
    descriptor.reserved = static_cast<const Import*>(state.owner.get())->key;
    return descriptor;
  }
  const ContextScope scope(state.stream_ref.context);
  CUmemPoolPtrExportData data{};
  api::cuMemPoolExportPointer(&data, state.pointer);
  descriptor.reserved = std::bit_cast<Key>(data);
  note_export(*pool, descriptor.reserved, buffer.share());
  return descriptor;
}

}  // namespace cupola
