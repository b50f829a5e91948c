#pragma once

#include "cupola/api/nvml_errors.hpp"
#include "cupola/nvml/parts.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola::system {

/// The kernel module's version, such as {580, 65, 6}.
std::vector<int> kernel_driver_version();

/// How many GPUs the machine has, whatever CUDA may see. With the emulated GPU chosen, how many that has.
unsigned gpu_count();
/// NVML's own version, which starts with CUDA's major one: {13, 580, 65, 6}.
std::vector<int> nvml_version();
/// The branch that the driver was built from, such as "r580_00".
std::string driver_branch();
/// The program that a process runs.
std::string process_name(unsigned pid);

/// A GPU or MIG instance as NVML sees it. It starts no CUDA context and ignores CUDA_VISIBLE_DEVICES, so its index
/// need not be CUDA's. What a GPU lacks throws NvmlNotSupported.
class Device {
 public:
  /// By NVML's number, which is nvidia-smi's.
  explicit Device(unsigned index);
  /// The same GPU as CUDA's `device`.
  explicit Device(const cupola::Device& device);
  /// With or without "GPU-" or "MIG-".
  static Device from_uuid(const std::string& uuid);
  /// From an address such as "0000:3b:00.0".
  static Device from_pci_bus_id(const std::string& id);
  /// Wraps a handle from NVML's own calls. Nothing owns such handles.
  static Device borrow(nvmlDevice_t handle) noexcept;

  /// How many GPUs the driver has, whatever CUDA_VISIBLE_DEVICES hides.
  static unsigned count();
  /// Every whole GPU, by index. `mig()` gives the instances.
  static std::vector<Device> all();
  /// Those nearest to one CPU.
  static std::vector<Device> near_cpu(unsigned cpu);

  /// Throws where CUDA does not see this GPU.
  cupola::Device to_cuda_device() const;
  /// For NVML's own calls.
  nvmlDevice_t handle() const noexcept { return handle_; }
  friend bool operator==(const Device&, const Device&) = default;

  // What it is
  /// NVML's number for it, which may change at a reboot. The UUID does not.
  unsigned index() const;
  /// With its "GPU-" or "MIG-", as CUDA_VISIBLE_DEVICES takes it.
  std::string uuid() const;
  /// As `cupola::Device::uuid` gives it.
  std::string uuid_without_prefix() const;
  /// The product's name, such as "NVIDIA H100 80GB HBM3".
  std::string name() const;
  /// The product line, such as "GeForce".
  std::string brand() const;
  /// The number printed on the board. Consumer cards report none.
  std::string serial() const;
  /// Its generation, such as Hopper.
  DeviceArch arch() const;
  /// The generation of its instruction set: 9.0 for an H100.
  Version compute_capability() const;
  /// Its place on a baseboard.
  unsigned module_id() const;
  /// The N of /dev/nvidiaN.
  unsigned minor_number() const;
  /// Only for a MIG instance.
  DeviceAttributes attributes() const;
  /// The board's non-volatile store.
  Inforom inforom() const noexcept { return {handle_}; }
  /// Its division into instances.
  Mig mig() const noexcept { return {handle_}; }

  // Its state
  /// Its memory, as used by all processes together.
  MemoryInfo memory_info() const;
  /// How much of its memory other devices can have mapped, and do.
  Bar1MemoryInfo bar1_memory_info() const;
  /// How busy it was lately. One small kernel that never ends counts as 100%.
  Utilization utilization() const;
  /// What the board draws now, in watts.
  double power_usage() const;
  /// The draw at which it slows itself down, in watts.
  double power_limit() const;
  /// Those with a CUDA context on it. In a container their numbers may be the host's.
  std::vector<ProcessInfo> compute_running_processes() const;
  /// Nothing where it cannot reach ordinary host memory.
  std::optional<AddressingMode> addressing_mode() const;
  /// Whether faulty parts wait for a reset to be replaced by spares.
  RepairStatus repair_status() const;
  /// Whether a coherent link joins it to the CPU, as on GH200.
  bool is_c2c_enabled() const;
  /// Whether a monitor is plugged into it.
  bool is_display_connected() const;
  /// Whether it has memory set aside for a display, with or without a monitor.
  bool is_display_active() const;
  /// Whether the driver stays loaded while no program uses the GPU.
  bool is_persistence_mode_enabled() const;
  /// Changes that for the whole machine, until it reboots. It needs root.
  void set_persistence_mode(bool enabled) const;
  /// Reads many fields in one call, in order. One that fails throws only from its `value()`.
  std::vector<FieldValue> field_values(const std::vector<Field>& fields) const;
  /// Sets counters back to zero.
  void clear_field_values(const std::vector<Field>& fields) const;
  /// What a DeviceEvents can record of it.
  std::vector<EventType> supported_event_types() const;

  // Clocks
  /// One of its clock domains.
  Clock clock(ClockType type) const noexcept { return {handle_, type}; }
  /// Whether it raises its clocks by itself where it can: now, and by default.
  std::pair<bool, bool> is_auto_boost_enabled() const;
  /// What holds its clocks down now. Empty at full speed.
  std::vector<ClocksEventReasons> current_clock_event_reasons() const;
  /// The reasons that it is able to report.
  std::vector<ClocksEventReasons> supported_clock_event_reasons() const;
  /// From 0, the fastest, to 15; nothing where it is not known.
  std::optional<int> performance_state() const;
  /// The performance states that it has.
  std::vector<int> supported_pstates() const;
  /// The GPU, its frame buffer, its video engine, its bus, and four spare places.
  std::vector<PstateUtilization> dynamic_pstates_info() const;

  // Cooling
  /// Its sensors and thresholds.
  Temperature temperature() const noexcept { return {handle_}; }
  /// 0 for a card that the server cools.
  unsigned fan_count() const;
  /// One of its fans, from 0 to `fan_count() - 1`.
  Fan fan(int index = 0) const;
  /// How its cooler is driven, and what it cools.
  CoolerInfo cooler() const;

  // Topology
  /// Its address and link. The identifiers are read now, and the link at each call.
  Pci pci() const;
  /// How many NVLinks it has, whether they are up or not.
  unsigned nvlink_count() const;
  /// One of its links, from 0 to `nvlink_count() - 1`.
  Nvlink nvlink(int index) const;
  /// All of its links, whether they are up or not.
  std::vector<Nvlink> nvlinks() const;
  /// The NUMA node that its own memory forms, on machines such as GH200. See `memory_affinity` for others.
  unsigned numa_node_id() const;
  /// The NUMA nodes that are nearest to it.
  std::vector<unsigned> memory_affinity(AffinityScope scope = AffinityScope::node) const;
  /// The CPUs that are nearest to it.
  std::vector<unsigned> cpu_affinity(AffinityScope scope = AffinityScope::node) const;
  /// Binds the calling thread to those CPUs.
  void set_cpu_affinity() const;
  /// Lets the calling thread run on any CPU.
  void clear_cpu_affinity() const;
  /// The other GPUs that are within `level` of it.
  std::vector<Device> nearest_gpus(GpuTopologyLevel level) const;
  /// The nearest part of the machine that both GPUs hang from.
  GpuTopologyLevel common_ancestor(const Device& other) const;
  /// Whether the two can do `capability` directly, or else why not.
  GpuP2PStatus p2p_status(const Device& other, GpuP2PCapsIndex capability) const;

 private:
  Device() = default;

  nvmlDevice_t handle_ = nullptr;
};

}  // namespace cupola::system
