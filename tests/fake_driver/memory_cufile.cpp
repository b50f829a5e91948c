// What only libcufile asks of memory.

#include <cstring>

#include "fake_driver/memory.hpp"

namespace fake {

FAKE(cuMemGetAddressRange, 3020, CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  const Allocation* allocation = find_allocation(address);
  require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
  if (base) *base = allocation->base;
  if (size) *size = allocation->size;
}

FAKE(cuPointerSetAttribute, 6000, const void* /*value*/, CUpointer_attribute which, CUdeviceptr address) {
  require(which == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && find_allocation(address));
}

FAKE(cuMemHostGetDevicePointer, 3020, CUdeviceptr* address, void* host, unsigned /*flags*/) {
  *address = reinterpret_cast<CUdeviceptr>(host);
}

FAKE(cuMemcpyHtoDAsync, 3020, CUdeviceptr target, const void* source, size_t size, CUstream stream) {
  stream_of(stream);
  std::memcpy(reinterpret_cast<void*>(target), source, size);
}

FAKE(cuMemcpyDtoHAsync, 3020, void* target, CUdeviceptr source, size_t size, CUstream stream) {
  stream_of(stream);
  std::memcpy(target, reinterpret_cast<void*>(source), size);
}

}  // namespace fake
