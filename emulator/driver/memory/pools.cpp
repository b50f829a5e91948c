// Pools. They keep nothing past its free. A shared one lives in a file, whose first bytes are its properties.

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <tuple>

#include "driver/core/shared_file.hpp"
#include "driver/memory/graph_memory.hpp"
#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {
namespace {

using Source = Allocation::Source;

/// A multiple of every page size.
constexpr std::size_t kPage = 65536;

struct Pool : Object {
  CUmemPoolProps properties{};
  bool is_default = false;
  bool is_imported = false;
  std::map<CUmemPool_attribute, int> policies;
  cuuint64_t threshold = 0;
  cuuint64_t used = 0;
  cuuint64_t used_high = 0;
  cuuint64_t reserved_high = 0;
  /// The devices that have been given access, one bit each.
  std::uint32_t peers = 0;
  std::set<Address> allocations;

  std::shared_ptr<SharedFile> file;
  std::size_t file_size = kPage;
  std::set<std::size_t> imported_offsets;

  bool is_managed() const { return properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED; }
  int device() const { return device_of(properties); }
  AllocationOptions options() const {
    AllocationOptions result = options_for(device(), is_managed());
    result.access.read = result.access.write |= peers;
    return result;
  }
};

struct ExportedPool {
  std::uint64_t inode, offset, size, spare[5];
};

using PoolPlace = std::tuple<int, int, int>;
auto& default_pools = *new std::map<PoolPlace, CUmemoryPool>;
auto& chosen_pools = *new std::map<PoolPlace, CUmemoryPool>;

PoolPlace place_of(const CUmemLocation& location, CUmemAllocationType type) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) check_device(location.id);
  return {location.type, location.type == CU_MEM_LOCATION_TYPE_HOST ? 0 : location.id, type};
}

CUmemLocation device_location(CUdevice device) { return {CU_MEM_LOCATION_TYPE_DEVICE, {device}}; }

Allocation& add_from(CUmemoryPool handle, std::size_t size, std::size_t offset) {
  const auto pool = share<Pool>(handle);
  auto bytes = use_memory(pool->device(), size);
  const Address base = pool->file ? map_file(0, size, pool->file->descriptor(), offset, pool->options())
                                  : allocate(size, pool->options());
  Allocation& allocation = add_allocation("allocation", base, size, pool->device(), Source::pooled);
  allocation.pool = handle;
  allocation.is_managed = pool->is_managed();
  allocation.file_offset = offset;
  const auto account_for_free = [pool, base, size, offset, bytes](void* /*unused*/) {
    pool->used -= size;
    pool->allocations.erase(base);
    pool->imported_offsets.erase(offset);
  };
  allocation.accounting = {nullptr, account_for_free};
  if (pool->file && !pool->is_imported) {
    allocation.owner = {nullptr, [file = pool->file, offset, size](void* /*unused*/) {
                          (void)fallocate(file->descriptor(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                          static_cast<off_t>(offset), static_cast<off_t>(round_up_to(size, kPage)));
                        }};
  }
  pool->allocations.insert(base);
  pool->used += size;
  pool->used_high = std::max(pool->used_high, pool->used);
  pool->reserved_high = std::max(pool->reserved_high, pool->used);
  return allocation;
}

bool is_policy(CUmemPool_attribute which) { return which > 0 && which < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; }

cuuint64_t& figure(Pool& pool, CUmemPool_attribute which) {
  switch (which) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: return pool.threshold;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: return pool.used;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: return pool.reserved_high;
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: return pool.used_high;
    default: unsupported("the pool attribute " + std::to_string(which));
  }
}

}  // namespace

DRIVER_FUNCTION(cuMemGetDefaultMemPool, 13000, CUmemoryPool* out, CUmemLocation* location, CUmemAllocationType type) {
  CUmemoryPool& handle = default_pools[place_of(deref(location), type)];
  if (!handle) {
    const auto pool = std::make_shared<Pool>();
    pool->properties = {.allocType = type, .location = *location};
    pool->is_default = true;
    handle = add<CUmemoryPool>(nullptr, pool);
  }
  deref(out) = handle;
}

DRIVER_FUNCTION(cuMemGetMemPool, 13000, CUmemoryPool* out, CUmemLocation* location, CUmemAllocationType type) {
  deref(out) = chosen_pools[place_of(deref(location), type)];
  if (!find_object(*out)) cuMemGetDefaultMemPool_13000(out, location, type);
}

