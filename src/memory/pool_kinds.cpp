// How the device, pinned and managed pools are found or made.

#include <algorithm>

#include "cupola/api/symbols.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/pool_state.hpp"

namespace cupola {
namespace {

constexpr int kFirstWithHostPools = 13000;
/// Earlier drivers have such pools, but no attribute that says so.
constexpr int kFirstToReportNumaPools = 12090;

constexpr MemoryKind kPinned{.device_accessible = true, .host_accessible = true};

MemoryKind on_device(const Device& device) { return {.device = device.id(), .device_accessible = true}; }

void require_sharing(const Device& device) {
  require_support(
      (device.properties().mempool_supported_handle_types() & CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) != 0, device,
      "sharing memory pools between processes (IPC)");
}

Device with_pools(const Device& device) {
  require_support(device.properties().memory_pools_supported(), device,
                  "memory pools; Device.allocate works without them");
  return device;
}

/// By default a pool gives its memory back at every synchronisation, and the next allocation takes milliseconds.
void keep_freed_memory(CUmemoryPool pool) {
  cuuint64_t threshold = 0;
  api::cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
  if (threshold != 0) return;
  threshold = UINT64_MAX;
  api::cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
}

std::shared_ptr<PoolState> current_pool(CUmemLocation location, CUmemAllocationType type) {
  auto pool = std::make_shared<PoolState>();
  const bool of_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const Blocking blocking;
  const ContextScope scope((of_device ? Device(location.id) : Device::current()).context());
  const RelaxedCapture relaxed;
  if (of_device) {
    api::cuDeviceGetMemPool(&pool->handle, location.id);
    keep_freed_memory(pool->handle);
  } else {
    api::cuMemGetMemPool(&pool->handle, &location, type);
  }
  return pool;
}

std::shared_ptr<PoolState> new_pool(CUmemLocation location, CUmemAllocationType type, bool shared,
                                    std::size_t max_size) {
  check_size(max_size);
  CUmemPoolProps properties{};
  properties.allocType = type;
  properties.handleTypes = shared ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE;
  properties.location = location;
  properties.maxSize = max_size;

  auto pool = make_owned_pool();
  pool->max_size = max_size;
  pool->pinned = type == CU_MEM_ALLOCATION_TYPE_PINNED && location.type != CU_MEM_LOCATION_TYPE_DEVICE;
  pool->location_id = location.id;
  const Blocking blocking;
  const ContextScope scope(
      (location.type == CU_MEM_LOCATION_TYPE_DEVICE ? Device(location.id) : Device::current()).context());
  const RelaxedCapture relaxed;
  api::cuMemPoolCreate(&pool->handle, &properties);
  pool->owned = true;
  if (shared) export_pool(pool);
  return pool;
}

std::shared_ptr<PoolState> device_pool(const Device& device, const DeviceMemoryResourceOptions& options) {
  if (options.ipc_enabled) require_sharing(device);
  return new_pool(to_driver(device), CU_MEM_ALLOCATION_TYPE_PINNED, options.ipc_enabled, options.max_size);
}

std::shared_ptr<PoolState> as_pinned(std::shared_ptr<PoolState> pool) {
  pool->pinned = true;
  pool->open_to(Device::current().id());
  return pool;
}

CUmemLocation host_location(int numa_id) {
  const Device device = Device::current();
  if (numa_id < 0) {
    if (api::driver_version() < kFirstWithHostPools) {
      throw StateError(
          "a PinnedMemoryResource on no particular NUMA node needs a driver for CUDA 13.0 or later; give a numa_id, "
          "or use LegacyPinnedMemoryResource");
    }
    require_support(supports(device, CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED), device,
                    "host memory pools; use LegacyPinnedMemoryResource");
    return {CU_MEM_LOCATION_TYPE_HOST, {0}};
  }
  const bool can_ask = api::driver_version() >= kFirstToReportNumaPools;
  require_support(supports(device, can_ask ? CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED
                                           : CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED),
                  device, "host NUMA memory pools; use LegacyPinnedMemoryResource");
  return {CU_MEM_LOCATION_TYPE_HOST_NUMA, {numa_id}};
}

int chosen_node(const PinnedMemoryResourceOptions& options) {
  if (options.numa_id) return Location(Host{options.numa_id}).id;
  if (!options.ipc_enabled) return -1;
  require_sharing(Device::current());
  return nearest_numa_node(Device::current());
}

MemoryKind managed_kind(const std::optional<Location>& preferred) {
  return {preferred && preferred->type == Location::device ? preferred->id : -1, true, true, true};
}

CUmemLocation managed_location(const std::optional<Location>& preferred) {
  const Device device = Device::current();
  if (!api::cuMemGetMemPool.available())
    throw StateError("ManagedMemoryResource needs a driver for CUDA 13.0 or later");
  require_support(device.properties().memory_pools_supported() && device.properties().concurrent_managed_access(),
                  device, "managed memory pools, which need concurrent managed access");
  if (!preferred) return {CU_MEM_LOCATION_TYPE_NONE, {0}};
  if (preferred->type == Location::host_numa_current)
    throw ValueError("a pool cannot follow a thread's NUMA node; name the node");
  return to_driver(*preferred);
}

}  // namespace

std::shared_ptr<MemoryPool> PoolState::make_resource(const std::shared_ptr<PoolState>& pool) {
  // std::make_shared cannot reach these constructors.
  if (pool->pinned) return std::shared_ptr<MemoryPool>(new PinnedMemoryResource(pool));
  return std::shared_ptr<MemoryPool>(new DeviceMemoryResource(pool));
}

DeviceMemoryResource::DeviceMemoryResource(const Device& device)
    : MemoryPool(current_pool(to_driver(with_pools(device)), CU_MEM_ALLOCATION_TYPE_PINNED), on_device(device)) {}

DeviceMemoryResource::DeviceMemoryResource(const Device& device, const DeviceMemoryResourceOptions& options)
    : MemoryPool(device_pool(with_pools(device), options), on_device(device)) {}

DeviceMemoryResource::DeviceMemoryResource(const Device& device, const IPCAllocationHandle& handle)
    : DeviceMemoryResource(import_pool(with_pools(device), handle, false)) {}

DeviceMemoryResource::DeviceMemoryResource(const std::shared_ptr<PoolState>& pool)
    : MemoryPool(pool, on_device(Device(pool->location_id))) {}

std::vector<Device> DeviceMemoryResource::peer_accessible_by() const {
  std::vector<Device> peers;
  for (const Device& peer : Device::all()) {
    if (peer == device()) continue;
    CUmemAccess_flags access{};
    CUmemLocation location = to_driver(peer);
    api::cuMemPoolGetAccess(&access, share()->handle, &location);
    if (access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) peers.push_back(peer);
  }
  share();
  return peers;
}

void DeviceMemoryResource::set_peer_accessible_by(const std::vector<Device>& peers) const {
  const auto pool = share();
  const std::vector<Device> before = peer_accessible_by();
  std::vector<CUmemAccessDesc> changes;
  std::uint64_t opened = 0;
  for (const Device& peer : Device::all()) {
    const bool wanted = peer != device() && std::ranges::count(peers, peer) > 0;
    if (wanted && !peer.can_access_peer(device())) {
      throw ValueError(concat("GPU ", peer.id(), " cannot access the memory of GPU ", device().id(), " as a peer"));
    }
    if (wanted && peer.id() < 64) opened |= std::uint64_t{1} << peer.id();
    if (wanted == (std::ranges::count(before, peer) > 0)) continue;
    changes.push_back({to_driver(peer), wanted ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE});
  }
  if (changes.empty()) return;
  const Blocking blocking;
  api::cuMemPoolSetAccess(pool->handle, changes.data(), changes.size());
  pool->opened = opened;
}

PinnedMemoryResource::PinnedMemoryResource()
    : MemoryPool(as_pinned(current_pool(host_location(-1), CU_MEM_ALLOCATION_TYPE_PINNED)), kPinned) {}

PinnedMemoryResource::PinnedMemoryResource(const PinnedMemoryResourceOptions& options)
    : PinnedMemoryResource(options, chosen_node(options)) {}

PinnedMemoryResource::PinnedMemoryResource(const PinnedMemoryResourceOptions& options, int numa_id)
    : MemoryPool(as_pinned(new_pool(host_location(numa_id), CU_MEM_ALLOCATION_TYPE_PINNED, options.ipc_enabled,
                                    options.max_size)),
                 kPinned),
      numa_id_(numa_id) {}

PinnedMemoryResource::PinnedMemoryResource(const IPCAllocationHandle& handle)
    : PinnedMemoryResource(import_pool(Device::current(), handle, true)) {}

PinnedMemoryResource::PinnedMemoryResource(const std::shared_ptr<PoolState>& pool)
    : MemoryPool(pool, kPinned), numa_id_(pool->location_id) {}

ManagedMemoryResource::ManagedMemoryResource()
    : MemoryPool(current_pool(managed_location({}), CU_MEM_ALLOCATION_TYPE_MANAGED), managed_kind({})) {}

ManagedMemoryResource::ManagedMemoryResource(const ManagedMemoryResourceOptions& options)
    : MemoryPool(new_pool(managed_location(options.preferred_location), CU_MEM_ALLOCATION_TYPE_MANAGED, false, 0),
                 managed_kind(options.preferred_location)),
      preferred_(options.preferred_location) {}

}  // namespace cupola
