// Pools. A shared one lives in a memory file, so that real processes can share it.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>
#include <map>

#include "fake_driver/graph_capture.hpp"
#include "fake_driver/memory.hpp"

namespace fake {
namespace {

/// It outlasts the pool's handle while allocations remain.
struct Usage {
  ~Usage() {
    if (file >= 0) close(file);
  }

  cuuint64_t now = 0;
  cuuint64_t high = 0;
  int file = -1;
  std::size_t file_size = 0;
  std::set<std::size_t> imported_offsets;
};

struct Pool : Object {
  CUmemPoolProps properties{};
  bool imported = false;
  cuuint64_t threshold = 0;
  std::set<int> access;
  std::shared_ptr<Usage> usage = std::make_shared<Usage>();
};

struct Exported {
  std::uint64_t inode, offset, size, spare[5];
};

constexpr std::size_t kPage = 65536;

CUmemoryPool default_pool(CUmemLocation location, CUmemAllocationType type) {
  static auto& pools = *new std::map<std::tuple<int, int, int>, CUmemoryPool>;
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) check_device(location.id);
  CUmemoryPool& handle = pools[{location.type, location.id, type}];
  if (!handle) {
    handle = add<CUmemoryPool>(nullptr, Pool());
    get<Pool>(handle).properties = {.allocType = type, .location = location};
  }
  return handle;
}

std::uint64_t inode_of(int file) {
  struct stat status{};
  require(fstat(file, &status) == 0);
  return status.st_ino;
}

Allocation& add_from(CUmemoryPool handle, std::size_t size, std::size_t offset) {
  const Pool& pool = get<Pool>(handle);
  const auto usage = pool.usage;
  const bool managed = pool.properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
  const CUmemLocation& location = pool.properties.location;
  const int device = location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : managed ? 0 : -1;
  void* mapping = nullptr;
  if (usage->file >= 0) {
    mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, usage->file, static_cast<off_t>(offset));
    require(mapping != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  }
  Allocation& allocation = add_allocation(size, device, mapping);
  allocation.pool = handle;
  allocation.managed = managed;
  allocation.file_offset = offset;
  allocation.release = [=, free = std::move(allocation.release)] {
    mapping ? void(munmap(mapping, size)) : free();
    usage->now -= size;
    usage->imported_offsets.erase(offset);
  };
  usage->high = std::max(usage->high, usage->now += size);
  return allocation;
}

}  // namespace

FAKE(cuDeviceGetMemPool, 11020, CUmemoryPool* pool, CUdevice device) {
  *pool = default_pool({CU_MEM_LOCATION_TYPE_DEVICE, {device}}, CU_MEM_ALLOCATION_TYPE_PINNED);
}

FAKE(cuDeviceGetDefaultMemPool, 11020, CUmemoryPool* pool, CUdevice device) { cuDeviceGetMemPool_11020(pool, device); }

FAKE(cuMemGetMemPool, 13000, CUmemoryPool* pool, CUmemLocation* location, CUmemAllocationType type) {
  *pool = default_pool(*location, type);
}

FAKE(cuMemPoolCreate, 11020, CUmemoryPool* handle, const CUmemPoolProps* properties) {
  if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE) check_device(properties->location.id);
  Pool pool;
  pool.properties = *properties;
  if (properties->handleTypes) {
    require(properties->location.type != CU_MEM_LOCATION_TYPE_HOST);
    pool.usage->file = memfd_create("fake pool", MFD_CLOEXEC);
    pool.usage->file_size = kPage;
    require(pwrite(pool.usage->file, properties, sizeof *properties, 0) > 0, CUDA_ERROR_OPERATING_SYSTEM);
  }
  *handle = add<CUmemoryPool>("pool", pool);
}

FAKE(cuMemPoolDestroy, 11020, CUmemoryPool handle) {
  const Pool& pool = get<Pool>(handle);
  trace("peers=" + std::to_string(pool.access.size()));
  remove<Pool>(handle);
}

FAKE(cuMemPoolTrimTo, 11020, CUmemoryPool handle, size_t /*bytes_to_keep*/) { get<Pool>(handle); }

FAKE(cuMemPoolGetAttribute, 11020, CUmemoryPool handle, CUmemPool_attribute which, void* out) {
  const Pool& pool = get<Pool>(handle);
  auto* bytes = static_cast<cuuint64_t*>(out);
  switch (which) {
    case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: *bytes = pool.threshold; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:
    case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: *bytes = pool.usage->now; break;
    case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH:
    case CU_MEMPOOL_ATTR_USED_MEM_HIGH: *bytes = pool.usage->high; break;
    default: *static_cast<int*>(out) = 1;
  }
}

