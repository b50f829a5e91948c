// Advice on managed memory. It is kept for an allocation as a whole, and moves nothing.

#include <algorithm>

#include "fake_driver/memory.hpp"

namespace fake {
namespace {

Allocation& managed(CUdeviceptr pointer, std::size_t size) {
  Allocation* allocation = find_allocation(pointer);
  require(allocation && allocation->managed && size && pointer + size <= allocation->base + allocation->size);
  return *allocation;
}

int ordinal(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_INVALID) return CU_DEVICE_INVALID;
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

}  // namespace

FAKE(cuMemAdvise, 12020, CUdeviceptr pointer, size_t size, CUmem_advise advice, CUmemLocation location) {
  Allocation& allocation = managed(pointer, size);
  if (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT) location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, {0}};
  switch (advice) {
    case CU_MEM_ADVISE_SET_READ_MOSTLY: allocation.read_mostly = true; break;
    case CU_MEM_ADVISE_UNSET_READ_MOSTLY: allocation.read_mostly = false; break;
    case CU_MEM_ADVISE_SET_PREFERRED_LOCATION: allocation.preferred = location; break;
    case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: allocation.preferred = {}; break;
    case CU_MEM_ADVISE_SET_ACCESSED_BY: allocation.accessed_by.insert(ordinal(location)); break;
    case CU_MEM_ADVISE_UNSET_ACCESSED_BY: allocation.accessed_by.erase(ordinal(location)); break;
  }
}

FAKE(cuMemRangeGetAttribute, 8000, void* out, size_t bytes, CUmem_range_attribute which, CUdeviceptr pointer,
     size_t size) {
  const Allocation& allocation = managed(pointer, size);
  int* values = static_cast<int*>(out);
  switch (which) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: *values = allocation.read_mostly; break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: *values = ordinal(allocation.preferred); break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: *values = allocation.preferred.type; break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID: *values = allocation.preferred.id; break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: *values = ordinal(allocation.prefetched); break;
    case CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY:
      std::fill_n(values, bytes / sizeof(int), CU_DEVICE_INVALID);
      std::copy_n(allocation.accessed_by.begin(), std::min(allocation.accessed_by.size(), bytes / sizeof(int)), values);
      break;
    default: fail(CUDA_ERROR_INVALID_VALUE);
  }
}

FAKE(cuMemPrefetchAsync, 12020, CUdeviceptr pointer, size_t size, CUmemLocation location, unsigned /*flags*/,
     CUstream stream) {
  stream_of(stream);
  trace("to " + std::to_string(ordinal(location)));
  managed(pointer, size).prefetched = location;
}

FAKE(cuMemPrefetchBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count, CUmemLocation* locations,
     size_t* starts, size_t runs, unsigned long long /*flags*/, CUstream stream) {
  require(count && runs && starts[0] == 0 && stream && stream != CU_STREAM_LEGACY);
  for (size_t i = 0; i < count; ++i) {
    cuMemPrefetchAsync_12020(pointers[i], sizes[i], locations[std::upper_bound(starts, starts + runs, i) - starts - 1],
                             0, stream);
  }
}

FAKE(cuMemDiscardBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count, unsigned long long /*flags*/,
     CUstream stream) {
  stream_of(stream);
  for (size_t i = 0; i < count; ++i) trace(std::to_string(managed(pointers[i], sizes[i]).size));
}

FAKE(cuMemDiscardAndPrefetchBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count,
     CUmemLocation* locations, size_t* starts, size_t runs, unsigned long long flags, CUstream stream) {
  cuMemPrefetchBatchAsync_13000(pointers, sizes, count, locations, starts, runs, flags, stream);
}

}  // namespace fake
