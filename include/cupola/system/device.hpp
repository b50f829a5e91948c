#pragma once

#include "cupola/api/nvml_errors.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/system/parts.hpp"

namespace cupola::system {

/// The kernel module's version, such as {580, 65, 6}.
std::vector<int> kernel_driver_version();
std::vector<int> nvml_version();
std::string driver_branch();
/// The program that a process runs.
std::string process_name(unsigned pid);

/// A GPU or MIG instance as NVML sees it. It starts no CUDA context and ignores CUDA_VISIBLE_DEVICES, so its index
/// need not be CUDA's. What a GPU lacks throws NvmlNotSupported.
class Device {
 public:
  explicit Device(unsigned index);
  /// The same GPU as CUDA's `device`.
  explicit Device(const cupola::Device& device);
  /// With or without "GPU-" or "MIG-".
  static Device from_uuid(const std::string& uuid);
  static Device from_pci_bus_id(const std::string& id);
  static Device borrow(nvmlDevice_t handle) noexcept;

  static unsigned count();
  static std::vector<Device> all();
  /// Those nearest to one CPU.
  static std::vector<Device> near_cpu(unsigned cpu);

  /// Throws where CUDA does not see this GPU.
  cupola::Device to_cuda_device() const;
  nvmlDevice_t handle() const noexcept { return handle_; }
  friend bool operator==(const Device&, const Device&) = default;

  // What it is
  unsigned index() const;
  std::string uuid() const;
  std::string uuid_without_prefix() const;
  std::string name() const;
  std::string brand() const;
  std::string serial() const;
  DeviceArch arch() const;
  Version compute_capability() const;
  /// Its place on a baseboard.
  unsigned module_id() const;
  /// The N of /dev/nvidiaN.
  unsigned minor_number() const;
  /// Only for a MIG instance.
  DeviceAttributes attributes() const;
  Inforom inforom() const noexcept { return {handle_}; }
  Mig mig() const noexcept { return {handle_}; }

  // Its state
  MemoryInfo memory_info() const;
  Bar1MemoryInfo bar1_memory_info() const;
  Utilization utilization() const;
  /// In watts.
  double power_usage() const;
  double power_limit() const;
  std::vector<ProcessInfo> compute_running_processes() const;
  /// Nothing where it cannot reach ordinary host memory.
  std::optional<AddressingMode> addressing_mode() const;
  RepairStatus repair_status() const;
  bool is_c2c_enabled() const;
  bool is_display_connected() const;
  bool is_display_active() const;
  /// Whether the driver stays loaded while no program uses the GPU. Changing it needs root.
  bool is_persistence_mode_enabled() const;
  void set_persistence_mode(bool enabled) const;
  std::vector<FieldValue> field_values(const std::vector<Field>& fields) const;
  /// Sets counters back to zero.
  void clear_field_values(const std::vector<Field>& fields) const;
  /// See events.hpp.
  std::vector<EventType> supported_event_types() const;

  // Clocks
  Clock clock(ClockType type) const noexcept { return {handle_, type}; }
  /// Now, and by default.
  std::pair<bool, bool> is_auto_boost_enabled() const;
  std::vector<ClocksEventReasons> current_clock_event_reasons() const;
  std::vector<ClocksEventReasons> supported_clock_event_reasons() const;
  /// From 0, the fastest, to 15; nothing where it is not known.
  std::optional<int> performance_state() const;
  std::vector<int> supported_pstates() const;
  /// The GPU, its frame buffer, its video engine, its bus, and four spare places.
  std::vector<PstateUtilization> dynamic_pstates_info() const;

  // Cooling
  Temperature temperature() const noexcept { return {handle_}; }
  unsigned fan_count() const;
  Fan fan(int index = 0) const;
  CoolerInfo cooler() const;

  // Topology
  Pci pci() const;
  unsigned nvlink_count() const;
  Nvlink nvlink(int index) const;
  unsigned numa_node_id() const;
  /// The NUMA nodes or sockets, and the CPUs, that are nearest to it.
  std::vector<unsigned> memory_affinity(AffinityScope scope = AffinityScope::node) const;
  std::vector<unsigned> cpu_affinity(AffinityScope scope = AffinityScope::node) const;
  /// Binds the calling thread to those CPUs, and frees it again.
  void set_cpu_affinity() const;
  void clear_cpu_affinity() const;
  std::vector<Device> nearest_gpus(GpuTopologyLevel level) const;
  GpuTopologyLevel common_ancestor(const Device& other) const;
  GpuP2PStatus p2p_status(const Device& other, GpuP2PCapsIndex capability) const;

 private:
  Device() = default;

  nvmlDevice_t handle_ = nullptr;
};

}  // namespace cupola::system
