// Sharing pools between processes, and the registry in which a process finds them by UUID.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/pool_state.hpp"

namespace cupola {

struct AllocationHandleState {
  explicit AllocationHandleState(int descriptor) : descriptor(descriptor) {}
  AllocationHandleState(const AllocationHandleState&) = delete;
  AllocationHandleState& operator=(const AllocationHandleState&) = delete;
  ~AllocationHandleState() { ::close(descriptor); }

  int descriptor;
};

namespace {

/// Open pools by UUID. It keeps none alive, and none may be destroyed under its lock.
class Registry {
 public:
  std::shared_ptr<PoolState> find(std::string_view uuid) {
    std::shared_ptr<PoolState> known;
    const std::lock_guard lock(mutex_);
    if (const auto entry = pools_.find(uuid); entry != pools_.end()) known = entry->second.lock();
    return known && !known->closed ? known : nullptr;
  }

  /// Gives the pool that has the UUID: `pool`, unless another came first.
  std::shared_ptr<PoolState> add(const std::string& uuid, const std::shared_ptr<PoolState>& pool) {
    std::shared_ptr<PoolState> known;
    const std::lock_guard lock(mutex_);
    std::erase_if(pools_, [](const auto& entry) { return entry.second.expired(); });
    known = pools_[uuid].lock();
    if (known && !known->closed) return known;
    pools_[uuid] = pool;
    return pool;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<PoolState>, std::less<>> pools_;
};

Registry& registered() {
  static Registry& instance = *new Registry;
  return instance;
}

/// The pools made in this process, for when another sends one back.
Registry& originals() {
  static Registry& instance = *new Registry;
  return instance;
}

/// A UUID of version 4.
std::string random_uuid() {
  std::random_device random;
  std::string uuid = "xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx";
  for (char& digit : uuid) {
    if (digit == 'x') digit = "0123456789abcdef"[random() % 16];
    if (digit == 'y') digit = "89ab"[random() % 4];
  }
  return uuid;
}

}  // namespace

IPCAllocationHandle IPCAllocationHandle::adopt(int descriptor, std::string uuid) {
  if (descriptor < 0)
    throw ValueError(concat("an allocation handle must be a non-negative file descriptor, not ", descriptor));
  IPCAllocationHandle handle(std::make_shared<AllocationHandleState>(descriptor),
                             static_cast<std::uintptr_t>(descriptor));
  handle.uuid_ = std::move(uuid);
  return handle;
}

IPCAllocationHandle IPCAllocationHandle::duplicate(int descriptor, std::string uuid) {
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw FileError("cannot duplicate file descriptor", std::to_string(descriptor), errno);
  return adopt(copy, std::move(uuid));
}

void export_pool(const std::shared_ptr<PoolState>& pool) {
  std::string uuid = random_uuid();
  int descriptor = -1;
  api::cuMemPoolExportToShareableHandle(&descriptor, pool->handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  pool->shareable = IPCAllocationHandle::adopt(descriptor, std::move(uuid));
  originals().add(pool->shareable->uuid(), pool);
}

std::shared_ptr<PoolState> import_pool(const Device& device, const IPCAllocationHandle& handle, bool pinned) {
  handle.share();
  std::shared_ptr<PoolState> pool = registered().find(handle.uuid());
  if (!pool) {
    const auto mapped = make_owned_pool();
    mapped->shareable = handle;
    mapped->mapped = true;
    mapped->pinned = pinned;
    if (!pinned) mapped->location_id = device.id();
    const Blocking blocking;
    const ContextScope scope(device.context());
    api::cuMemPoolImportFromShareableHandle(&mapped->handle, reinterpret_cast<void*>(mapped->shareable->id()),
                                            CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
    mapped->owned = true;
    if (pinned) mapped->open_to(device.id());
    const std::string& uuid = mapped->shareable->uuid();
    pool = uuid.empty() ? mapped : registered().add(uuid, mapped);
  }
  if (pool->pinned == pinned) return pool;
  const auto name = [](bool is_pinned) { return is_pinned ? "PinnedMemoryResource" : "DeviceMemoryResource"; };
  throw TypeError(
      concat("the registry contains a ", name(pool->pinned), " for ", handle.uuid(), ", not a ", name(pinned)));
}

std::string MemoryPool::uuid() const { return is_ipc_enabled() ? allocation_handle().uuid() : ""; }

const IPCAllocationHandle& MemoryPool::allocation_handle() const {
  if (!share()->shareable) throw StateError("this memory resource is not IPC-enabled; create it with ipc_enabled");
  return *share()->shareable;
}

Device device_with_uuid(std::string_view uuid) {
  for (const Device& device : Device::all()) {
    if (device.uuid() == uuid) return device;
  }
  throw ValueError(
      concat("this process does not see GPU-", uuid, ", which holds the pool; check CUDA_VISIBLE_DEVICES"));
}

std::shared_ptr<MemoryPool> open_pool(std::string_view device_uuid, const IPCAllocationHandle& handle) {
  if (const auto original = originals().find(handle.uuid())) return PoolState::make_resource(original);
  if (device_uuid.empty()) return std::make_shared<PinnedMemoryResource>(handle);
  return std::make_shared<DeviceMemoryResource>(device_with_uuid(device_uuid), handle);
}

std::shared_ptr<MemoryPool> register_pool(const MemoryPool& pool, const std::string& uuid) {
  const std::string own = pool.allocation_handle().uuid();
  if (uuid.empty()) throw ValueError("a pool cannot be registered under an empty UUID");
  if (const auto known = registered().find(uuid)) return PoolState::make_resource(known);
  if (!own.empty() && own != uuid) {
    throw ValueError(concat("this pool's UUID is ", own, ", so it cannot be registered as ", uuid));
  }
  if (own.empty()) pool.share()->shareable->uuid_ = uuid;
  return PoolState::make_resource(registered().add(uuid, pool.share()));
}

std::shared_ptr<MemoryPool> registered_pool(std::string_view uuid) {
  if (const auto known = registered().find(uuid)) return PoolState::make_resource(known);
  throw StateError(
      concat("Memory resource ", uuid, " was not found in this process; send the pool before its buffers"));
}

}  // namespace cupola
