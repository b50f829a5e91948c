// Devices and contexts. The devices resemble an H100.

#include <cstdio>
#include <map>
#include <vector>

#include "fake_driver/control.hpp"
#include "fake_driver/fake.hpp"

namespace fake {
namespace {

const int first_device = setting("FAKE_CUDA_FIRST", 0);

auto& scripted = *new std::map<std::pair<int, int>, int>;
const bool resets = on_reset([] { scripted.clear(); });

/// Plain data, so that it still works while a thread's or the process's destructors run.
struct ContextStack {
  CUcontext items[64];
  int depth;
};
thread_local ContextStack stack;

auto& primaries = *new std::map<int, CUcontext>;

auto& resets_of = *new std::map<CUcontext, unsigned>;

CUcontext top() { return stack.depth ? stack.items[stack.depth - 1] : nullptr; }

/// The first attribute that this driver has not heard of.
int attribute_limit() {
  if (driver_version() < 12080) return CU_DEVICE_ATTRIBUTE_D3D12_CIG_SUPPORTED;
  if (driver_version() < 12090) return CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
  if (driver_version() < 13000) return CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED;
  return driver_version() < 13010 ? CU_DEVICE_ATTRIBUTE_ATOMIC_REDUCTION_SUPPORTED : CU_DEVICE_ATTRIBUTE_MAX;
}

int usual(int device, CUdevice_attribute which) {
  static const int arch = setting("FAKE_CUDA_ARCH", 90);
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return arch / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return arch % 10;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED: return arch >= 90;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return 2147483647;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return 48 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return 228 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK: return 65536;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT: return 512;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT:
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID: return 0x10 + device;
    case CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES: return CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED: return 1;
    default: return 0;
  }
}

}  // namespace

int device_count() {
  static const int count = setting("FAKE_CUDA_DEVICES", 2);
  return count;
}

void check_device(int device) { require(device >= 0 && device < device_count(), CUDA_ERROR_INVALID_DEVICE); }

int attribute(int device, CUdevice_attribute which) {
  check_device(device);
  const auto found = scripted.find({device, which});
  return found == scripted.end() ? usual(device, which) : found->second;
}

Bound::Bound(CUcontext context) { stack.items[stack.depth++] = context; }

Bound::~Bound() { --stack.depth; }

InContextOf::InContextOf(CUstream stream) : pushed_(driver_version() >= 13000 && stack.depth < 64) {
  CUcontext context = stream_of(stream).context;
  if (pushed_) stack.items[stack.depth++] = context;
}

InContextOf::~InContextOf() { stack.depth -= pushed_; }

CUcontext current_context() {
  require(top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  require(get<Context>(top()).active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return top();
}

int current_device() { return get<Context>(current_context()).device; }

FAKE(cuDeviceGetCount, 2000, int* count) { *count = device_count(); }

FAKE(cuDeviceGet, 2000, CUdevice* device, int ordinal) {
  check_device(ordinal);
  *device = ordinal;
}

FAKE(cuDeviceGetName, 2000, char* name, int size, CUdevice device) {
  check_device(device);
  std::snprintf(name, size, "Fake GPU %d", device);
}

FAKE(cuDeviceGetUuid, 11040, CUuuid* uuid, CUdevice device) {
  check_device(device);
  const int physical = (device + first_device) % 2 + device / 2 * 2;
  for (int i = 0; i < 16; ++i) uuid->bytes[i] = static_cast<char>(i * 0x11 + physical);
}

FAKE(cuDeviceGetPCIBusId, 4010, char* text, int size, CUdevice device) {
  std::snprintf(text, size, "0000:%02X:00.0", attribute(device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID));
}

FAKE(cuDeviceGetAttribute, 2000, int* value, CUdevice_attribute which, CUdevice device) {
  require(which > 0 && which < attribute_limit());
  *value = attribute(device, which);
}

FAKE(cuDeviceTotalMem, 3020, size_t* bytes, CUdevice device) {
  check_device(device);
  *bytes = size_t{80} << 30;
}

FAKE(cuDeviceCanAccessPeer, 4000, int* can, CUdevice device, CUdevice peer) {
  check_device(device);
  check_device(peer);
  *can = device != peer;
}

FAKE(cuDevicePrimaryCtxRetain, 7000, CUcontext* context, CUdevice device) {
  check_device(device);
  CUcontext& primary = primaries[device];
  if (!primary) primary = add<CUcontext>(nullptr, Context());
  get<Context>(primary).device = device;
  get<Context>(primary).active = true;
  *context = primary;
}

FAKE(cuDevicePrimaryCtxRelease, 11000, CUdevice device) { check_device(device); }

FAKE(cuDevicePrimaryCtxReset, 11000, CUdevice device) {
  if (!primaries.contains(device)) return;
  get<Context>(primaries[device]).active = false;
  ++resets_of[primaries[device]];
  remove_objects([&](Object& object) {
    const auto* event = dynamic_cast<Event*>(&object);
    return event && event->context == primaries[device];
  });
}

FAKE(cuDevicePrimaryCtxGetState, 7000, CUdevice device, unsigned* flags, int* active) {
  check_device(device);
  *flags = 0;
  *active = primaries.contains(device) && get<Context>(primaries[device]).active;
}

FAKE(cuCtxGetCurrent, 4000, CUcontext* context) { *context = top(); }

FAKE(cuCtxPushCurrent, 4000, CUcontext context) {
  get<Context>(context);
  require(stack.depth < 64, CUDA_ERROR_OUT_OF_MEMORY);
  stack.items[stack.depth++] = context;
}

FAKE(cuCtxPopCurrent, 4000, CUcontext* context) {
  require(stack.depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (context) *context = top();
  --stack.depth;
}

FAKE(cuCtxSetCurrent, 4000, CUcontext context) {
  if (context) get<Context>(context);
  if (stack.depth > 0) --stack.depth;
  if (context) stack.items[stack.depth++] = context;
}

FAKE(cuCtxGetId, 12000, CUcontext context, unsigned long long* id) {
  if (!context) context = current_context();
  *id = reinterpret_cast<std::uintptr_t>(context) << 16 | resets_of[context];
}

FAKE(cuCtxGetFlags, 7000, unsigned* flags) {
  current_context();
  *flags = CU_CTX_SCHED_AUTO;
}

FAKE(cuCtxGetDevice, 2000, CUdevice* device) { *device = current_device(); }

FAKE(cuCtxSynchronize, 2000) {
  trace(hex(current_context()));
  finish_work();
}

FAKE(cuCtxGetStreamPriorityRange, 5050, int* lowest, int* highest) {
  current_context();
  *lowest = 0;
  *highest = -5;
}

}  // namespace fake

void fake_set_attribute(int device, int attribute, int value) { fake::scripted[{device, attribute}] = value; }