FAKE(cuMemPoolSetAttribute, 11020, CUmemoryPool handle, CUmemPool_attribute which, void* value) {
  require(which == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
  get<Pool>(handle).threshold = *static_cast<cuuint64_t*>(value);
}

FAKE(cuMemPoolGetAccess, 11020, CUmemAccess_flags* flags, CUmemoryPool handle, CUmemLocation* location) {
  const Pool& pool = get<Pool>(handle);
  const CUmemLocation& home = pool.properties.location;
  const bool open = pool.access.contains(location->id) || (home.type == location->type && home.id == location->id);
  *flags = open ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

FAKE(cuMemPoolSetAccess, 11020, CUmemoryPool handle, const CUmemAccessDesc* changes, size_t count) {
  Pool& pool = get<Pool>(handle);
  for (size_t i = 0; i < count; ++i) {
    check_device(changes[i].location.id);
    changes[i].flags ? void(pool.access.insert(changes[i].location.id))
                     : void(pool.access.erase(changes[i].location.id));
  }
}

FAKE(cuMemAllocFromPoolAsync, 11020, CUdeviceptr* pointer, size_t size, CUmemoryPool handle, CUstream stream) {
  stream_of(stream);
  const Pool& pool = get<Pool>(handle);
  Usage& usage = *pool.usage;
  require(!pool.imported);
  *pointer = 0;
  if (!size || capture_allocation(stream, pointer, size)) return;
  require(size <= (pool.properties.maxSize ? pool.properties.maxSize : kDeviceBytes) - usage.now,
          CUDA_ERROR_OUT_OF_MEMORY);
  const std::size_t offset = usage.file_size;
  if (usage.file >= 0) {
    usage.file_size += (size + kPage - 1) / kPage * kPage;
    require(ftruncate(usage.file, static_cast<off_t>(usage.file_size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  }
  *pointer = add_from(handle, size, offset).base;
}

FAKE(cuMemAllocAsync, 11020, CUdeviceptr* pointer, size_t size, CUstream stream) {
  CUmemoryPool pool = nullptr;
  cuDeviceGetMemPool_11020(&pool, get<Context>(stream_of(stream).context).device);
  cuMemAllocFromPoolAsync_11020(pointer, size, pool, stream);
}

FAKE(cuMemFreeAsync, 11020, CUdeviceptr pointer, CUstream stream) {
  stream_of(stream);
  trace(hex(stream));
  if (pointer && !capture_free(stream, pointer) && !is_graph_allocation(pointer)) remove_allocation(pointer);
}

/// Graphs hold no memory here. Each attribute reads as its own number, so that a test can tell them apart.
FAKE(cuDeviceGetGraphMemAttribute, 11040, CUdevice device, CUgraphMem_attribute which, void* out) {
  check_device(device);
  *static_cast<cuuint64_t*>(out) = which;
}

FAKE(cuDeviceSetGraphMemAttribute, 11040, CUdevice device, CUgraphMem_attribute which, void* value) {
  check_device(device);
  require(*static_cast<cuuint64_t*>(value) == 0);
  trace(std::to_string(which));
}

FAKE(cuDeviceGraphMemTrim, 11040, CUdevice device) { check_device(device); }

FAKE(cuMemPoolExportToShareableHandle, 11020, void* out, CUmemoryPool handle, CUmemAllocationHandleType type,
     unsigned long long /*flags*/) {
  const Pool& pool = get<Pool>(handle);
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && pool.usage->file >= 0 && !pool.imported);
  *static_cast<int*>(out) = fcntl(pool.usage->file, F_DUPFD_CLOEXEC, 0);
}

FAKE(cuMemPoolImportFromShareableHandle, 11020, CUmemoryPool* handle, void* shareable,
     CUmemAllocationHandleType /*type*/, unsigned long long /*flags*/) {
  const auto file = static_cast<int>(reinterpret_cast<std::intptr_t>(shareable));
  Pool pool;
  require(pread(file, &pool.properties, sizeof pool.properties, 0) == sizeof pool.properties);
  pool.imported = true;
  pool.usage->file = fcntl(file, F_DUPFD_CLOEXEC, 0);
  *handle = add<CUmemoryPool>("pool", pool);
}

FAKE(cuMemPoolExportPointer, 11020, CUmemPoolPtrExportData* data, CUdeviceptr pointer) {
  const Allocation* allocation = find_allocation(pointer);
  require(allocation && allocation->pool && allocation->base == pointer);
  const Pool& pool = get<Pool>(allocation->pool);
  require(!pool.imported);
  *data = std::bit_cast<CUmemPoolPtrExportData>(
      Exported{inode_of(pool.usage->file), allocation->file_offset, allocation->size});
}

FAKE(cuMemPoolImportPointer, 11020, CUdeviceptr* pointer, CUmemoryPool handle, CUmemPoolPtrExportData* data) {
  const Pool& pool = get<Pool>(handle);
  const auto exported = std::bit_cast<Exported>(*data);
  require(pool.imported && exported.inode == inode_of(pool.usage->file));
  if (!pool.usage->imported_offsets.insert(exported.offset).second) misuse("imported twice", CUDA_ERROR_ALREADY_MAPPED);
  *pointer = add_from(handle, exported.size, exported.offset).base;
}

}  // namespace fake
