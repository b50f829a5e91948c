// Allocations, and what can be asked about an address.

#include "fake_driver/memory.hpp"

#include <sys/mman.h>

#include <cstring>
#include <map>

namespace fake {
namespace {

auto& allocations = *new std::map<CUdeviceptr, Allocation*>;
auto& used = *new std::map<int, std::size_t>;

/// Small ones come from the heap, where a sanitizer sees overruns, and hold rubbish as a GPU's do.
void back(Allocation& allocation) {
  const std::size_t size = allocation.size;
  void* base = nullptr;
  if (size < (1 << 20)) {
    require(posix_memalign(&base, size < 4096 ? 256 : 4096, size) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    std::memset(base, 0xCD, size);
    allocation.release = [base] { std::free(base); };
  } else {
    base = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(base != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    allocation.release = [base, size] { munmap(base, size); };
  }
  allocation.base = reinterpret_cast<CUdeviceptr>(base);
}

Allocation& add_plain(std::size_t size, int device) {
  CUcontext context = current_context();
  require(size > 0);
  Allocation& allocation = add_allocation(size, device);
  allocation.context = context;
  return allocation;
}

template <class T>
void put(void* out, T value) {
  *static_cast<T*>(out) = value;
}

/// An unknown address reads as an empty allocation.
void describe(void* out, CUpointer_attribute which, CUdeviceptr address) {
  static const Allocation none;
  const Allocation* found = find_allocation(address);
  const Allocation& at = found ? *found : none;
  switch (which) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: return put(out, at.context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return put<unsigned>(out, !found ? 0 : at.device < 0 ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return put(out, found ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER: return put(out, at.device < 0 || at.managed ? address : 0);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: return put<unsigned>(out, at.managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return put(out, found ? std::max(at.device, 0) : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return put(out, at.base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return put(out, at.size);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: return put(out, at.ledger_entry);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return put<unsigned>(out, at.device < 0 || at.managed || at.device == current_device() ? 3 : 0);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return put(out, at.pool);
    default: fail(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

Allocation& add_allocation(std::size_t size, int device, void* base, const char* kind) {
  require(size <= kDeviceBytes - used[device], CUDA_ERROR_OUT_OF_MEMORY);
  auto allocation = std::make_shared<Allocation>();
  allocation->size = size;
  allocation->device = device;
  allocation->base = reinterpret_cast<CUdeviceptr>(base);
  if (!base) back(*allocation);
  used[device] += size;
  allocations[allocation->base] = allocation.get();
  allocation->ledger_entry = add_object(kind, allocation);
  return *allocation;
}

void remove_allocation(CUdeviceptr base) {
  const auto node = allocations.extract(base);
  if (!node) misuse("no allocation at " + hex(reinterpret_cast<void*>(base)), CUDA_ERROR_INVALID_VALUE);
  used[node.mapped()->device] -= node.mapped()->size;
  remove_object(node.mapped()->ledger_entry);
}

Allocation* find_allocation(CUdeviceptr address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation* allocation = (--after)->second;
  return address - allocation->base < allocation->size ? allocation : nullptr;
}

FAKE(cuMemGetInfo, 3020, size_t* free, size_t* total) {
  *free = kDeviceBytes - used[current_device()];
  *total = kDeviceBytes;
}

FAKE(cuMemAlloc, 3020, CUdeviceptr* pointer, size_t size) { *pointer = add_plain(size, current_device()).base; }

FAKE(cuMemAllocManaged, 6000, CUdeviceptr* pointer, size_t size, unsigned /*flags*/) {
  Allocation& allocation = add_plain(size, current_device());
  allocation.managed = true;
  *pointer = allocation.base;
}

FAKE(cuMemFree, 3020, CUdeviceptr pointer) {
  wait_for_stall();
  if (pointer) remove_allocation(pointer);
}

FAKE(cuMemAllocHost, 3020, void** pointer, size_t size) {
  *pointer = reinterpret_cast<void*>(add_plain(size, -1).base);
}

FAKE(cuMemHostAlloc, 2020, void** pointer, size_t size, unsigned /*flags*/) { cuMemAllocHost_3020(pointer, size); }

FAKE(cuMemFreeHost, 2000, void* pointer) { cuMemFree_3020(reinterpret_cast<CUdeviceptr>(pointer)); }

FAKE(cuMemHostRegister, 6050, void* pointer, size_t size, unsigned /*flags*/) {
  current_context();
  require(!find_allocation(reinterpret_cast<CUdeviceptr>(pointer)), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  add_allocation(size, -1, pointer, "registration");
}

FAKE(cuMemHostUnregister, 4000, void* pointer) { remove_allocation(reinterpret_cast<CUdeviceptr>(pointer)); }

FAKE(cuPointerGetAttribute, 4000, void* out, CUpointer_attribute which, CUdeviceptr address) {
  require(find_allocation(address) != nullptr);
  describe(out, which, address);
}

FAKE(cuPointerGetAttributes, 7000, unsigned count, CUpointer_attribute* which, void** out, CUdeviceptr address) {
  for (unsigned i = 0; i < count; ++i) describe(out[i], which[i], address);
}

}  // namespace fake