DRIVER_FUNCTION(cuMemSetMemPool, 13000, CUmemLocation* location, CUmemAllocationType type, CUmemoryPool handle) {
  const CUmemPoolProps& properties = get<Pool>(handle).properties;
  const PoolPlace place = place_of(deref(location), type);
  require(place == place_of(properties.location, properties.allocType));
  chosen_pools[place] = handle;
}

DRIVER_FUNCTION(cuDeviceGetDefaultMemPool, 11020, CUmemoryPool* out, CUdevice device) {
  CUmemLocation location = device_location(device);
  cuMemGetDefaultMemPool_13000(out, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}

DRIVER_FUNCTION(cuDeviceGetMemPool, 11020, CUmemoryPool* out, CUdevice device) {
  CUmemLocation location = device_location(device);
  cuMemGetMemPool_13000(out, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}

DRIVER_FUNCTION(cuDeviceSetMemPool, 11020, CUdevice device, CUmemoryPool handle) {
  CUmemLocation location = device_location(device);
  cuMemSetMemPool_13000(&location, CU_MEM_ALLOCATION_TYPE_PINNED, handle);
}

DRIVER_FUNCTION(cuMemPoolCreate, 11020, CUmemoryPool* handle, const CUmemPoolProps* properties) {
  const auto pool = std::make_shared<Pool>();
  pool->properties = deref(properties);
  place_of(properties->location, properties->allocType);
  if (properties->handleTypes) {
    if (properties->handleTypes != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) unsupported("this type of handle");
    require(properties->location.type != CU_MEM_LOCATION_TYPE_HOST);
    pool->file = SharedFile::create(kPage);
    require(pwrite(pool->file->descriptor(), properties, sizeof *properties, 0) > 0, CUDA_ERROR_OPERATING_SYSTEM);
  }
  require(handle != nullptr);
  *handle = add<CUmemoryPool>("pool", pool);
}

DRIVER_FUNCTION(cuMemPoolDestroy, 11020, CUmemoryPool handle) {
  require(!get<Pool>(handle).is_default);
  remove_object(handle);
}

DRIVER_FUNCTION(cuMemPoolTrimTo, 11020, CUmemoryPool handle, size_t /*bytes_to_keep*/) { get<Pool>(handle); }

DRIVER_FUNCTION(cuMemPoolGetAttribute, 11020, CUmemoryPool handle, CUmemPool_attribute which, void* out) {
  Pool& pool = get<Pool>(handle);
  if (is_policy(which)) {
    deref(static_cast<int*>(out)) = pool.policies.try_emplace(which, 1).first->second;
  } else {
    deref(static_cast<cuuint64_t*>(out)) = figure(pool, which);
  }
}

DRIVER_FUNCTION(cuMemPoolSetAttribute, 11020, CUmemoryPool handle, CUmemPool_attribute which, void* value) {
  Pool& pool = get<Pool>(handle);
  if (is_policy(which)) {
    pool.policies[which] = deref(static_cast<int*>(value)) != 0;
  } else if (which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
    pool.threshold = deref(static_cast<cuuint64_t*>(value));
  } else {
    require(&figure(pool, which) != &pool.used && deref(static_cast<cuuint64_t*>(value)) == 0);
    figure(pool, which) = pool.used;
  }
}

DRIVER_FUNCTION(cuMemPoolGetAccess, 11020, CUmemAccess_flags* flags, CUmemoryPool handle, CUmemLocation* location) {
  const Pool& pool = get<Pool>(handle);
  bool is_open = pool.device() == kHost;
  if (deref(location).type == CU_MEM_LOCATION_TYPE_DEVICE) {
    check_device(location->id);
    is_open = pool.device() == location->id || (pool.peers >> location->id & 1);
  }
  deref(flags) = is_open ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

DRIVER_FUNCTION(cuMemPoolSetAccess, 11020, CUmemoryPool handle, const CUmemAccessDesc* changes, size_t count) {
  Pool& pool = get<Pool>(handle);
  require(changes || count == 0);
  for (const CUmemAccessDesc& change : std::span(changes, count)) {
    check_device(change.location.id);
    const std::uint32_t bit = 1U << change.location.id;
    pool.peers = change.flags ? pool.peers | bit : pool.peers & ~bit;
  }
  for (const Address base : pool.allocations) set_access(base, pool.options().access);
}

DRIVER_FUNCTION(cuMemAllocFromPoolAsync, 11020, CUdeviceptr* pointer, size_t size, CUmemoryPool handle,
                CUstream stream_handle) {
  Stream& stream = stream_of(stream_handle);
  Pool& pool = get<Pool>(handle);
  require(!pool.is_imported);
  deref(pointer) = 0;
  if (size == 0) return;
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEM_ALLOC};
  params.alloc.poolProps = {.allocType = pool.properties.allocType, .location = pool.properties.location};
  params.alloc.bytesize = size;
  if (capture(stream, params)) {
    *pointer = params.alloc.dptr;
    return;
  }
  const std::size_t limit = pool.properties.maxSize ? pool.properties.maxSize : kDeviceBytes;
  require(size <= std::min(limit, kDeviceBytes) - pool.used, CUDA_ERROR_OUT_OF_MEMORY);
  const std::size_t offset = pool.file_size;
  if (pool.file) pool.file->resize(pool.file_size += round_up_to(size, kPage));
  *pointer = add_from(handle, size, offset).base;
}

DRIVER_FUNCTION(cuMemAllocAsync, 11020, CUdeviceptr* pointer, size_t size, CUstream stream) {
  CUmemoryPool pool = nullptr;
  cuDeviceGetMemPool_11020(&pool, stream_of(stream).device);
  cuMemAllocFromPoolAsync_11020(pointer, size, pool, stream);
}

DRIVER_FUNCTION(cuMemFreeAsync, 11020, CUdeviceptr pointer, CUstream stream_handle) {
  Stream& stream = stream_of(stream_handle);
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_MEM_FREE};
  params.free.dptr = pointer;
  if (!pointer || capture(stream, params)) return;
  refuse_if_capturing(stream);
  if (const auto memory = find_graph_memory(pointer)) {
    memory->note_free();
    enqueue(stream, {.work = [memory](const Order& order) { return memory->release(order); }});
  } else {
    const auto allocation = remove_allocation(pointer, {Source::plain, Source::pooled});
    enqueue(stream, {.work = [allocation](const Order& order) { return allocation->release(order); }});
  }
}

DRIVER_FUNCTION(cuMemPoolExportToShareableHandle, 11020, void* out, CUmemoryPool handle, CUmemAllocationHandleType type,
                unsigned long long /*flags*/) {
  const Pool& pool = get<Pool>(handle);
  require(out && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && pool.file && !pool.is_imported);
  *static_cast<int*>(out) = duplicate(pool.file->descriptor());
}

DRIVER_FUNCTION(cuMemPoolImportFromShareableHandle, 11020, CUmemoryPool* handle, void* shareable,
                CUmemAllocationHandleType type, unsigned long long /*flags*/) {
  require(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  const auto pool = std::make_shared<Pool>();
  pool->is_imported = true;
  pool->file = std::make_shared<SharedFile>(duplicate(static_cast<int>(as_number(shareable))));
  CUmemPoolProps& properties = pool->properties;
  require(pread(pool->file->descriptor(), &properties, sizeof properties, 0) == sizeof properties);
  require(properties.handleTypes == type);
  place_of(properties.location, properties.allocType);
  *handle = add<CUmemoryPool>("pool", pool);
}

DRIVER_FUNCTION(cuMemPoolExportPointer, 11020, CUmemPoolPtrExportData* data, CUdeviceptr pointer) {
  const Allocation& allocation = deref(allocation_holding(pointer));
  require(allocation.pool && allocation.base == pointer);
  const Pool& pool = get<Pool>(allocation.pool);
  require(pool.file && !pool.is_imported);
  deref(data) =
      std::bit_cast<CUmemPoolPtrExportData>(ExportedPool{pool.file->inode(), allocation.file_offset, allocation.size});
}

DRIVER_FUNCTION(cuMemPoolImportPointer, 11020, CUdeviceptr* pointer, CUmemoryPool handle,
                CUmemPoolPtrExportData* data) {
  Pool& pool = get<Pool>(handle);
  const auto exported = std::bit_cast<ExportedPool>(deref(data));
  require(pointer && pool.is_imported && exported.inode == pool.file->inode());
  if (pool.imported_offsets.contains(exported.offset)) misuse("it is imported twice", CUDA_ERROR_ALREADY_MAPPED);
  *pointer = add_from(handle, exported.size, exported.offset).base;
  pool.imported_offsets.insert(exported.offset);
}

}  // namespace cupola::emulator::driver
