#pragma once

#include <vector>

#include "cupola/memory/ipc.hpp"

namespace cupola {

// These have the driver's numbers.
/// Whether the pages stay where they were made, or may move.
enum class VirtualMemoryAllocationType { pinned = 1, managed = 2 };
/// What another process could be given: a file descriptor, or a handle that works across an NVLink fabric.
enum class VirtualMemoryHandleType { none = 0, posix_fd = 1, win32_kmt = 4, fabric = 8 };
/// The unit of mapping: the smallest that works, or the one that the driver finds fastest.
enum class VirtualMemoryGranularityType { minimum = 0, recommended = 1 };
/// What a processor may do with the mapped memory.
enum class VirtualMemoryAccessType { none = 0, read = 1, read_write = 3 };

/// Where a VirtualMemoryResource puts its memory, and who may use it.
struct VirtualMemoryResourceOptions {
  VirtualMemoryAllocationType allocation_type = VirtualMemoryAllocationType::pinned;
  /// With `host_numa`, the node is `numa_id`, or else the one nearest to the resource's GPU.
  Location::Type location_type = Location::device;
  /// How the memory could be exported. Plain host memory cannot be.
  VirtualMemoryHandleType handle_type = VirtualMemoryHandleType::posix_fd;
  /// What sizes are rounded up to.
  VirtualMemoryGranularityType granularity = VirtualMemoryGranularityType::recommended;
  bool gpu_direct_rdma = false;
  /// An address to try for, and an alignment; 0 leaves each to the driver.
  CUdeviceptr addr_hint = 0;
  std::size_t addr_align = 0;
  /// The GPUs that get `peer_access`. The memory's own location gets `self_access`.
  std::vector<Device> peers;
  VirtualMemoryAccessType self_access = VirtualMemoryAccessType::read_write;
  VirtualMemoryAccessType peer_access = VirtualMemoryAccessType::read_write;
  std::optional<int> numa_id;
};

/// Names physical memory across an NVLink fabric. It is plain bytes, and keeps nothing alive.
using FabricHandle = std::array<std::byte, 64>;

/// What another process needs to map a buffer of virtual memory: a handle and a size for each part, in the order of
/// their addresses. File descriptors keep the memory alive; send them over a Unix socket.
struct VirtualMemoryDescriptor {
  /// The sum of `sizes`. Throws ValueError if the fields disagree.
  std::size_t checked_total() const;

  /// `posix_fd` or `fabric`, which says which of the two lists is in use.
  VirtualMemoryHandleType handle_type = VirtualMemoryHandleType::posix_fd;
  std::vector<IPCAllocationHandle> fds;
  std::vector<FabricHandle> fabric_handles;
  std::vector<std::size_t> sizes;
  /// The buffer's, which may be less than the sum.
  std::size_t size = 0;
  /// That of the memory's GPU, for messages. It may be empty.
  std::string owner_uuid;

  friend bool operator==(const VirtualMemoryDescriptor&, const VirtualMemoryDescriptor&) = default;
};

/// Memory mapped by hand into reserved addresses, so that a buffer can grow without a copy.
/// Allocating ignores the stream's order, and deallocating waits for the stream.
class VirtualMemoryResource : public MemoryResource {
 public:
  /// Throws if the GPU lacks virtual memory management, or what the options ask for.
  explicit VirtualMemoryResource(const Device& device, const VirtualMemoryResourceOptions& options = {});
  ~VirtualMemoryResource() override;

  /// The buffer's size is rounded up to the granularity.
  Buffer allocate(std::size_t size, const Stream& stream) override;
  /// It also unmaps and frees a reservation that the program has made by itself.
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  MemoryKind kind_of(CUdeviceptr pointer) const override;

  /// A buffer of at least `size` bytes that starts with the memory of `buffer`. It has the same address if the
  /// addresses after it were free. Either way `buffer` stays valid. `options` hold for the added memory alone, and must
  /// name the same place and type of handle as the resource's.
  Buffer modify_allocation(const Buffer& buffer, std::size_t size,
                           const std::optional<VirtualMemoryResourceOptions>& options = std::nullopt);

  /// Whether it shares buffers with other processes: they must be on a GPU, with the `handle_type` posix_fd or fabric.
  bool is_ipc_enabled() const;
  /// A new descriptor of one of its buffers. Imported memory cannot be exported again.
  VirtualMemoryDescriptor export_buffer(const Buffer& buffer) const;
  /// Maps another process's buffer with this resource's access. The resource must be of the GPU that has the memory.
  Buffer import_buffer(const VirtualMemoryDescriptor& descriptor, const Stream& stream);

  /// A copy of those in force.
  VirtualMemoryResourceOptions options() const;
  /// For later calls. Throws if the GPU lacks what they ask for.
  void set_options(const VirtualMemoryResourceOptions& options);
  /// The GPU that it was made for.
  Device device() const noexcept { return device_; }

 private:
  struct State;

  Buffer allocate_with(const VirtualMemoryResourceOptions& chosen, std::size_t size, const Stream& stream);

  Device device_;
  std::unique_ptr<State> state_;
};

}  // namespace cupola
