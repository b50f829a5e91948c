#include <array>

#include "api/driver.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/pathfinder/environment.hpp"
#include "cupola/support/text.hpp"
#include "cupola/system/diagnosis.hpp"

namespace cupola::system {
namespace {

GpuFacts read_gpu(int ordinal) {
  CUdevice device = 0;
  api::cuDeviceGet(&device, ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    api::cuDeviceGetAttribute(&value, which, device);
    return value;
  };
  std::array<char, 256> name{};
  api::cuDeviceGetName(name.data(), static_cast<int>(name.size()) - 1, device);
  std::size_t memory = 0;
  api::cuDeviceTotalMem(&memory, device);
  return {.name = name.data(),
          .compute_capability = {attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                 attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)},
          .memory = memory,
          .integrated = attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0};
}

}  // namespace

MachineFacts MachineFacts::read() {
  const std::filesystem::path root = pathfinder::Environment::current().system_root;
  MachineFacts facts{.platform = pathfinder::Platform::read(root)};
  try {
    facts.driver_cuda = Version::from_cuda(api::driver_version());
    facts.emulated = is_emulated();
    int count = 0;
    api::cuDeviceGetCount(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal) facts.gpus.push_back(read_gpu(ordinal));
  } catch (const Error& error) {
    facts.driver_status = error.code();
    // The rest of a miss is the list of places tried.
    facts.driver_error = split(error.what(), '\n').front();
  }
  facts.storage = io::StorageFacts::read_machine(std::nullopt, root);
  return facts;
}

}  // namespace cupola::system
