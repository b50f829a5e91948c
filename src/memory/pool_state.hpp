#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "cupola/memory/ipc.hpp"
#include "memory/allocation.hpp"

namespace cupola {

struct PoolState {
  PoolState() = default;
  PoolState(const PoolState&) = delete;
  PoolState& operator=(const PoolState&) = delete;
  ~PoolState();

  /// A new resource over a pool of device or pinned memory.
  static std::shared_ptr<MemoryPool> make_resource(const std::shared_ptr<PoolState>& pool);

  /// Lets `device` use a pool of host memory, which no GPU may at first.
  void open_to(int device);

  void wait_for_frees() const noexcept;

  CUmemoryPool handle = nullptr;
  bool owned = false;
  bool mapped = false;
  bool pinned = false;
  /// The GPU or NUMA node of a shared pool.
  int location_id = -1;
  /// A resource over it was closed, which takes it out of the registry.
  std::atomic<bool> closed{false};
  std::size_t max_size = 0;
  std::optional<IPCAllocationHandle> shareable;
  /// A bit for each GPU that was given access through this object.
  std::atomic<std::uint64_t> opened{0};

  /// The allocations described to other processes, for when a descriptor comes back: the driver cannot import those.
  std::mutex mutex;
  std::map<decltype(IPCBufferDescriptor::reserved), std::weak_ptr<BufferState>> exported;
  std::size_t next_sweep = 64;

  /// An event behind the latest free in each stream.
  struct LastFree {
    CUstream stream;
    Event event;
  };
  std::mutex frees_mutex;
  std::vector<LastFree> last_frees;
};

/// The state of a pool that Cupola is to destroy, which it does only after the frees that `note_free` was told of.
std::shared_ptr<PoolState> make_owned_pool();
/// Says that a buffer has just been freed on its stream. Those of other resources than such a pool are ignored.
void note_free(const BufferState& buffer) noexcept;
/// The pool of a buffer that came from another process.
std::shared_ptr<void> pool_of_import(const BufferState& buffer) noexcept;

/// Lets `device` use a buffer from a pool of pinned memory. Any other buffer is left alone.
void open_pool_to(const BufferState& buffer, int device);

/// Maps another process's pool, unless it is registered. `device` is the current one for a pool that is `pinned`.
std::shared_ptr<PoolState> import_pool(const Device& device, const IPCAllocationHandle& handle, bool pinned);
/// Gives a new pool its handle and its UUID.
void export_pool(const std::shared_ptr<PoolState>& pool);

/// Frees memory of any pool in the stream's order.
void free_async(CUdeviceptr pointer, const Stream& stream);

}  // namespace cupola
