#include "runtime/runtime.hpp"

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
  forbid_construction(type, "use Device.context or Device.create_context");
  forbid_pickling(type, "it belongs to this process");
  def_identity(type);
  def_closing(type);
  // Unlike the other classes, it can refuse.
  nb::delattr(type, "close");
  type.def("close", close_context, "Let go of it. It is destroyed once nothing else depends on it.");
  const auto handle = [](const Context& self) {
    return self.is_closed() ? nb::none() : driver_handle("CUcontext", self.id());
  };
  type.def_prop_ro("handle", handle, "The CUcontext, or None once closed.")
      .def_prop_ro("_handle", handle)
      .def_prop_ro(
          "device", [](const Context& self) { return to_python(self.device()); }, "The GPU that it is on.")
      .def("__repr__", [](const Context& self) {
        if (self.is_closed()) return std::string("<Context closed>");
        return concat("<Context handle=", hex(self.id()), " device=", self.device().id(), ">");
      });
}

}  // namespace

void bind_runtime(nb::module_& module) {
  // Declared together, since their methods name one another.
  nb::class_<Device> device(
      module, "Device", nb::is_weak_referenceable(),
      "One GPU. Device(n) is always the same object; Device() is the thread's current GPU, or GPU 0.");
  nb::class_<Context> context(module, "Context", nb::is_weak_referenceable(),
                              "A GPU's address space and resources, in which streams and events live.");
  nb::class_<Stream> stream(module, "Stream", nb::is_weak_referenceable(), "A queue of GPU work, run in order.");
  nb::class_<Event> event(module, "Event", nb::is_weak_referenceable(), nb::pooled(),
                          "A point in a stream's work, to wait for or to time. `end - start` gives milliseconds.");
  bind_device_properties(module);
  bind_device(device);
  bind_context(context);
  bind_stream(module, stream);
  bind_event(event);
  bind_green_contexts(module);
}

}  // namespace cupola::python
