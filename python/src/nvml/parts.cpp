// The classes that ask NVML each time.

#include "nvml/binding.hpp"

namespace cupola::python {
namespace {

using namespace system;

void deprecated(const char* message) {
  if (PyErr_WarnEx(PyExc_DeprecationWarning, message, 1) < 0) throw nb::python_error();
}

unsigned threshold(const Temperature& self, TemperatureThresholds which) {
  if (which <= TemperatureThresholds::gpu_max && system::Device::borrow(self.device).arch() >= DeviceArch::ada) {
    deprecated("from Ada on, NVIDIA is retiring this threshold; read FieldId.DEV_TEMPERATURE_*_TLIMIT instead");
  }
  return self.threshold(which);
}

void bind_cooling(nb::module_& module) {
  part_class<Fan>(module, "FanInfo", "One fan. Speeds are those intended: a blocked fan still reports one.", nullptr)
      .def_prop_rw(
          "speed", &Fan::speed, [](const Fan& self, Unsigned<"speed"> speed) { self.set_speed(speed); },
          "The percentage of its rated maximum. Setting it needs root, and takes the fan out of the driver's control.")
      .def_prop_ro("speed_rpm", &Fan::speed_rpm, "Turns a minute.")
      .def_prop_ro("target_speed", &Fan::target_speed, "The percentage that the driver aims for.")
      .def_prop_ro("min_max_speed", &Fan::min_max_speed, "The percentages that can be set.")
      .def_prop_ro("control_policy", &Fan::control_policy, "Who sets the speed.")
      .def("set_default_speed", &Fan::set_default_speed, "Give the fan back to the driver.")
      .def("__repr__", [](const Fan& self) { return concat("<FanInfo ", self.index, ">"); });

  part_class<Temperature>(module, "Temperature", "A GPU's temperatures, in degrees Celsius.")
      .def("get_sensor", &Temperature::current, "The temperature of the chip.")
      .def("get_threshold", threshold, "threshold_type"_a, "The temperature at which the GPU acts.")
      .def_prop_ro("margin", &Temperature::margin, "How far it is below the nearest slowdown.")
      .def(
          "get_thermal_settings",
          [](const Temperature& self, ThermalTarget target) { return Items<ThermalSensor>{self.sensors(target)}; },
          "sensor_index"_a, "The sensors of a ThermalTarget.");
}

void bind_links(nb::module_& module) {
  part_class<Pci>(module, "PciInfo", "A GPU's place on the PCI bus, and its link.", "bus_id")
      .def_ro("bus_id", &Pci::bus_id, "The address, as domain:bus:device.function.")
      .def_ro("domain", &Pci::domain, "The address's domain.")
      .def_ro("bus", &Pci::bus, "The address's bus.")
      .def_ro("device", &Pci::device, "The address's device.")
      .def_ro("vendor_id", &Pci::vendor_id, "The maker's number.")
      .def_ro("device_id", &Pci::device_id, "The model's number.")
      .def_ro("subsystem_id", &Pci::subsystem_id, "The board's number.")
      .def_ro("base_class", &Pci::base_class, "The kind of PCI device: 3 for a display controller.")
      .def_ro("sub_class", &Pci::sub_class, "Within that class, 0 for VGA and 2 for a 3D controller.")
      .def_prop_ro("link_generation", &Pci::link_generation, "The best that the GPU and its slot can do.")
      .def_prop_ro("max_link_generation", &Pci::max_link_generation, "The best that the GPU alone can do.")
      .def_prop_ro("current_link_generation", &Pci::current_link_generation, "The generation now.")
      .def_prop_ro("max_link_width", &Pci::max_link_width, "The lanes that the GPU and its slot share.")
      .def_prop_ro("current_link_width", &Pci::current_link_width, "The lanes in use.")
      .def_prop_ro("rx_throughput", &Pci::rx_throughput, "KB/s received, measured over 20 ms.")
      .def_prop_ro("tx_throughput", &Pci::tx_throughput, "KB/s sent, measured over 20 ms.")
      .def_prop_ro("replay_counter", &Pci::replay_counter, "How many packets had to be sent again.");

  part_class<Nvlink>(module, "NvlinkInfo", "One NVLink.", nullptr)
      .def_prop_ro("state", &Nvlink::is_active, "Whether it is up.")
      .def_prop_ro("version", &Nvlink::version, "(major, minor).")
      .def_prop_ro_static(
          "max_links",
          [](nb::handle) {
            deprecated("NvlinkInfo.max_links is deprecated; use Device.get_nvlink_count()");
            return 18;
          },
          "Deprecated: the links of a GPU up to Blackwell. Use Device.get_nvlink_count().")
      .def("__repr__", [](const Nvlink& self) { return concat("<NvlinkInfo ", self.index, ">"); });
}

}  // namespace

void bind_parts(nb::module_& module) {
  part_class<Clock>(module, "ClockInfo", "One clock domain. A `pstate` goes from 0, the fastest, to 15.", nullptr)
      .def("get_current_mhz", &Clock::current_mhz, "clock_id"_a = "current", "The speed now.")
      .def("get_max_mhz", &Clock::max_mhz, "The highest speed.")
      .def("get_max_customer_boost_mhz", &Clock::max_customer_boost_mhz, "The highest that the board's maker allows.")
      .def("get_min_max_clock_of_pstate_mhz", &Clock::min_max_mhz, "pstate"_a, "The range of a performance state.")
      .def("get_offsets", &Clock::offsets, "pstate"_a, "How far a performance state's speed is moved.")
      .def("__repr__", [](const Clock& self) { return concat("<ClockInfo ", str_of(nb::cast(self.type)), ">"); });

  part_class<Inforom>(module, "InforomInfo", "A board's non-volatile store.")
      .def("get_version", &Inforom::version, "inforom"_a, "The version of one InforomObject.")
      .def_prop_ro("image_version", &Inforom::image_version, "The version of the whole image.")
      .def_prop_ro("board_part_number", &Inforom::board_part_number, "The board's part number.")
      .def_prop_ro("configuration_checksum", &Inforom::configuration_checksum, "Equal on boards that are set up alike.")
      .def_prop_ro("bbx_flush_time", &Inforom::bbx_flush_time,
                   "When the black box was last written, and for how many microseconds.")
      .def("validate", &Inforom::validate, "Raise CorruptedInforomError if its checksums are wrong.");

  part_class<Mig>(module, "MigInfo", "A GPU's division into instances.")
      .def_prop_ro("is_mig_device", &Mig::is_mig_device, "Whether this is an instance, not a whole GPU.")
      .def_prop_rw("mode", &Mig::is_enabled, &Mig::set_enabled,
                   "Whether MIG is on. Setting it needs root, and warns if it must wait for a reset.")
      .def_prop_ro("pending_mode", &Mig::is_pending_enabled, "The mode after the next reset.")
      .def_prop_ro("device_count", &Mig::slot_count, "How many slots for instances there are, full or not.")
      .def_prop_ro("parent", &Mig::parent, "The GPU of an instance.")
      .def(
          "get_device_by_index", [](const Mig& self, Unsigned<"index"> index) { return self.instance(index); },
          "index"_a, "The instance in a slot.")
      .def("get_all_devices", [](const Mig& self) { return iterate(self.instances()); }, "Every instance.");
  bind_cooling(module);
  bind_links(module);
}

}  // namespace cupola::python
