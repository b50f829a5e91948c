// The classes that hold values already read.

#include <nanobind/stl/variant.h>

#include "nvml/binding.hpp"

namespace cupola::python {
namespace {

using namespace system;

constexpr int kNotSupported = 3;
constinit Lazy field_id_type("cupola.bindings.nvml", "FieldId");

template <auto Member>
auto if_reported(const char* why_not) {
  return [why_not](const ProcessInfo& self) {
    if (self.*Member) return *(self.*Member);
    throw NvmlNotSupported(concat("NVML_ERROR_NOT_SUPPORTED: ", why_not), Library::nvml, kNotSupported);
  };
}

/// A field that is newer than the bindings stays a number.
nb::int_ field_id(const FieldValue& self) {
  const nb::int_ id(self.field.id);
  return PySequence_Contains(field_id_type.get().ptr(), id.ptr()) > 0 ? nb::borrow<nb::int_>(field_id_type.get()(id))
                                                                      : id;
}

std::vector<FieldValue::Number> all_values(const Items<FieldValue>& self) {
  std::vector<FieldValue::Number> values;
  values.reserve(self.items.size());
  for (const FieldValue& field : self.items) values.push_back(field.value());
  return values;
}

void bind_fields(nb::module_& module) {
  part_class<FieldValue>(module, "FieldValue", "The reading of one field.", "field_id scope_id")
      .def_prop_ro("field_id", field_id, "Which field it is, as a FieldId.")
      .def_prop_ro(
          "scope_id", [](const FieldValue& self) { return self.field.scope; }, "Which link or sensor it is of.")
      .def_ro("timestamp", &FieldValue::timestamp, "When it was read, in microseconds since 1970.")
      .def_ro("latency_usec", &FieldValue::latency_usec, "How long the reading took.")
      .def_prop_ro("value", &FieldValue::value, "The number. It raises the field's own error, if it had one.");
  list_class<FieldValue>(module, "FieldValues", "Fields read together. Each can fail apart from the others.")
      .def(
          "validate", [](const Items<FieldValue>& self) { all_values(self); }, "Raise the first field's error, if any.")
      .def("get_all_values", all_values, "The numbers, or the first field's error.");
}

}  // namespace

void bind_readings(nb::module_& module) {
  using system::MemoryInfo;
  part_class<MemoryInfo>(module, "MemoryInfo", "A GPU's memory, in bytes.", "total free used")
      .def_ro("total", &MemoryInfo::total, "All of it.")
      .def_ro("free", &MemoryInfo::free, "What can still be allocated.")
      .def_ro("used", &MemoryInfo::used, "What programs hold.")
      .def_ro("reserved", &MemoryInfo::reserved, "What the driver keeps for itself.");
  part_class<Bar1MemoryInfo, MemoryInfo>(
      module, "BAR1MemoryInfo", "The window through which the CPU and other devices see a GPU's memory.", nullptr);
  part_class<Utilization>(module, "Utilization", "How busy a GPU was in the last sample period.", "gpu memory")
      .def_ro("gpu", &Utilization::gpu, "The percentage of the time that kernels ran.")
      .def_ro("memory", &Utilization::memory, "The percentage of the time that memory was read or written.");
  using Attributes = DeviceAttributes;
  part_class<Attributes>(module, "DeviceAttributes", "What a MIG instance was given.",
                         "multiprocessor_count memory_size_mb")
      .def_ro("multiprocessor_count", &Attributes::multiprocessor_count, "SMs.")
      .def_ro("shared_copy_engine_count", &Attributes::shared_copy_engine_count, "Copy engines.")
      .def_ro("shared_decoder_count", &Attributes::shared_decoder_count, "Video decoders.")
      .def_ro("shared_encoder_count", &Attributes::shared_encoder_count, "Video encoders.")
      .def_ro("shared_jpeg_count", &Attributes::shared_jpeg_count, "JPEG decoders.")
      .def_ro("shared_ofa_count", &Attributes::shared_ofa_count, "Optical flow engines.")
      .def_ro("gpu_instance_slice_count", &Attributes::gpu_instance_slice_count, "Slices of its GPU instance.")
      .def_ro("compute_instance_slice_count", &Attributes::compute_instance_slice_count, "Slices of its own.")
      .def_ro("memory_size_mb", &Attributes::memory_size_mb, "Memory, in MiB.");
  part_class<ClockOffsets>(module, "ClockOffsets", "How far a clock is moved from its usual speed.",
                           "clock_offset_mhz min_offset_mhz max_offset_mhz")
      .def_ro("clock_offset_mhz", &ClockOffsets::clock_offset_mhz, "The offset now.")
      .def_ro("min_offset_mhz", &ClockOffsets::min_offset_mhz, "The lowest allowed.")
      .def_ro("max_offset_mhz", &ClockOffsets::max_offset_mhz, "The highest allowed.");
  part_class<CoolerInfo>(module, "CoolerInfo", "How a GPU's cooler is driven, and what it cools.", "signal_type target")
      .def_ro("signal_type", &CoolerInfo::signal_type, "How it is controlled, or None.")
      .def_ro("target", &CoolerInfo::target, "What it cools.");
  part_class<PstateUtilization>(module, "GpuDynamicPstatesUtilization", "The load on one part of a GPU.",
                                "is_present percentage")
      .def_ro("is_present", &PstateUtilization::is_present, "Whether the GPU has this part.")
      .def_ro("percentage", &PstateUtilization::percentage, "How busy it was in the last second.")
      .def_ro("inc_threshold", &PstateUtilization::inc_threshold, "The load at which the GPU speeds up.")
      .def_ro("dec_threshold", &PstateUtilization::dec_threshold, "The load at which it slows down.");
  list_class<PstateUtilization>(module, "GpuDynamicPstatesInfo",
                                "The loads on a GPU, its frame buffer, its video engine and its bus.");
  part_class<RepairStatus>(module, "RepairStatus", "Repairs that wait for the next reset.",
                           "channel_repair_pending tpc_repair_pending")
      .def_ro("channel_repair_pending", &RepairStatus::channel_repair_pending, "Of a memory channel.")
      .def_ro("tpc_repair_pending", &RepairStatus::tpc_repair_pending, "Of a pair of SMs.");
  part_class<ThermalSensor>(module, "ThermalSensor", "One sensor, in degrees Celsius.", "target current_temp")
      .def_ro("controller", &ThermalSensor::controller, "The chip that reads it.")
      .def_ro("target", &ThermalSensor::target, "What it measures.")
      .def_ro("default_min_temp", &ThermalSensor::default_min_temp, "The low end of its range.")
      .def_ro("default_max_temp", &ThermalSensor::default_max_temp, "The high end of its range.")
      .def_ro("current_temp", &ThermalSensor::current_temp, "In degrees Celsius.");
  list_class<ThermalSensor>(module, "ThermalSettings", "A GPU's thermal sensors.");
  constexpr const char* kNoMig = "a process has instance ids only on a GPU in MIG mode";
  part_class<ProcessInfo>(module, "ProcessInfo", "A process with a context on a GPU.", "pid")
      .def_ro("pid", &ProcessInfo::pid, "Its id, which in a container may be the host's.")
      .def_prop_ro("used_gpu_memory",
                   if_reported<&ProcessInfo::used_gpu_memory>("this driver cannot tell a process's memory"),
                   "The bytes that it holds.")
      .def_prop_ro("gpu_instance_id", if_reported<&ProcessInfo::gpu_instance_id>(kNoMig),
                   "Its GPU instance, in MIG mode.")
      .def_prop_ro("compute_instance_id", if_reported<&ProcessInfo::compute_instance_id>(kNoMig),
                   "Its compute instance, in MIG mode.");
  bind_fields(module);
}

}  // namespace cupola::python
