#pragma once

// The enums and plain values that NVML reports. The enums have NVML's numbers. Python's enums are generated from them,
// each with its one-line comment.

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace cupola::system {

/// A GPU's architecture. Later ones compare greater.
enum class DeviceArch : unsigned {
  kepler = 2,
  maxwell,
  pascal,
  volta,
  turing,
  ampere,
  ada,
  hopper,
  blackwell,
  rubin = 13,
  unknown = 0xffffffff,
};

/// How a GPU reaches ordinary host memory: by mirrored page tables, or by the CPU's own.
enum class AddressingMode { hmm = 1, ats };
/// Whether nearness to a GPU is judged by NUMA node or by processor socket.
enum class AffinityScope { node, socket };
/// The parts of a GPU that have a clock of their own.
enum class ClockType { graphics, sm, memory, video };
/// Which of a clock's speeds to read.
enum class ClockId { current, customer_boost_max = 3 };

/// Why the clocks are held down.
enum class ClocksEventReasons : std::uint64_t {
  none = 0,
  gpu_idle = 0x1,
  applications_clocks_setting = 0x2,
  sw_power_cap = 0x4,
  hw_slowdown = 0x8,
  sync_boost = 0x10,
  sw_thermal_slowdown = 0x20,
  hw_thermal_slowdown = 0x40,
  hw_power_brake_slowdown = 0x80,
  display_clock_setting = 0x100,
  board_limit = 0x200,
  reliability = 0x400,
};

/// Whether a cooler is only on or off, or has a range of speeds.
enum class CoolerControl { toggle = 1, variable };
/// The parts that a cooler can serve.
enum class CoolerTarget { none = 1, gpu = 2, memory = 4, power_supply = 8 };
/// Who decides a fan's speed: the driver, or a program.
enum class FanControlPolicy { temperature_controlled, manual };
/// The records in a board's non-volatile store.
enum class InforomObject { oem, ecc, power, den };

/// Something that can happen to a GPU, and that a DeviceEvents can record.
enum class EventType : std::uint64_t {
  none = 0,
  single_bit_ecc_error = 0x1,
  double_bit_ecc_error = 0x2,
  pstate = 0x4,
  xid_critical_error = 0x8,
  clock = 0x10,
  power_source_change = 0x80,
  mig_config_change = 0x100,
  single_bit_ecc_error_storm = 0x200,
  dram_retirement_event = 0x400,
  dram_retirement_failure = 0x800,
  non_fatal_poison_error = 0x1000,
  fatal_poison_error = 0x2000,
  gpu_unavailable_error = 0x4000,
  gpu_recovery_action = 0x8000,
};

/// A GPU left or joined the driver.
enum class SystemEventType : std::uint64_t { unbind = 1, bind = 2 };

/// What two GPUs may be able to do with each other directly.
enum class GpuP2PCapsIndex { read, write, nvlink, atomics, pci, prop = pci, unknown };

/// `ok`, or what keeps two GPUs from reaching each other directly.
enum class GpuP2PStatus {
  ok,
  chipset_not_supported,
  gpu_not_supported,
  ioh_topology_not_supported,
  disabled_by_regkey,
  not_supported,
  unknown,
};

/// What lies between two GPUs: one board, one PCIe switch, several, a host bridge, a NUMA node, or more.
enum class GpuTopologyLevel { internal = 0, single = 10, multiple = 20, hostbridge = 30, node = 40, system = 50 };

/// The temperatures at which a GPU acts, such as by slowing down or switching off.
enum class TemperatureThresholds {
  shutdown,
  slowdown,
  mem_max,
  gpu_max,
  acoustic_min,
  acoustic_curr,
  acoustic_max,
  gps_curr,
};

// clang-format off
/// The chip that a temperature sensor is read through.
enum class ThermalController {
  gpu_internal = 1, adm1032, adt7461, max6649, max1617, lm99, lm89, lm64, g781, adt7473, sbmax6649,
  vbiosevt, os, nvsyscon_canoas, nvsyscon_e551, max6649r, adt7473s, unknown = -1,
};
// clang-format on

/// What a temperature sensor measures.
enum class ThermalTarget { none, gpu, memory, power_supply = 4, board = 8, vcd_board, vcd_inlet, vcd_outlet, all = 15 };

/// In bytes. The driver keeps `reserved` for itself.
struct MemoryInfo {
  std::uint64_t total, free, used, reserved;
};

/// The window through which the CPU and other devices see the GPU's memory. None of it is reserved.
struct Bar1MemoryInfo : MemoryInfo {};

/// For what percentage of the last sample period kernels ran, and memory was read or written.
struct Utilization {
  unsigned gpu, memory;
};

/// What a MIG instance was given.
struct DeviceAttributes {
  unsigned multiprocessor_count, shared_copy_engine_count, shared_decoder_count, shared_encoder_count,
      shared_jpeg_count, shared_ofa_count, gpu_instance_slice_count, compute_instance_slice_count;
  std::uint64_t memory_size_mb;
};

/// How far a clock is shifted from its stock speed, and the range allowed.
struct ClockOffsets {
  int clock_offset_mhz, min_offset_mhz, max_offset_mhz;
};

/// How a GPU's cooler is driven, if it can be, and what it cools.
struct CoolerInfo {
  std::optional<CoolerControl> signal_type;
  std::vector<CoolerTarget> target;
};

/// The load on one part of the GPU, and the loads at which its performance state changes, in percent.
struct PstateUtilization {
  bool is_present;
  unsigned percentage, inc_threshold, dec_threshold;
};

/// Repairs that wait for the next reset.
struct RepairStatus {
  bool channel_repair_pending, tpc_repair_pending;
};

/// In degrees Celsius.
struct ThermalSensor {
  ThermalController controller;
  ThermalTarget target;
  int default_min_temp, default_max_temp, current_temp;
};

/// A process with a context on a GPU.
struct ProcessInfo {
  unsigned pid;
  /// In bytes, where the driver can tell.
  std::optional<std::uint64_t> used_gpu_memory;
  /// Only in MIG mode.
  std::optional<unsigned> gpu_instance_id, compute_instance_id;
};

/// One of nvml.h's NVML_FI_ numbers. For some fields the scope picks a link or a sensor.
struct Field {
  unsigned id;
  unsigned scope = 0;
};

/// The reading of a field, which can fail apart from the others read with it.
struct FieldValue {
  using Number = std::variant<std::int64_t, std::uint64_t, double>;

  /// Throws the field's own NvmlError if it could not be read.
  Number value() const;

  Field field;
  /// In microseconds since 1970.
  std::int64_t timestamp;
  std::int64_t latency_usec;
  int status;
  Number number;
};

}  // namespace cupola::system
