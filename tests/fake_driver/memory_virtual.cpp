// Reserved addresses and the memory mapped into them, which is a memory file so that it can be mapped twice.

#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "fake_driver/memory.hpp"

namespace fake {
namespace {

constexpr std::size_t kGranularity = 2 << 20;

struct Physical : Object {
  std::shared_ptr<int> file;
  std::size_t size = 0;
  int device = -1;
};

struct Reservation {
  std::size_t size;
  void* ledger_entry;
};

auto& reservations = *new std::map<CUdeviceptr, Reservation>;

void* place(CUdeviceptr at, std::size_t size, int protection, int flags, int file = -1) {
  return mmap(reinterpret_cast<void*>(at), size, protection,
              flags | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED), file, 0);
}

/// Addresses are handed out in rising order, so the newest reservation can grow in place and no other can.
CUdeviceptr take(std::size_t size, std::size_t alignment) {
  constexpr std::size_t kArena = std::size_t{64} << 30;
  static const auto arena = reinterpret_cast<CUdeviceptr>(place(0, kArena, PROT_NONE, 0));
  const CUdeviceptr end =
      reservations.empty() ? arena : reservations.rbegin()->first + reservations.rbegin()->second.size;
  const CUdeviceptr start = (end + alignment - 1) / alignment * alignment;
  require(start + size <= arena + kArena, CUDA_ERROR_OUT_OF_MEMORY);
  return start;
}

}  // namespace

FAKE(cuMemGetAllocationGranularity, 10020, size_t* size, const CUmemAllocationProp* /*properties*/,
     CUmemAllocationGranularity_flags /*kind*/) {
  *size = kGranularity;
}

FAKE(cuMemCreate, 10020, CUmemGenericAllocationHandle* handle, size_t size, const CUmemAllocationProp* properties,
     unsigned long long /*flags*/) {
  const CUmemLocation& location = properties->location;
  require(size && size % kGranularity == 0 && location.id >= 0 &&
          location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
  require(location.type != CU_MEM_LOCATION_TYPE_HOST || !properties->requestedHandleTypes);
  require(size <= kDeviceBytes, CUDA_ERROR_OUT_OF_MEMORY);
  Physical memory;
  memory.file = {new int(memfd_create("fake memory", MFD_CLOEXEC)), [](const int* file) {
                   close(*file);
                   delete file;
                 }};
  memory.size = size;
  memory.device = location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : -1;
  require(ftruncate(*memory.file, static_cast<off_t>(size)) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  *handle = reinterpret_cast<std::uintptr_t>(add<void*>("physical memory", memory));
}

FAKE(cuMemRelease, 10020, CUmemGenericAllocationHandle handle) { remove<Physical>(reinterpret_cast<void*>(handle)); }

FAKE(cuMemAddressReserve, 10020, CUdeviceptr* start, size_t size, size_t alignment, CUdeviceptr /*hint*/,
     unsigned long long /*flags*/) {
  require(size && size % kGranularity == 0);
  *start = take(size, std::max(alignment, kGranularity));
  reservations[*start] = {size, add_object("reservation", std::make_shared<Object>())};
}

FAKE(cuMemAddressFree, 10020, CUdeviceptr start, size_t size) {
  const auto found = reservations.find(start);
  if (found == reservations.end() || found->second.size != size || find_allocation(start)) {
    misuse("not a whole, unmapped reservation", CUDA_ERROR_INVALID_VALUE);
  }
  remove_object(found->second.ledger_entry);
  reservations.erase(found);
}

FAKE(cuMemMap, 10020, CUdeviceptr start, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
     unsigned long long /*flags*/) {
  const Physical& memory = get<Physical>(reinterpret_cast<void*>(handle));
  require(offset == 0 && size == memory.size && !find_allocation(start));
  add_allocation(size, memory.device, place(start, size, PROT_NONE, MAP_FIXED, *memory.file), "mapping").release = [=] {
    place(start, size, PROT_NONE, MAP_FIXED);
  };
}

FAKE(cuMemUnmap, 10020, CUdeviceptr start, size_t /*size*/) { remove_allocation(start); }

FAKE(cuMemSetAccess, 10020, CUdeviceptr start, size_t size, const CUmemAccessDesc* grants, size_t count) {
  require(find_allocation(start) && find_allocation(start + size - 1));
  for (size_t i = 0; i < count; ++i)
    trace(std::to_string(grants[i].location.id) + ":" + std::to_string(grants[i].flags));
  mprotect(reinterpret_cast<void*>(start), size, PROT_READ | PROT_WRITE);
}

}  // namespace fake
