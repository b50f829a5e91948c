// How GPUs are joined to the host and to one another.

#include "cupola/support/text.hpp"
#include "nvml/calls.hpp"

namespace cupola::system {
namespace {

/// NVML numbers the releases from 1, so its 6 is NVLink 4.0.
constexpr Version kNvlinkVersions[] = {{1, 0}, {2, 0}, {2, 2}, {3, 0}, {3, 1}, {4, 0}, {5, 0}, {6, 0}};

template <class Function>
std::vector<unsigned> read_set(const Function& function, nvmlDevice_t device, AffinityScope scope) {
  // Linux's limit. A container's CPU count would be too few: it may hold only high numbers.
  constexpr unsigned kMostCpus = 8192;
  std::array<unsigned long, kMostCpus / 64> words{};
  call(function, device, words.size(), words.data(), static_cast<nvmlAffinityScope_t>(scope));
  std::vector<unsigned> members;
  for (unsigned i = 0; i < kMostCpus; ++i) {
    if (words[i / 64] >> i % 64 & 1) members.push_back(i);
  }
  return members;
}

}  // namespace

Pci Device::pci() const {
  nvmlPciInfoExt_t info{nvmlPciInfoExt_v1};
  const nvmlReturn_t status = attempt(api::nvmlDeviceGetPciInfoExt, handle_, &info);
  if (status == NVML_ERROR_INVALID_ARGUMENT) {
    throw StateError("this device has no PCI address of its own; for a MIG instance, ask its parent");
  }
  if (status) api::nvmlDeviceGetPciInfoExt.fail(status);
  return {.handle = handle_,
          .bus_id = info.busId,
          .domain = info.domain,
          .bus = info.bus,
          .device = info.device,
          .vendor_id = info.pciDeviceId & 0xffff,
          .device_id = info.pciDeviceId >> 16,
          .subsystem_id = info.pciSubSystemId,
          .base_class = info.baseClass,
          .sub_class = info.subClass};
}

unsigned Pci::link_generation() const { return read(api::nvmlDeviceGetMaxPcieLinkGeneration, handle); }

unsigned Pci::max_link_generation() const { return read(api::nvmlDeviceGetGpuMaxPcieLinkGeneration, handle); }

unsigned Pci::current_link_generation() const { return read(api::nvmlDeviceGetCurrPcieLinkGeneration, handle); }

unsigned Pci::max_link_width() const { return read(api::nvmlDeviceGetMaxPcieLinkWidth, handle); }

unsigned Pci::current_link_width() const { return read(api::nvmlDeviceGetCurrPcieLinkWidth, handle); }

unsigned Pci::rx_throughput() const { return read(api::nvmlDeviceGetPcieThroughput, handle, NVML_PCIE_UTIL_RX_BYTES); }

unsigned Pci::tx_throughput() const { return read(api::nvmlDeviceGetPcieThroughput, handle, NVML_PCIE_UTIL_TX_BYTES); }

unsigned Pci::replay_counter() const { return read(api::nvmlDeviceGetPcieReplayCounter, handle); }

unsigned Device::nvlink_count() const {
  const FieldValue::Number count = field_values({{NVML_FI_DEV_NVLINK_LINK_COUNT}}).front().value();
  return std::visit([](auto number) { return static_cast<unsigned>(number); }, count);
}

Nvlink Device::nvlink(int index) const {
  check_part("NVLink", index, nvlink_count());
  return {handle_, static_cast<unsigned>(index)};
}

std::vector<Nvlink> Device::nvlinks() const {
  std::vector<Nvlink> links(nvlink_count());
  for (unsigned i = 0; i < links.size(); ++i) links[i] = {handle_, i};
  return links;
}

bool Nvlink::is_active() const { return read<nvmlEnableState_t>(api::nvmlDeviceGetNvLinkState, device, index); }

Version Nvlink::version() const {
  const unsigned code = read(api::nvmlDeviceGetNvLinkVersion, device, index);
  if (code == 0 || code > std::size(kNvlinkVersions)) {
    throw StateError(concat("NVLink ", index, " reports no version that Cupola knows (", code, ")"));
  }
  return kNvlinkVersions[code - 1];
}

unsigned Device::numa_node_id() const { return read(api::nvmlDeviceGetNumaNodeId, handle_); }

std::vector<unsigned> Device::memory_affinity(AffinityScope scope) const {
  return read_set(api::nvmlDeviceGetMemoryAffinity, handle_, scope);
}

std::vector<unsigned> Device::cpu_affinity(AffinityScope scope) const {
  return read_set(api::nvmlDeviceGetCpuAffinityWithinScope, handle_, scope);
}

void Device::set_cpu_affinity() const { call(api::nvmlDeviceSetCpuAffinity, handle_); }

void Device::clear_cpu_affinity() const { call(api::nvmlDeviceClearCpuAffinity, handle_); }

std::vector<Device> Device::near_cpu(unsigned cpu) {
  return to_devices(read_list<nvmlDevice_t>(api::nvmlSystemGetTopologyGpuSet, cpu));
}

std::vector<Device> Device::nearest_gpus(GpuTopologyLevel level) const {
  return to_devices(read_list<nvmlDevice_t>(api::nvmlDeviceGetTopologyNearestGpus, handle_,
                                            static_cast<nvmlGpuTopologyLevel_t>(level)));
}

GpuTopologyLevel Device::common_ancestor(const Device& other) const {
  return static_cast<GpuTopologyLevel>(
      read<nvmlGpuTopologyLevel_t>(api::nvmlDeviceGetTopologyCommonAncestor, handle_, other.handle_));
}

GpuP2PStatus Device::p2p_status(const Device& other, GpuP2PCapsIndex capability) const {
  const auto status = read<nvmlGpuP2PStatus_t>(api::nvmlDeviceGetP2PStatus, handle_, other.handle_,
                                               static_cast<nvmlGpuP2PCapsIndex_t>(capability));
  return static_cast<GpuP2PStatus>(std::min(status, NVML_P2P_STATUS_UNKNOWN));
}

}  // namespace cupola::system
