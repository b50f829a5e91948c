// Multicast objects. One is plain memory, so nothing reaches the GPUs' copies. The requests go to the trace.

#include "driver/memory/allocations.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {

DRIVER_FUNCTION(cuMulticastGetGranularity, 12010, size_t* size, const CUmulticastObjectProp* /*properties*/,
                CUmulticastGranularity_flags /*kind*/) {
  deref(size) = 2 << 20;
}

DRIVER_FUNCTION(cuMulticastCreate, 12010, CUmemGenericAllocationHandle* handle,
                const CUmulticastObjectProp* properties) {
  trace(concat("devices=", deref(properties).numDevices));
  const auto types = static_cast<CUmemAllocationHandleType>(properties->handleTypes);
  deref(handle) =
      create_physical(properties->size, {CU_MEM_ALLOCATION_TYPE_PINNED, types, {CU_MEM_LOCATION_TYPE_DEVICE, {0}}});
}

DRIVER_FUNCTION(cuMulticastAddDevice, 12010, CUmemGenericAllocationHandle /*handle*/, CUdevice device) {
  check_device(device);
  trace(concat("device=", device));
}

DRIVER_FUNCTION(cuMulticastBindMem, 12010, CUmemGenericAllocationHandle /*handle*/, size_t offset,
                CUmemGenericAllocationHandle /*memory*/, size_t memory_offset, size_t size, unsigned long long flags) {
  require(offset == 0 && memory_offset == 0 && flags == 0);
  trace(concat("size=", size));
}

DRIVER_FUNCTION(cuMulticastUnbind, 12010, CUmemGenericAllocationHandle /*handle*/, CUdevice device, size_t /*offset*/,
                size_t size) {
  trace(concat("device=", device, " size=", size));
}

}  // namespace cupola::emulator::driver
