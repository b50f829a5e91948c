// Contexts and events.

#include "runtime/runtime.hpp"

#include "cupola/runtime/event_ipc.hpp"
#include "cupola/support/process.hpp"

namespace cupola::python {
namespace {

void close_context(Context& self) {
  if (self.is_green() && process::may_release() && Context::current() == self) {
    throw StateError("cannot close a green context while it is current; first make another current with set_current");
  }
  self.close();
}

void bind_context(nb::class_<Context>& type) {
  def_identity(type);
  def_closing(type, close_context);
  const auto handle = [](const Context& self) {
    return self.is_closed() ? std::nullopt : std::optional(driver_handle<"CUcontext">(self.id()));
  };
  type.def_prop_ro("handle", handle, "The CUcontext, or None once closed.")
      .def_prop_ro("_handle", handle)
      .def_prop_ro("device", &Context::device, "The GPU that it is on.")
      .def("__repr__", [](const Context& self) {
        if (self.is_closed()) return std::string("<Context closed>");
        return concat("<Context handle=", hex(self.id()), " device=", self.device().id(), ">");
      });
}

void bind_event(nb::class_<Event>& type) {
  const auto option = [](bool EventOptions::* field) {
    return [=](const Event& self) { return self.options().*field; };
  };
  const auto if_local = [](auto method) {
    return [=](const Event& self) { return is_imported(self) ? std::nullopt : std::optional((self.*method)()); };
  };
  def_identity(type);
  def_closing(type);
  type.def("sync", &Event::sync, "Wait for the work recorded.")
      .def_prop_ro("is_done", &Event::is_done, "Whether the work recorded has finished.")
      .def_prop_ro("is_timing_enabled", option(&EventOptions::timing_enabled), "Whether it can be subtracted.")
      .def_prop_ro("is_blocking_sync", option(&EventOptions::blocking_sync), "Whether sync() sleeps rather than spins.")
      .def_prop_ro("is_ipc_enabled", option(&EventOptions::ipc_enabled), "Whether other processes may wait for it.")
      .def_prop_ro("context", if_local(&Event::context), "Its context; None for another process's event.")
      .def_prop_ro("device", if_local(&Event::device), "Its GPU; None for another process's event.")
      .def_prop_ro("handle", handle_of<"CUevent", Event>, "The CUevent.")
      .def(
          "__sub__", [](const Event& self, const Typed<"Event">& start)->Typed<"float"> {
            const Event* other = instance_of<Event>(start);
            return other ? nb::cast(self.milliseconds_since(Event(*other))) : nb::not_implemented();
          })
      .def("__repr__", [](const Event& self) {
        return self.is_closed() ? "<Event closed>" : concat("<Event handle=", hex(self.id()), ">");
      });
}

}  // namespace

void bind_runtime(nb::module_& module) {
  // Declared together, since their methods name one another.
  nb::class_<Device> device(
      module, "Device", nb::is_weak_referenceable(),
      "One GPU. Device(n) is always the same object; Device() is the thread's current GPU, or GPU 0.");
  auto context = bind_class<Context>(module, "Context", "A GPU's address space, in which streams and events live.",
                                     "use Device.context or Device.create_context");
  auto stream = bind_class<Stream>(module, "Stream", "A queue of GPU work, run in order.",
                                   "use Device.create_stream or Stream.from_handle");
  auto event = bind_class<Event>(
      module, "Event", "A point in a stream's work, to wait for or to time. `end - start` gives milliseconds.",
      "use Stream.record or Device.create_event", nullptr);

  bind_device(module, device);
  bind_context(context);
  bind_stream(module, stream);
  bind_event(event);
  bind_green_contexts(module);
}

}  // namespace cupola::python
