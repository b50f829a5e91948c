#include "nvml/binding.hpp"

namespace cupola::python {
namespace {

using namespace system;
using std::chrono::milliseconds;

template <class Type>
std::vector<Type> to_types(nb::handle events) {
  if (nb::isinstance<nb::str>(events)) return {to_enum<Type>(events, "an event type")};
  if (!nb::isinstance<nb::iterable>(events)) {
    throw TypeError(concat("events must be an event type, its string, or a list of them; not ", class_name(events)));
  }
  std::vector<Type> types;
  for (const nb::handle event : events) types.push_back(to_enum<Type>(event, "an event type"));
  return types;
}

template <auto Member>
auto of_xid(const DeviceEvent& self) {
  if (self.type != EventType::xid_critical_error) throw ValueError("only an XID_CRITICAL_ERROR event has this value");
  return self.*Member;
}

template <class T>
nb::class_<T> recorder_class(nb::module_& module, const char* name, const char* doc) {
  nb::class_<T> type = part_class<T>(module, name, doc);
  def_identity(type);
  def_closing(type);
  def_repr(type, "is_closed");
  return type;
}

DeviceEvent wait_for_device(const DeviceEvents& self, nb::handle timeout) {
  const unsigned time = to_unsigned(timeout, "timeout_ms");
  const std::optional<DeviceEvent> event = self.wait(milliseconds(time));
  if (!event) throw_timeout(time);
  return *event;
}

Items<SystemEvent> wait_for_system(const SystemEvents& self, nb::handle timeout, nb::handle size) {
  const unsigned time = to_unsigned(timeout, "timeout_ms");
  Items<SystemEvent> events{self.wait(milliseconds(time), to_unsigned(size, "buffer_size"))};
  if (events.items.empty()) throw_timeout(time);
  return events;
}

}  // namespace

void bind_events(nb::module_& module, nb::class_<system::Device>& device) {
  def_repr(
      part_class<DeviceEvent>(module, "EventData", "Something that happened to a GPU.")
          .def_ro("device", &DeviceEvent::device, nb::rv_policy::copy, "The GPU that it happened to.")
          .def_ro("event_type", &DeviceEvent::type, "What happened.")
          .def_prop_ro("event_data", of_xid<&DeviceEvent::data>, "The Xid of an XID_CRITICAL_ERROR.")
          .def_prop_ro("gpu_instance_id", of_xid<&DeviceEvent::gpu_instance_id>, "The Xid's GPU instance.")
          .def_prop_ro("compute_instance_id", of_xid<&DeviceEvent::compute_instance_id>, "The Xid's compute instance."),
      "event_type");
  recorder_class<DeviceEvents>(module, "DeviceEvents", "Records a GPU's events.")
      .def("wait", wait_for_device, "timeout_ms"_a = 0,
           "The oldest event. It raises system.TimeoutError if none comes in time.");
  device.def("get_supported_event_types", &system::Device::supported_event_types, "The events that it can record.")
      .def(
          "register_events",
          [](const system::Device& self, nb::handle events) { return DeviceEvents(self, to_types<EventType>(events)); },
          "events"_a, "Record its events of one EventType, or of several, from now on.");

  def_repr(part_class<SystemEvent>(module, "SystemEvent", "A GPU left or joined the driver.")
               .def_ro("event_type", &SystemEvent::type, "Whether the GPU left the driver or joined it.")
               .def_ro("gpu_id", &SystemEvent::gpu_id, "Its PCI domain, bus and device, in 16, 8 and 8 bits.")
               .def_prop_ro("device", &SystemEvent::device, "The GPU, if it is bound now."),
           "event_type gpu_id");
  list_class<SystemEvent>(module, "SystemEvents", "The system events of one wait.");
  recorder_class<SystemEvents>(module, "RegisteredSystemEvents", "Records the system's events.")
      .def("wait", wait_for_system, "timeout_ms"_a = 0, "buffer_size"_a = 1,
           "The oldest events, up to `buffer_size`. It raises system.TimeoutError if none comes in time.");
  module.def(
      "register_events", [](nb::handle events) { return SystemEvents(to_types<SystemEventType>(events)); }, "events"_a,
      "Record the system's events of one SystemEventType, or of several, from now on.");
}

}  // namespace cupola::python
