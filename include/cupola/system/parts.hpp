#pragma once

// The parts of a GPU, got from a system::Device. Each method asks NVML afresh.

#include <utility>

#include "cupola/support/version.hpp"
#include "cupola/system/readings.hpp"

using nvmlDevice_t = struct nvmlDevice_st*;

namespace cupola::system {

class Device;

/// One clock domain. A performance state goes from 0, the fastest, to 15.
struct Clock {
  unsigned current_mhz(ClockId id = ClockId::current) const;
  unsigned max_mhz() const;
  unsigned max_customer_boost_mhz() const;
  std::pair<unsigned, unsigned> min_max_mhz(int pstate) const;
  ClockOffsets offsets(int pstate) const;

  nvmlDevice_t device;
  ClockType type;
};

/// One fan. Speeds are percentages of its rated maximum, and are those intended: a blocked fan still reports one.
struct Fan {
  unsigned speed() const;
  unsigned speed_rpm() const;
  unsigned target_speed() const;
  std::pair<unsigned, unsigned> min_max_speed() const;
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
  int current() const;
  /// From Ada on, NVIDIA prefers the T.Limit fields for the first four thresholds.
  unsigned threshold(TemperatureThresholds which) const;
  /// How far the GPU is below the nearest slowdown.
  int margin() const;
  std::vector<ThermalSensor> sensors(ThermalTarget target = ThermalTarget::all) const;

  nvmlDevice_t device;
};

/// The board's non-volatile store.
struct Inforom {
  std::string version(InforomObject object) const;
  std::string image_version() const;
  std::string board_part_number() const;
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
  unsigned current_link_generation() const;
  unsigned max_link_width() const;
  unsigned current_link_width() const;
  /// In KB/s, measured over the 20 ms that the call takes.
  unsigned rx_throughput() const;
  unsigned tx_throughput() const;
  unsigned replay_counter() const;

  nvmlDevice_t handle;
  std::string bus_id;
  unsigned domain, bus, device, vendor_id, device_id, subsystem_id, base_class, sub_class;
};

/// One NVLink.
struct Nvlink {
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
  bool is_enabled() const;
  /// The mode after the next reset.
  bool is_pending_enabled() const;
  /// It needs root. Where the change must wait for a reset, it stays pending and a warning says why.
  void set_enabled(bool enabled) const;
  /// How many slots for instances there are. Some may be empty.
  unsigned slot_count() const;
  Device instance(unsigned slot) const;
  std::vector<Device> instances() const;
  /// The GPU of an instance.
  Device parent() const;

  nvmlDevice_t device;
};

}  // namespace cupola::system
