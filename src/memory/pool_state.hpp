#pragma once

#include <map>
#include <mutex>

#include "cupola/memory/ipc.hpp"
#include "memory/allocation.hpp"

namespace cupola {

struct PoolState {
  PoolState() = default;
  PoolState(const PoolState&) = delete;
  PoolState& operator=(const PoolState&) = delete;
  ~PoolState();

  /// Lets `device` use a pool of host memory, which no GPU may at first.
  void open_to(int device);

  CUmemoryPool handle = nullptr;
  bool owned = false;
  bool mapped = false;
  bool pinned = false;
  std::size_t max_size = 0;
  std::optional<IPCAllocationHandle> shareable;
  /// A bit for each GPU that was given access through this object.
  std::atomic<std::uint64_t> opened{0};

  /// The allocations described to other processes, for when a descriptor comes back: the driver cannot import those.
  std::mutex mutex;
  std::map<decltype(IPCBufferDescriptor::reserved), std::weak_ptr<BufferState>> exported;
  std::size_t next_sweep = 64;
};

/// Maps another process's pool.
std::shared_ptr<PoolState> import_pool(const Device& device, const IPCAllocationHandle& handle);

/// Frees memory of any pool in the stream's order.
void free_async(CUdeviceptr pointer, const Stream& stream);

}  // namespace cupola
