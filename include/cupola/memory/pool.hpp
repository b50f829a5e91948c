#pragma once

#include <vector>

#include "cupola/memory/resource.hpp"

namespace cupola {

struct PoolState;
class IPCAllocationHandle;
struct IPCBufferDescriptor;

/// A pool's settings and use, read from the driver at each call. It keeps the pool alive.
class MemoryPoolAttributes {
 public:
  /// For the pool whose `share()` gave `pool`. `MemoryPool::attributes` is the short way.
  explicit MemoryPoolAttributes(std::shared_ptr<PoolState> pool) noexcept : pool_(std::move(pool)) {}

  /// Whether memory freed on another stream is reused where an event orders the two.
  bool reuse_follow_event_dependencies() const;
  /// Whether it is reused where the free has already happened.
  bool reuse_allow_opportunistic() const;
  /// Whether the driver may order two streams in order to reuse it.
  bool reuse_allow_internal_dependencies() const;
  /// How many unused bytes the pool keeps at a synchronisation.
  std::uint64_t release_threshold() const;
  /// Bytes that the pool has taken from the system now.
  std::uint64_t reserved_mem_current() const;
  /// The most that it has ever taken.
  std::uint64_t reserved_mem_high() const;
  /// Bytes in buffers now.
  std::uint64_t used_mem_current() const;
  /// The most that has ever been in buffers.
  std::uint64_t used_mem_high() const;

  /// Like the other setters, it holds for every user of the pool.
  void set_reuse_follow_event_dependencies(bool value) const;
  /// With false, reuse does not depend on timing.
  void set_reuse_allow_opportunistic(bool value) const;
  /// With false, the driver never makes one stream wait for another.
  void set_reuse_allow_internal_dependencies(bool value) const;
  /// UINT64_MAX keeps everything.
  void set_release_threshold(std::uint64_t bytes) const;
  /// Starts `reserved_mem_high` afresh.
  void reset_reserved_mem_high() const;
  /// Starts `used_mem_high` afresh.
  void reset_used_mem_high() const;

 private:
  std::shared_ptr<PoolState> pool_;
};

/// A resource over one of the driver's pools, which allocate and free in stream order without waiting.
class MemoryPool : public MemoryResource {
 public:
  Buffer allocate(std::size_t size, const Stream& stream) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  MemoryKind kind_of(CUdeviceptr /*pointer*/) const override { return kind_; }
  /// Who can reach the memory that it gives.
  MemoryKind kind() const noexcept { return kind_; }

  /// Lets go of the pool, which lasts until its last buffer goes. Threads must not use this object meanwhile.
  void close() noexcept;
  /// Whether `close` has been called. Its buffers are valid either way.
  bool is_closed() const noexcept { return !state_; }
  /// Null once closed.
  CUmemoryPool handle() const noexcept;
  /// Whether the pool is this resource's own, rather than the driver's current one.
  bool is_handle_owned() const noexcept;
  /// The pool's settings, and how much memory it holds.
  MemoryPoolAttributes attributes() const;
  /// Gives unused memory back to the system, down to `bytes_to_keep`. A free counts once its stream has been waited
  /// for.
  void trim(std::size_t bytes_to_keep = 0) const;

  /// Whether its buffers can be shared with other processes.
  bool is_ipc_enabled() const noexcept;
  /// Whether the pool is another process's. It then imports buffers, and cannot allocate.
  bool is_mapped() const noexcept;
  /// What names a shared pool in every process, in the usual 36 characters. Empty for any other pool.
  std::string uuid() const;
  /// What another process needs to map the pool.
  const IPCAllocationHandle& allocation_handle() const;
  /// Maps a buffer of the pool's process. Importing it again gives the same memory, with the first call's stream.
  Buffer import_buffer(const IPCBufferDescriptor& descriptor, const Stream& stream);

  /// Keeps the pool alive. Throws if closed.
  const std::shared_ptr<PoolState>& share() const;

 protected:
  /// `kind` is true of every buffer from the pool.
  MemoryPool(std::shared_ptr<PoolState> state, MemoryKind kind) noexcept : state_(std::move(state)), kind_(kind) {}

 private:
  std::shared_ptr<PoolState> state_;
  MemoryKind kind_;
};

/// How a new pool of a GPU's memory is made.
struct DeviceMemoryResourceOptions {
  /// Other processes may map the pool and its buffers.
  bool ipc_enabled = false;
  /// In bytes; 0 leaves it to the driver.
  std::size_t max_size = 0;
};

/// A pool of one GPU's memory.
class DeviceMemoryResource : public MemoryPool {
 public:
  /// The GPU's current pool, which is told to keep what is freed.
  explicit DeviceMemoryResource(const Device& device);
  /// A new pool.
  DeviceMemoryResource(const Device& device, const DeviceMemoryResourceOptions& options);
  /// Another process's pool. If the handle has a UUID, the pool is mapped only once, and registered under it.
  DeviceMemoryResource(const Device& device, const IPCAllocationHandle& handle);

  /// The GPU whose memory it gives.
  Device device() const { return Device(kind().device); }
  /// The other GPUs that may use its buffers, in order.
  std::vector<Device> peer_accessible_by() const;
  /// Gives access to just these, in one step. If one cannot have it, nothing changes.
  void set_peer_accessible_by(const std::vector<Device>& peers) const;

 private:
  friend struct PoolState;
  explicit DeviceMemoryResource(const std::shared_ptr<PoolState>& pool);
};

/// How a new pool of page-locked memory is made.
struct PinnedMemoryResourceOptions {
  /// Other processes may map the pool and its buffers.
  bool ipc_enabled = false;
  /// In bytes; 0 leaves it to the driver.
  std::size_t max_size = 0;
  /// By default the system chooses; a shared pool goes on the node nearest to the current GPU.
  std::optional<int> numa_id;
};

/// A pool of page-locked host memory, which GPUs can reach.
class PinnedMemoryResource : public MemoryPool {
 public:
  /// The host's current pool.
  PinnedMemoryResource();
  /// A new pool.
  explicit PinnedMemoryResource(const PinnedMemoryResourceOptions& options);
  /// Another process's pool. If the handle has a UUID, the pool is mapped only once, and registered under it.
  explicit PinnedMemoryResource(const IPCAllocationHandle& handle);

  /// -1 where the system chooses.
  int numa_id() const noexcept { return numa_id_; }

 private:
  friend struct PoolState;
  explicit PinnedMemoryResource(const std::shared_ptr<PoolState>& pool);
  PinnedMemoryResource(const PinnedMemoryResourceOptions& options, int numa_id);

  int numa_id_ = -1;
};

/// How a new pool of managed memory is made. Without a location, the driver places the pages.
struct ManagedMemoryResourceOptions {
  std::optional<Location> preferred_location;
};

/// A pool of memory that moves between the host and the GPUs as they touch it. It needs a CUDA 13 driver.
class ManagedMemoryResource : public MemoryPool {
 public:
  /// The driver's current managed pool.
  ManagedMemoryResource();
  /// A new pool.
  explicit ManagedMemoryResource(const ManagedMemoryResourceOptions& options);

  /// Where its buffers' pages stay by choice, if it was made with such a place.
  const std::optional<Location>& preferred_location() const noexcept { return preferred_; }

 private:
  std::optional<Location> preferred_;
};

}  // namespace cupola
