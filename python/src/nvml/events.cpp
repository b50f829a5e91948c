#include "nvml/binding.hpp"

namespace cupola::python {

/// The types of event to record.
template <class Type>
struct EventTypes : std::vector<Type> {};

}  // namespace cupola::python

template <class Type>
struct nanobind::detail::type_caster<cupola::python::EventTypes<Type>>
    : cupola::python::Caster<cupola::python::EventTypes<Type>> {
  static constexpr auto Name = make_caster<Type>::Name + const_name(" | ") + make_caster<std::vector<Type>>::Name;
  static cupola::python::EventTypes<Type> read(handle source, const char* /*what*/) {
    const object types = isinstance<str>(source) ? make_tuple(source) : borrow(source);
    return {cupola::python::from_python<std::vector<Type>>(types, "events")};
  }
};

namespace cupola::python {
namespace {

using namespace system;
using std::chrono::milliseconds;

[[noreturn]] void throw_timeout(unsigned time) {
  constexpr int kTimeout = 10;
  throw NvmlError(concat("NVML_ERROR_TIMEOUT: no event came in ", time, " ms"), Library::nvml, kTimeout);
}

template <auto Member>
auto of_xid(const DeviceEvent& self) {
  if (self.type != EventType::xid_critical_error) throw ValueError("only an XID_CRITICAL_ERROR event has this value");
  return self.*Member;
}

template <class T>
nb::class_<T> recorder_class(nb::module_& module, const char* name, const char* doc) {
  nb::class_<T> type = part_class<T>(module, name, doc, "is_closed");
  def_identity(type);
  def_closing(type);
  return type;
}

DeviceEvent wait_for_device(const DeviceEvents& self, Unsigned<"timeout_ms"> time) {
  const std::optional<DeviceEvent> event = self.wait(milliseconds(time.value));
  if (!event) throw_timeout(time);
  return *event;
}

Items<SystemEvent> wait_for_system(const SystemEvents& self, Unsigned<"timeout_ms"> time,
                                   Unsigned<"buffer_size"> size) {
  Items<SystemEvent> events{self.wait(milliseconds(time.value), size)};
  if (events.items.empty()) throw_timeout(time);
  return events;
}

}  // namespace

void bind_events(nb::module_& module, nb::class_<system::Device>& device) {
  part_class<DeviceEvent>(module, "EventData", "Something that happened to a GPU.", "event_type")
      .def_ro("device", &DeviceEvent::device, nb::rv_policy::copy, "The GPU that it happened to.")
      .def_ro("event_type", &DeviceEvent::type, "What happened.")
      .def_prop_ro("event_data", of_xid<&DeviceEvent::data>, "The Xid of an XID_CRITICAL_ERROR.")
      .def_prop_ro("gpu_instance_id", of_xid<&DeviceEvent::gpu_instance_id>, "The Xid's GPU instance.")
      .def_prop_ro("compute_instance_id", of_xid<&DeviceEvent::compute_instance_id>, "The Xid's compute instance.");
  recorder_class<DeviceEvents>(module, "DeviceEvents", "Records a GPU's events.")
      .def("wait", wait_for_device, "timeout_ms"_a = 0,
           "The oldest event. It raises system.TimeoutError if none comes in time.");
  device.def("get_supported_event_types", &system::Device::supported_event_types, "The events that it can record.")
      .def(
          "register_events",
          [](const system::Device& self, const EventTypes<EventType>& events) { return DeviceEvents(self, events); },
          "events"_a, "Record its events of one EventType, or of several, from now on.");

  part_class<SystemEvent>(module, "SystemEvent", "A GPU left or joined the driver.", "event_type gpu_id")
      .def_ro("event_type", &SystemEvent::type, "Whether the GPU left the driver or joined it.")
      .def_ro("gpu_id", &SystemEvent::gpu_id, "Its PCI domain, bus and device, in 16, 8 and 8 bits.")
      .def_prop_ro("device", &SystemEvent::device, "The GPU, if it is bound now.");
  list_class<SystemEvent>(module, "SystemEvents", "The system events of one wait.");
  recorder_class<SystemEvents>(module, "RegisteredSystemEvents", "Records the system's events.")
      .def("wait", wait_for_system, "timeout_ms"_a = 0, "buffer_size"_a = 1,
           "The oldest events, up to `buffer_size`. It raises system.TimeoutError if none comes in time.");
  module.def(
      "register_events", [](const EventTypes<SystemEventType>& events) { return SystemEvents(events); }, "events"_a,
      "Record the system's events of one SystemEventType, or of several, from now on.");
}

}  // namespace cupola::python
