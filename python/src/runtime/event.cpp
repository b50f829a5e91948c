#include "binding/pin.hpp"
#include "cupola/runtime/event_ipc.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

constinit Lazy event_options_type("cupola.core._runtime", "EventOptions");

}  // namespace

EventOptions event_options(nb::handle options) {
  if (options.is_none()) return {};
  const nb::object given = to_options(options, event_options_type);
  return {.timing_enabled = flag(given, "timing_enabled"),
          .blocking_sync = flag(given, "blocking_sync"),
          .ipc_enabled = flag(given, "ipc_enabled")};
}

void bind_event(nb::class_<Event>& type) {
  forbid_construction(type, "use Stream.record or Device.create_event");
  def_identity(type);
  def_pinned_closing(type);
  type.def("sync", &Event::sync, "Wait for the work recorded.")
      .def_prop_ro("is_done", &Event::is_done, "Whether the work recorded has finished.")
      .def_prop_ro(
          "is_timing_enabled", [](const Event& self) { return self.options().timing_enabled; },
          "Whether it can be subtracted.")
      .def_prop_ro(
          "is_blocking_sync", [](const Event& self) { return self.options().blocking_sync; },
          "Whether sync() sleeps rather than spins.")
      .def_prop_ro(
          "is_ipc_enabled", [](const Event& self) { return self.options().ipc_enabled; },
          "Whether other processes may wait for it.")
      .def_prop_ro(
          "context", [](const Event& self) { return is_imported(self) ? std::nullopt : std::optional(self.context()); },
          "The context that it belongs to; None for another process's event.")
      .def_prop_ro(
          "device",
          [](const Event& self) { return is_imported(self) ? std::nullopt : std::optional(to_python(self.device())); },
          "The GPU that it belongs to; None for another process's event.")
      .def_prop_ro(
          "handle", [](const Event& self) { return driver_handle("CUevent", self.is_closed() ? 0 : self.id()); },
          "The CUevent.")
      .def("__sub__", &Event::milliseconds_since, nb::is_operator())
      .def("__repr__", [](const Event& self) {
        return self.is_closed() ? "<Event closed>" : concat("<Event handle=", hex(self.id()), ">");
      });
}

}  // namespace cupola::python
