#pragma once

// The values of a LaunchConfig's less usual fields. The enums have the driver's numbers.

#include <atomic>
#include <cstdint>
#include <memory>

#include "cupola/api/handles.hpp"

namespace cupola {

/// How long the L2 cache keeps a line: as usual, as briefly as it can, or in the part that is set aside.
enum class AccessProperty : std::uint8_t { normal, streaming, persisting };

/// A range of memory that the L2 cache treats apart. It is a hint, so it keeps nothing alive and changes no result.
/// Persisting lines need `Device::set_persisting_l2_cache_size`.
struct AccessPolicyWindow {
  CUdeviceptr base_ptr = 0;
  std::size_t num_bytes = 0;
  /// The share of the range, from 0 to 1, that gets `hit_prop`. The rest gets `miss_prop`, which cannot persist.
  float hit_ratio = 1;
  AccessProperty hit_prop = AccessProperty::persisting;
  AccessProperty miss_prop = AccessProperty::streaming;

  friend bool operator==(const AccessPolicyWindow&, const AccessPolicyWindow&) = default;
};

/// `remote` is for kernels that write to other GPUs, so that local fences need not wait for them.
enum class MemSyncDomain : std::uint8_t { standard, remote };

/// Which of the GPU's `mem_sync_domain_count` domains each MemSyncDomain is.
struct MemSyncDomainMap {
  std::uint8_t standard = 0;
  std::uint8_t remote = 1;

  friend bool operator==(const MemSyncDomainMap&, const MemSyncDomainMap&) = default;
};

/// Whether a cluster may have more than 8 blocks.
enum class ClusterSizeMode : std::uint8_t { require_portable = 1, allow_non_portable };

/// How much shared memory a block may have: 48 KiB, what the GPU offers on request, or more at the L1 cache's cost.
enum class SharedMemoryMode : std::uint8_t {
  require_portable = 1,
  allow_non_portable,
  allow_oversized,
  prefer_oversized
};

/// Where a captured launch leaves the handle of its node, for `cudaGraphKernelNodeSetParam` and its like. Copies share
/// it.
class DeviceUpdatableNode {
 public:
  /// A `cudaGraphDeviceNode_t`, or null before the launch.
  void* handle() const noexcept { return *handle_; }

  friend bool operator==(const DeviceUpdatableNode&, const DeviceUpdatableNode&) = default;

 private:
  friend struct NativeConfig;

  std::shared_ptr<std::atomic<void*>> handle_ = std::make_shared<std::atomic<void*>>();
};

}  // namespace cupola
