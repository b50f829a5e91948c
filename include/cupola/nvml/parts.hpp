#pragma once

// The parts of a GPU, got from a system::Device. Each method asks NVML afresh.

#include <utility>

#include "cupola/nvml/readings.hpp"
#include "cupola/support/version.hpp"

using nvmlDevice_t = struct nvmlDevice_st*;

namespace cupola::system {

class Device;

/// One clock domain. A performance state goes from 0, the fastest, to 15.
struct Clock {
  /// Its speed now, or the speed that `id` names.
  unsigned current_mhz(ClockId id = ClockId::current) const;
  /// The highest speed that it can be set to.
  unsigned max_mhz() const;
  /// The highest boost that the board's maker allows.
  unsigned max_customer_boost_mhz() const;
  /// Its lowest and highest speed in one performance state.
  std::pair<unsigned, unsigned> min_max_mhz(int pstate) const;
  /// How far it is shifted from stock in one performance state, and how far it may be.
  ClockOffsets offsets(int pstate) const;

  nvmlDevice_t device;
  ClockType type;
};

/// One fan. Speeds are percentages of its rated maximum, and are those intended: a blocked fan still reports one.
struct Fan {
  /// What it is being driven at now. It may be above 100.
  unsigned speed() const;
  /// The same in turns a minute.
  unsigned speed_rpm() const;
  /// What the driver is steering it towards.
  unsigned target_speed() const;
  /// The range that `set_speed` takes.
  std::pair<unsigned, unsigned> min_max_speed() const;
  /// Whether the driver or `set_speed` decides its speed.
  FanControlPolicy control_policy() const;
  /// Takes the fan out of the driver's control, so that a low speed can overheat the GPU. It needs root.
  void set_speed(unsigned percent) const;
  /// Gives it back to the driver.
  void set_default_speed() const;

  nvmlDevice_t device;
  unsigned index;
};

/// In degrees Celsius.
struct Temperature {
  /// The temperature of the chip.
  int current() const;
  /// From Ada on, NVIDIA prefers the T.Limit fields for the first four thresholds.
  unsigned threshold(TemperatureThresholds which) const;
  /// How far the GPU is below the nearest slowdown.
  int margin() const;
  /// Up to three sensors, each with its range and reading.
  std::vector<ThermalSensor> sensors(ThermalTarget target = ThermalTarget::all) const;

  nvmlDevice_t device;
};

/// The board's non-volatile store.
struct Inforom {
  /// The version of one of its records.
  std::string version(InforomObject object) const;
  /// The version of the whole store, which is the same on boards that were flashed alike.
  std::string image_version() const;
  /// The maker's number for this model of board.
  std::string board_part_number() const;
  /// Equal on boards whose stored settings are the same.
  unsigned configuration_checksum() const;
  /// When the black box was last written, and for how many microseconds.
  std::pair<std::uint64_t, std::uint64_t> bbx_flush_time() const;
  /// Throws if its checksums are wrong.
  void validate() const;

  nvmlDevice_t device;
};

/// The GPU's place on the PCI bus, and its link.
struct Pci {
  /// The best that the GPU and its slot can do together.
  unsigned link_generation() const;
  /// The best that the GPU alone can do.
  unsigned max_link_generation() const;
  /// What the link runs at now. An idle GPU lowers it to save power.
  unsigned current_link_generation() const;
  /// The most lanes that the GPU and its slot can use together.
  unsigned max_link_width() const;
  /// The lanes in use now.
  unsigned current_link_width() const;
  /// Traffic into the GPU in KB/s, measured over the 20 ms that the call takes.
  unsigned rx_throughput() const;
  /// Traffic out of it, likewise.
  unsigned tx_throughput() const;
  /// How many packets had to be sent again. A rising count points to a bad link.
  unsigned replay_counter() const;

  nvmlDevice_t handle;
  std::string bus_id;
  unsigned domain, bus, device, vendor_id, device_id, subsystem_id, base_class, sub_class;
};

/// One NVLink.
struct Nvlink {
  /// Whether the link is up.
  bool is_active() const;
  /// Throws where the link reports none, as one that is down may.
  Version version() const;

  nvmlDevice_t device;
  unsigned index;
};

/// A GPU's division into instances.
struct Mig {
  /// Whether this is an instance rather than a whole GPU.
  bool is_mig_device() const;
  /// Whether the GPU is in MIG mode now.
  bool is_enabled() const;
  /// The mode after the next reset.
  bool is_pending_enabled() const;
  /// It needs root. Where the change must wait for a reset, it stays pending and a warning says why.
  void set_enabled(bool enabled) const;
  /// How many slots for instances there are. Some may be empty.
  unsigned slot_count() const;
  /// The instance in one slot. Throws NvmlError if the slot is empty.
  Device instance(unsigned slot) const;
  /// Those that exist, without the empty slots.
  std::vector<Device> instances() const;
  /// The GPU of an instance.
  Device parent() const;

  nvmlDevice_t device;
};

}  // namespace cupola::system
