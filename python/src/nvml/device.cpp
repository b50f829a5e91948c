#include "nvml/binding.hpp"

template <>
struct nanobind::detail::type_caster<cupola::system::Field> : cupola::python::Caster<cupola::system::Field> {
  static constexpr auto Name = const_name("int | tuple[int, int]");
  static cupola::system::Field read(handle source, const char* /*what*/) {
    using cupola::python::to_unsigned;
    if (PyIndex_Check(source.ptr())) return {to_unsigned(source, "a field id")};
    if (!isinstance<nb::tuple>(source) || len(source) != 2) {
      throw cupola::ValueError(
          cupola::concat("a field is a FieldId or a tuple (FieldId, scope id), not ", cupola::python::repr_of(source)));
    }
    return {to_unsigned(source[0], "a field id"), to_unsigned(source[1], "a scope id")};
  }
};

namespace cupola::python {
namespace {

using Gpu = system::Device;
using Fields = Arg<"field_ids", std::vector<system::Field>>;
using Text = Typed<"str | bytes">;

constinit Lazy arch_type("cupola.core.system.typing", "DeviceArch");
constinit Lazy partial("functools", "partial");

std::string to_text(nb::handle value, const char* what) {
  if (nb::isinstance<nb::str>(value)) return to_text(value.attr("encode")(), what);
  if (!nb::isinstance<nb::bytes>(value)) refuse_type(value, what, "str or bytes");
  const auto bytes = nb::borrow<nb::bytes>(value);
  return {bytes.c_str(), bytes.size()};
}

void initialise(Gpu* self, std::optional<Unsigned<"index">> index, const Text& uuid, const Text& address) {
  if (!index + uuid.is_none() + address.is_none() != 2) {
    throw ValueError("a system.Device is found by only one of `index`, `uuid` and `pci_bus_id`, and needs one");
  }
  new (self) Gpu(index             ? Gpu(index->value)
                 : !uuid.is_none() ? Gpu::from_uuid(to_text(uuid, "uuid"))
                                   : Gpu::from_pci_bus_id(to_text(address, "pci_bus_id")));
}

void bind_identity(nb::class_<Gpu>& type) {
  type.def("__init__", initialise, nb::kw_only(), "index"_a = nb::none(), "uuid"_a = nb::none(),
           "pci_bus_id"_a = nb::none())
      .def_static("get_device_count", &Gpu::count, "How many GPUs the machine has.")
      .def_static(
          "get_all_devices", [] { return iterate(Gpu::all()); }, "Every GPU of the machine.")
      .def(
          "to_cuda_device",
          [](const Gpu& self) { return nb::typed<nb::object, Device>(nb::type<Device>()(self.to_cuda_device().id())); },
          "The same GPU for CUDA. It raises RuntimeError where CUDA does not see it.")
      .def_prop_ro("index", &Gpu::index, "NVML's number for it.")
      .def_prop_ro("uuid", &Gpu::uuid, "The UUID, starting with 'GPU-' or 'MIG-'.")
      .def_prop_ro("uuid_without_prefix", &Gpu::uuid_without_prefix, "The UUID as CUDA's Device gives it.")
      .def_prop_ro(
          "pci_bus_id", [](const Gpu& self) { return self.pci().bus_id; },
          "Its domain, bus, slot and function, as nvidia-smi prints them.")
      .def_prop_ro("name", &Gpu::name, "The model's name.")
      .def_prop_ro("brand", &Gpu::brand, "The product line.")
      .def_prop_ro("serial", &Gpu::serial, "The board's serial number.")
      .def_prop_ro(
          "arch", [](const Gpu& self) { return arch_type.get()(static_cast<unsigned>(self.arch())); },
          nb::sig("def arch(self) -> cupola.core.system.typing.DeviceArch"), "Its generation, such as HOPPER.")
      .def_prop_ro("cuda_compute_capability", &Gpu::compute_capability, "(major, minor).")
      .def_prop_ro("module_id", &Gpu::module_id, "Its place on a baseboard.")
      .def_prop_ro("minor_number", &Gpu::minor_number, "The N of /dev/nvidiaN.")
      .def_prop_ro("attributes", &Gpu::attributes, "What a MIG instance was given.")
      .def_prop_ro("inforom", &Gpu::inforom, "The board's non-volatile store.")
      .def_prop_ro("mig", &Gpu::mig, "Its division into instances.")
      .def_prop_ro("_handle", [](const Gpu& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); })
      .def("__hash__", [](const Gpu& self) { return reinterpret_cast<std::uintptr_t>(self.handle()) >> 3; })
      .def("__eq__", equals<Gpu>, "other"_a.none())
      .def("__reduce__",
           [](const Gpu& self) {
             return nb::make_tuple(partial.get()(nb::type<Gpu>(), "uuid"_a = self.uuid()), nb::tuple());
           })
      .def("__repr__", [](const Gpu& self) {
        return concat("<system.Device handle=", static_cast<const void*>(self.handle()), ">");
      });
}

void bind_state(nb::class_<Gpu>& type) {
  type.def_prop_ro("memory_info", &Gpu::memory_info, "Its memory in bytes, as used by all processes together.")
      .def_prop_ro("bar1_memory_info", &Gpu::bar1_memory_info, "The window through which others see its memory.")
      .def_prop_ro("utilization", &Gpu::utilization, "How busy it is.")
      .def_prop_ro("power_usage", &Gpu::power_usage, "The watts that the board draws.")
      .def_prop_ro("power_limit", &Gpu::power_limit, "The watts that it is held to.")
      .def_prop_ro("compute_running_processes", &Gpu::compute_running_processes, "The processes with a context on it.")
      .def_prop_ro("addressing_mode", &Gpu::addressing_mode, "How it reaches ordinary host memory, or None.")
      .def_prop_ro("repair_status", &Gpu::repair_status, "Repairs that wait for the next reset.")
      .def_prop_ro("is_c2c_enabled", &Gpu::is_c2c_enabled, "Whether a chip-to-chip link joins it to the CPU.")
      .def_prop_ro("is_display_connected", &Gpu::is_display_connected, "Whether a monitor is plugged in.")
      .def_prop_ro("is_display_active", &Gpu::is_display_active, "Whether a display server uses it.")
      .def_prop_rw("is_persistence_mode_enabled", &Gpu::is_persistence_mode_enabled, &Gpu::set_persistence_mode,
                   "Whether the driver stays loaded while no program uses it. Setting it needs root.")
      .def(
          "get_field_values",
          [](const Gpu& self, const Fields& ids) { return Items<system::FieldValue>{self.field_values(ids)}; },
          "field_ids"_a, "Read fields, each given as a FieldId or as (FieldId, scope id).")
      .def(
          "clear_field_values", [](const Gpu& self, const Fields& ids) { self.clear_field_values(ids); }, "field_ids"_a,
          "Set counters back to zero.")
      .def("get_clock", &Gpu::clock, "clock_type"_a, "The clock of a ClockType.")
      .def_prop_ro("is_auto_boosted_clocks_enabled", &Gpu::is_auto_boost_enabled, "(now, by default).")
      .def_prop_ro("current_clock_event_reasons", &Gpu::current_clock_event_reasons, "Why its clocks are held down.")
      .def_prop_ro("supported_clock_event_reasons", &Gpu::supported_clock_event_reasons, "The reasons it can give.")
      .def_prop_ro("performance_state", &Gpu::performance_state, "From 0, the fastest, to 15; None if unknown.")
      .def_prop_ro("supported_pstates", &Gpu::supported_pstates, "The performance states that it has.")
      .def_prop_ro(
          "dynamic_pstates_info",
          [](const Gpu& self) { return Items<system::PstateUtilization>{self.dynamic_pstates_info()}; },
          "The loads that decide its performance state.")
      .def_prop_ro("temperature", &Gpu::temperature, "Its sensors and thresholds, in degrees Celsius.")
      .def_prop_ro("num_fans", &Gpu::fan_count, "How many fans it has.")
      .def("get_fan", &Gpu::fan, "fan"_a = 0, "One of its fans.")
      .def_prop_ro("cooler", &Gpu::cooler, "How its cooler is driven, and what it cools.");
}

void bind_topology(nb::module_& module, nb::class_<Gpu>& type) {
  type.def_prop_ro("pci_info", &Gpu::pci, "Its place on the PCI bus. A MIG instance has none.")
      .def("get_nvlink_count", &Gpu::nvlink_count, "How many NVLinks it has.")
      .def("get_nvlink", &Gpu::nvlink, "link"_a, "One of its NVLinks.")
      .def(
          "get_nvlinks", [](const Gpu& self) { return iterate(self.nvlinks()); }, "All of its NVLinks.")
      .def_prop_ro("numa_node_id", &Gpu::numa_node_id, "The NUMA node of its own memory, where that is one.")
      .def("get_memory_affinity", &Gpu::memory_affinity, "scope"_a = "node", "The NUMA nodes or sockets nearest to it.")
      .def("get_cpu_affinity", &Gpu::cpu_affinity, "scope"_a = "node", "The CPUs nearest to it.")
      .def("set_cpu_affinity", &Gpu::set_cpu_affinity, "Bind this thread to the CPUs nearest to it.")
      .def("clear_cpu_affinity", &Gpu::clear_cpu_affinity, "Let this thread run on any CPU again.")
      .def_static(
          "get_all_devices_with_cpu_affinity", [](Unsigned<"cpu_index"> cpu) { return iterate(Gpu::near_cpu(cpu)); },
          "cpu_index"_a, "The GPUs nearest to a CPU.")
      .def(
          "get_topology_nearest_gpus",
          [](const Gpu& self, system::GpuTopologyLevel level) { return iterate(self.nearest_gpus(level)); }, "level"_a,
          "The GPUs within a GpuTopologyLevel of it.");
  module
      .def("get_topology_common_ancestor", &Gpu::common_ancestor, "device1"_a, "device2"_a,
           "What lies between two GPUs.")
      .def("get_p2p_status", &Gpu::p2p_status, "device1"_a, "device2"_a, "index"_a,
           "Whether two GPUs have a GpuP2PCapsIndex between them, or why not.");
}

}  // namespace

void bind_device(nb::module_& module, nb::class_<Gpu>& type) {
  bind_identity(type);
  bind_state(type);
  bind_topology(module, type);
}

}  // namespace cupola::python
