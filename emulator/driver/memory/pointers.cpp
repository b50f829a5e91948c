// What can be asked about an address.

#include <algorithm>
#include <cstring>

#include "driver/memory/allocations.hpp"

namespace cupola::emulator::driver {
namespace {

using Source = Allocation::Source;

template <class T>
void put(void* out, T value) {
  require(out != nullptr);
  std::memcpy(out, &value, sizeof(T));
}

unsigned access_flags(Address address) {
  const std::uint32_t device = 1U << current_device();
  const auto found = find_allocation(address);
  // A graph's memory is only there while the graph has it allocated.
  const Access access = found ? found->options.access : Access{0, allocation_holding(address) ? ~0U : 0};
  if (access.write & device) return CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE;
  return access.read & device ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE;
}

/// An unknown address reads as an empty allocation.
void describe(void* out, CUpointer_attribute which, Address address) {
  static const Allocation& none = *new Allocation;
  const Allocation* found = allocation_holding(address);
  const Allocation& at = found ? *found : none;
  const bool is_on_host = found && at.device == kHost;
  switch (which) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return put<void*>(out, at.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put<unsigned>(out, is_on_host ? CU_MEMORYTYPE_HOST : found ? CU_MEMORYTYPE_DEVICE : 0);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return put(out, found ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return put(out, is_on_host || at.is_managed ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put<unsigned>(out, at.is_managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return put(out, found ? std::max(at.device, 0) : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return put(out, at.base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return put(out, at.size);
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return put(out, at.handle);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: return put(out, access_flags(address));
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return put<void*>(out, at.pool);
    case CU_POINTER_ATTRIBUTE_MAPPED: return put<unsigned>(out, found != nullptr);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return put<unsigned>(out, at.syncs_operations);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return put<unsigned>(out, found && at.source == Source::plain && !at.is_managed);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE: return put<unsigned>(out, 0);
    default: fail(CUDA_ERROR_INVALID_VALUE, "the emulated GPU lacks the pointer attribute " + std::to_string(which));
  }
}

const Allocation& on_host(const void* pointer) {
  const Allocation* allocation = allocation_holding(address_of(pointer));
  require(allocation && (allocation->device == kHost || allocation->is_managed));
  return *allocation;
}

}  // namespace

DRIVER_FUNCTION(cuPointerGetAttribute, 4000, void* out, CUpointer_attribute which, CUdeviceptr address) {
  require(allocation_holding(address) != nullptr);
  if (which == CU_POINTER_ATTRIBUTE_HOST_POINTER) on_host(as_handle(address));
  describe(out, which, address);
}

DRIVER_FUNCTION(cuPointerGetAttributes, 7000, unsigned count, CUpointer_attribute* which, void** out,
                CUdeviceptr address) {
  require(which && out);
  for (unsigned i = 0; i < count; ++i) describe(out[i], which[i], address);
}

DRIVER_FUNCTION(cuPointerSetAttribute, 6000, const void* value, CUpointer_attribute which, CUdeviceptr address) {
  require(value && which == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  deref(allocation_holding(address)).syncs_operations = *static_cast<const char*>(value) != 0;
}

DRIVER_FUNCTION(cuMemGetAddressRange, 3020, CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  const Allocation* allocation = allocation_holding(address);
  require(allocation != nullptr, CUDA_ERROR_NOT_FOUND);
  if (base) *base = allocation->base;
  if (size) *size = allocation->size;
}

DRIVER_FUNCTION(cuMemHostGetDevicePointer, 3020, CUdeviceptr* address, void* host, unsigned flags) {
  require(flags == 0);
  on_host(host);
  deref(address) = address_of(host);
}

/// All of the host's pinned memory is mapped.
DRIVER_FUNCTION(cuMemHostGetFlags, 2030, unsigned* flags, void* host) {
  deref(flags) = on_host(host).flags | CU_MEMHOSTALLOC_DEVICEMAP;
}

}  // namespace cupola::emulator::driver
