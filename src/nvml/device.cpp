// Finding a GPU, and what it is.

#include <cstdlib>

#include "cupola/support/text.hpp"
#include "nvml/calls.hpp"
#include "pathfinder/emulator.hpp"
#include "support/variables.hpp"

namespace cupola::system {
namespace {

constexpr const char* kBrands[] = {"Unknown",     "Quadro",         "Tesla",        "NVS",        "GRID",
                                   "GeForce",     "Titan",          "NVIDIA vApps", "NVIDIA VPC", "NVIDIA VCS",
                                   "NVIDIA VWS",  "NVIDIA vGaming", "Quadro RTX",   "NVIDIA RTX", "NVIDIA",
                                   "GeForce RTX", "Titan RTX"};

bool has_prefix(std::string_view uuid) { return uuid.starts_with("GPU-") || uuid.starts_with("MIG-"); }

const char* whole_text(const std::string& text, const char* what) {
  if (text.find('\0') != std::string::npos) throw ValueError(concat(what, " cannot hold a NUL character"));
  return text.c_str();
}

/// Gives the value that was asked for where that is at fault.
template <class Function, class Key>
nvmlDevice_t find(const Function& function, const char* what, Key key) {
  nvmlDevice_t handle = nullptr;
  const nvmlReturn_t status = attempt(function, key, &handle);
  if (status == NVML_ERROR_NOT_FOUND || status == NVML_ERROR_INVALID_ARGUMENT) {
    function.fail(status, concat("none of the ", Device::count(), " GPUs has the ", what, " ", key));
  }
  if (status) function.fail(status);
  return handle;
}

}  // namespace

Device::Device(unsigned index) : handle_(find(api::nvmlDeviceGetHandleByIndex_v2, "index", index)) {}

Device::Device(const cupola::Device& device) : Device(from_uuid(device.uuid())) {}

Device Device::from_uuid(const std::string& uuid) {
  whole_text(uuid, "a UUID");
  if (!has_prefix(uuid)) {
    for (const char* prefix : {"GPU-", "MIG-"}) {
      nvmlDevice_t handle = nullptr;
      if (!attempt(api::nvmlDeviceGetHandleByUUID, (prefix + uuid).c_str(), &handle)) return borrow(handle);
    }
  }
  return borrow(find(api::nvmlDeviceGetHandleByUUID, "UUID", uuid.c_str()));
}

Device Device::from_pci_bus_id(const std::string& id) {
  return borrow(find(api::nvmlDeviceGetHandleByPciBusId_v2, "PCI address", whole_text(id, "a PCI address")));
}

Device Device::borrow(nvmlDevice_t handle) noexcept {
  Device device;
  device.handle_ = handle;
  return device;
}

unsigned Device::count() { return read(api::nvmlDeviceGetCount_v2); }

unsigned gpu_count() { return pathfinder::emulator_is_chosen() ? cupola::Device::count() : Device::count(); }

std::vector<Device> Device::all() {
  std::vector<Device> devices;
  for (unsigned index = 0, total = count(); index < total; ++index) devices.emplace_back(index);
  return devices;
}

cupola::Device Device::to_cuda_device() const {
  const std::string wanted = uuid_without_prefix();
  for (const cupola::Device& device : cupola::Device::all()) {
    if (device.uuid() == wanted) return device;
  }
  const auto visible = get_variable("CUDA_VISIBLE_DEVICES");
  throw StateError(concat("CUDA does not see ", uuid(), visible ? concat(" (CUDA_VISIBLE_DEVICES=", *visible, ")") : "",
                          "; of a GPU in MIG mode it sees only an instance"));
}

unsigned Device::index() const { return read(api::nvmlDeviceGetIndex, handle_); }

std::string Device::uuid() const { return read_text(api::nvmlDeviceGetUUID, handle_); }

std::string Device::uuid_without_prefix() const {
  const std::string text = uuid();
  return text.substr(has_prefix(text) ? 4 : 0);
}

std::string Device::name() const { return read_text(api::nvmlDeviceGetName, handle_); }

std::string Device::brand() const {
  const std::size_t brand = read<nvmlBrandType_t>(api::nvmlDeviceGetBrand, handle_);
  return kBrands[brand < std::size(kBrands) ? brand : 0];
}

std::string Device::serial() const { return read_text(api::nvmlDeviceGetSerial, handle_); }

DeviceArch Device::arch() const {
  const DeviceArch arch{read(api::nvmlDeviceGetArchitecture, handle_)};
  const bool known = (arch >= DeviceArch::kepler && arch <= DeviceArch::blackwell) || arch == DeviceArch::rubin;
  return known ? arch : DeviceArch::unknown;
}

Version Device::compute_capability() const {
  const auto [major, minor] = read_pair<int>(api::nvmlDeviceGetCudaComputeCapability, handle_);
  return {major, minor};
}

unsigned Device::module_id() const { return read(api::nvmlDeviceGetModuleId, handle_); }

unsigned Device::minor_number() const { return read(api::nvmlDeviceGetMinorNumber, handle_); }

DeviceAttributes Device::attributes() const {
  const auto given = read<nvmlDeviceAttributes_t>(api::nvmlDeviceGetAttributes_v2, handle_);
  return {given.multiprocessorCount,   given.sharedCopyEngineCount,     given.sharedDecoderCount,
          given.sharedEncoderCount,    given.sharedJpegCount,           given.sharedOfaCount,
          given.gpuInstanceSliceCount, given.computeInstanceSliceCount, given.memorySizeMB};
}

std::string Inforom::version(InforomObject object) const {
  return read_text(api::nvmlDeviceGetInforomVersion, device, static_cast<nvmlInforomObject_t>(object));
}

std::string Inforom::image_version() const { return read_text(api::nvmlDeviceGetInforomImageVersion, device); }

std::string Inforom::board_part_number() const { return read_text(api::nvmlDeviceGetBoardPartNumber, device); }

unsigned Inforom::configuration_checksum() const {
  return read(api::nvmlDeviceGetInforomConfigurationChecksum, device);
}

std::pair<std::uint64_t, std::uint64_t> Inforom::bbx_flush_time() const {
  unsigned long long start = 0;
  const auto duration = read<unsigned long>(api::nvmlDeviceGetLastBBXFlushTime, device, &start);
  return {start, duration};
}

void Inforom::validate() const { call(api::nvmlDeviceValidateInforom, device); }

bool Mig::is_mig_device() const { return read(api::nvmlDeviceIsMigDeviceHandle, device) != 0; }

bool Mig::is_enabled() const { return read_pair(api::nvmlDeviceGetMigMode, device).first != 0; }

bool Mig::is_pending_enabled() const { return read_pair(api::nvmlDeviceGetMigMode, device).second != 0; }

void Mig::set_enabled(bool enabled) const {
  const auto activation = read<nvmlReturn_t>(api::nvmlDeviceSetMigMode, device, enabled ? 1U : 0U);
  try {
    if (activation) api::nvmlDeviceSetMigMode.fail(activation);
  } catch (const NvmlError& error) {
    warn(concat("the MIG mode changes only at the GPU's next reset (", error.what(), ")"));
  }
}

unsigned Mig::slot_count() const { return read(api::nvmlDeviceGetMaxMigDeviceCount, device); }

Device Mig::instance(unsigned slot) const {
  return Device::borrow(read<nvmlDevice_t>(api::nvmlDeviceGetMigDeviceHandleByIndex, device, slot));
}

std::vector<Device> Mig::instances() const {
  std::vector<Device> found;
  for (unsigned slot = 0, slots = slot_count(); slot < slots; ++slot) {
    try {
      found.push_back(instance(slot));
    } catch (const NvmlError& error) {
      if (error.code() != NVML_ERROR_NOT_FOUND) throw;
    }
  }
  return found;
}

Device Mig::parent() const {
  return Device::borrow(read<nvmlDevice_t>(api::nvmlDeviceGetDeviceHandleFromMigDeviceHandle, device));
}

}  // namespace cupola::system
