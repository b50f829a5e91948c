// Advice on managed memory. It is kept page by page, and moves nothing.

#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "driver/memory/allocations.hpp"
#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {
namespace {

/// The advice on the pages of a range.
auto advice_on(Address pointer, std::size_t size) {
  Allocation& allocation = deref(allocation_holding(pointer));
  const std::size_t offset = pointer - allocation.base;
  require(allocation.is_managed && size > 0 && size <= allocation.size - offset);
  auto& ranges = allocation.advice;
  ranges.try_emplace(0);
  const auto split_at = [&](std::size_t at) {
    return ranges.try_emplace(at, std::prev(ranges.upper_bound(at))->second).first;
  };
  const auto page = static_cast<std::size_t>(getpagesize());
  const auto begin = split_at(offset / page * page);
  return std::ranges::subrange(begin, split_at(round_up_to(offset + size, page)));
}

int ordinal(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_INVALID) return CU_DEVICE_INVALID;
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

CUmemLocation location_of(CUdevice device) {
  if (device == CU_DEVICE_CPU) return {CU_MEM_LOCATION_TYPE_HOST, {0}};
  return {CU_MEM_LOCATION_TYPE_DEVICE, {device}};
}

CUmemLocation resolved(CUmemLocation location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) check_device(location.id);
  if (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT) return {CU_MEM_LOCATION_TYPE_HOST_NUMA, {0}};
  return location;
}

/// What all pages of a range agree on.
Advice common_advice(Address pointer, std::size_t size) {
  const auto ranges = advice_on(pointer, size);
  Advice common = ranges.front().second;
  for (const auto& range : ranges) {
    const Advice& advice = range.second;
    common.read_mostly &= advice.read_mostly;
    for (const auto member : {&Advice::preferred, &Advice::prefetched}) {
      if ((common.*member).type != (advice.*member).type || (common.*member).id != (advice.*member).id)
        common.*member = {};
    }
    std::erase_if(common.accessed_by, [&](int device) { return !advice.accessed_by.contains(device); });
  }
  return common;
}

void check_batch(CUdeviceptr* pointers, size_t* sizes, size_t count, CUstream stream) {
  require(pointers && sizes && count > 0 && !stream_of(stream).is_legacy);
  for (size_t i = 0; i < count; ++i) advice_on(pointers[i], sizes[i]);
}

}  // namespace

DRIVER_FUNCTION(cuMemAdvise, 12020, CUdeviceptr pointer, size_t size, CUmem_advise which, CUmemLocation location) {
  for (auto& [offset, advice] : advice_on(pointer, size)) {
    switch (which) {
      case CU_MEM_ADVISE_SET_READ_MOSTLY: advice.read_mostly = true; break;
      case CU_MEM_ADVISE_UNSET_READ_MOSTLY: advice.read_mostly = false; break;
      case CU_MEM_ADVISE_SET_PREFERRED_LOCATION: advice.preferred = resolved(location); break;
      case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION: advice.preferred = {}; break;
      case CU_MEM_ADVISE_SET_ACCESSED_BY: advice.accessed_by.insert(ordinal(resolved(location))); break;
      case CU_MEM_ADVISE_UNSET_ACCESSED_BY: advice.accessed_by.erase(ordinal(resolved(location))); break;
      default: fail(CUDA_ERROR_INVALID_VALUE);
    }
  }
}

DRIVER_FUNCTION(cuMemAdvise, 8000, CUdeviceptr pointer, size_t size, CUmem_advise which, CUdevice device) {
  cuMemAdvise_12020(pointer, size, which, location_of(device));
}

DRIVER_FUNCTION(cuMemRangeGetAttribute, 8000, void* out, size_t bytes, CUmem_range_attribute which, CUdeviceptr pointer,
                size_t size) {
  const Advice advice = common_advice(pointer, size);
  require(out && bytes >= sizeof(int));
  int* values = static_cast<int*>(out);
  switch (which) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY: *values = advice.read_mostly; break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION: *values = ordinal(advice.preferred); break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE: *values = advice.preferred.type; break;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID: *values = advice.preferred.id; break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION: *values = ordinal(advice.prefetched); break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE: *values = advice.prefetched.type; break;
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID: *values = advice.prefetched.id; break;
    case CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY:
      std::fill_n(values, bytes / sizeof(int), CU_DEVICE_INVALID);
      std::copy_n(advice.accessed_by.begin(), std::min(advice.accessed_by.size(), bytes / sizeof(int)), values);
      break;
    default: fail(CUDA_ERROR_INVALID_VALUE);
  }
}

DRIVER_FUNCTION(cuMemRangeGetAttributes, 8000, void** out, size_t* bytes, CUmem_range_attribute* which, size_t count,
                CUdeviceptr pointer, size_t size) {
  require(out && bytes && which);
  for (size_t i = 0; i < count; ++i) cuMemRangeGetAttribute_8000(out[i], bytes[i], which[i], pointer, size);
}

DRIVER_FUNCTION(cuMemPrefetchAsync, 12020, CUdeviceptr pointer, size_t size, CUmemLocation location, unsigned flags,
                CUstream stream) {
  stream_of(stream);
  require(flags == 0);
  for (auto& [offset, advice] : advice_on(pointer, size)) advice.prefetched = resolved(location);
}

DRIVER_FUNCTION(cuMemPrefetchAsync, 8000, CUdeviceptr pointer, size_t size, CUdevice device, CUstream stream) {
  cuMemPrefetchAsync_12020(pointer, size, location_of(device), 0, stream);
}

DRIVER_FUNCTION(cuMemPrefetchBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count,
                CUmemLocation* locations, size_t* starts, size_t runs, unsigned long long /*flags*/, CUstream stream) {
  check_batch(pointers, sizes, count, stream);
  require(locations && runs > 0 && deref(starts) == 0);
  for (size_t i = 0; i < count; ++i) {
    const CUmemLocation location = locations[std::upper_bound(starts, starts + runs, i) - starts - 1];
    cuMemPrefetchAsync_12020(pointers[i], sizes[i], location, 0, stream);
  }
}

/// The bytes stay as they are, which is one of the things that a GPU may do.
DRIVER_FUNCTION(cuMemDiscardBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count,
                unsigned long long /*flags*/, CUstream stream) {
  check_batch(pointers, sizes, count, stream);
}

DRIVER_FUNCTION(cuMemDiscardAndPrefetchBatchAsync, 13000, CUdeviceptr* pointers, size_t* sizes, size_t count,
                CUmemLocation* locations, size_t* starts, size_t runs, unsigned long long flags, CUstream stream) {
  cuMemPrefetchBatchAsync_13000(pointers, sizes, count, locations, starts, runs, flags, stream);
}

/// It changes nothing where the host and the GPU may use managed memory at the same time.
DRIVER_FUNCTION(cuStreamAttachMemAsync, 6000, CUstream stream, CUdeviceptr pointer, size_t size, unsigned /*flags*/) {
  stream_of(stream);
  advice_on(pointer, std::max<size_t>(size, 1));
}

}  // namespace cupola::emulator::driver
