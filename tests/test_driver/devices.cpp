// Devices that resemble an H100, under a driver of any age.

#include <cstdio>

#include "test_driver/control.hpp"
#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

const int first_device = setting("FAKE_CUDA_FIRST", 0);

auto& scripted = *new std::map<std::pair<int, int>, int>;
const bool resets = on_reset([] { scripted.clear(); });

/// The first attribute that this driver has not heard of.
int attribute_limit() {
  const int version = layer().version();
  if (version < 12080) return CU_DEVICE_ATTRIBUTE_D3D12_CIG_SUPPORTED;
  if (version < 12090) return CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
  if (version < 13000) return CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED;
  return version < 13010 ? CU_DEVICE_ATTRIBUTE_ATOMIC_REDUCTION_SUPPORTED : CU_DEVICE_ATTRIBUTE_MAX;
}

}  // namespace

int scripted_attribute(int device, CUdevice_attribute which, int usual) {
  static const int arch = setting("FAKE_CUDA_ARCH", 90);
  if (const auto found = scripted.find({device, which}); found != scripted.end()) return found->second;
  switch (which) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return arch / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return arch % 10;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED: return arch >= 90;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return 228 << 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 132;
    default: return usual;
  }
}

WRAP(cuDeviceGetName, 2000, char* name, int size, CUdevice device) {
  next(name, size, device);
  std::snprintf(name, size, "Fake GPU %d", device);
}

WRAP(cuDeviceGetUuid, 11040, CUuuid* uuid, CUdevice device) {
  next(uuid, device);
  const int physical = (device + first_device) % 2 + device / 2 * 2;
  for (int i = 0; i < 16; ++i) uuid->bytes[i] = static_cast<char>(i * 0x11 + physical);
}

WRAP(cuDeviceGetAttribute, 2000, int* value, CUdevice_attribute which, CUdevice device) {
  require(which < attribute_limit());
  next(value, which, device);
}

extern "C" void fake_set_attribute(int device, int attribute, int value) {
  const Locked locked;
  scripted[{device, attribute}] = value;
}

}  // namespace cupola::emulator::driver
