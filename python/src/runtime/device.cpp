#include <map>

#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

constinit Lazy compute_capability_type("cupola.core._runtime", "ComputeCapability");
constinit Lazy system_device_type("cupola.core.system", "Device");

/// The objects of which each GPU has one. They are kept until exit.
struct Singletons {
  nb::handle properties;
  nb::handle compute_capability;
  /// For the repr, which a debugger may ask for when the driver is hung or lost.
  std::string name;
  std::map<std::uintptr_t, nb::handle> default_streams;
};

Singletons& singletons(const Device& device) {
  const int count = Device::count();
  static auto& all = *new std::vector<Singletons>(count);
  Singletons& own = all[device.id()];
  if (own.name.empty()) [[unlikely]] {
    own.name = device.name();
  }
  return own;
}

template <class T>
nb::typed<nb::object, T> remembered(nb::handle& slot, T value) {
  if (!slot) slot = instance_in({}, std::move(value)).release();
  return nb::borrow(slot);
}

Device owner_of(nb::handle properties) {
  for (const Device& device : Device::all()) {
    if (singletons(device).properties.is(properties)) return device;
  }
  throw TypeError("these properties did not come from Device.properties");
}

Typed<"typing.Self"> new_device(nb::handle type, const Device& device) {
  return type.is(nb::type<Device>()) ? nb::cast(device) : instance_in(type, device);
}

Typed<"cupola.core._runtime.ComputeCapability"> compute_capability(const Device& self) {
  nb::handle& slot = singletons(self).compute_capability;
  if (!slot) {
    const Version version = self.compute_capability();
    slot = compute_capability_type.get()(version.major, version.minor).release();
  }
  return nb::borrow(slot);
}

nb::typed<nb::object, Context> context_of(const Device& self) {
  const Context context = self.context();
  return the_same(context, context.id(), self.id());
}

nb::typed<nb::object, Stream> default_stream(const Device& self) {
  const Stream stream = self.default_stream();
  // Where there is no other GPU to stay off, it is the stream that follows the context.
  if (Device::count() == 1) return default_stream_object(stream);
  nb::handle& slot = singletons(self).default_streams[stream.id()];
  // One caller's close() must not take the stream from the rest.
  if (slot && nb::inst_ptr<Stream>(slot)->is_closed()) std::exchange(slot, {}).dec_ref();
  return remembered(slot, stream);
}

std::optional<Context> set_current(const Device& self, const std::optional<Typed<"Context">>& context) {
  if (!context) {
    self.set_current();
    return std::nullopt;
  }
  const Context given = expect<Context>(*context, "ctx");
  std::optional<Context> replaced = self.set_current(given);
  first_living(nb::make_tuple(nb::type<Context>(), given.id(), self.id()), *context);
  return replaced;
}

Event create_event(const Device& self, const EventOptions& options) {
  if (options.ipc_enabled)
    throw TypeError("an IPC-enabled event must be bound to work from the start; use Stream.record(options=...)");
  return self.create_event(options);
}

Stream create_stream(const Device& self, const std::optional<Stream>& foreign,
                     const std::optional<StreamOptions>& options) {
  if (!foreign) return self.create_stream(options.value_or(StreamOptions()));
  if (options) throw ValueError("give obj, to wrap a stream, or options, to make one; not both");
  return Stream::borrow(foreign->handle(), self, foreign->share());
}

void bind_properties(nb::module_& module) {
  auto type = bind_class<DeviceProperties>(module, "DeviceProperties", "What a GPU is and can do.",
                                           "get it from Device.properties", nullptr);
  type.def("__repr__", [](nb::handle self) { return concat("<DeviceProperties device=", owner_of(self).id(), ">"); })
      .def("__reduce__", [](nb::handle self) {
        return nb::make_tuple(nb::builtins()["getattr"], nb::make_tuple(owner_of(self), "properties"));
      });
#define CUPOLA_PROPERTY(result, name, attribute, description) \
  type.def_prop_ro(#name, &DeviceProperties::name, description " (CU_DEVICE_ATTRIBUTE_" #attribute ")");
#include "cupola/runtime/device_properties.inc"
#undef CUPOLA_PROPERTY
}

}  // namespace

void bind_device(nb::module_& module, nb::class_<Device>& type) {
  bind_properties(module);
  type.def_static("__new__", new_device, "cls"_a, "device_id"_a = nb::none())
      .def_static(
          "get_all_devices", [] { return to_tuple(Device::all()); }, "Every GPU that the driver sees.")
      .def_prop_ro("device_id", &Device::id, "The GPU's number.")
      .def_prop_ro("name", &Device::name, "The model's name.")
      .def_prop_ro("uuid", &Device::uuid, "The UUID as nvidia-smi prints it, without the 'GPU-'.")
      .def_prop_ro("pci_bus_id", &Device::pci_bus_id, "The PCI address, such as '0000:3B:00.0'.")
      .def_prop_ro("arch", &Device::arch, "'90' for compute capability 9.0.")
      .def_prop_ro("compute_capability", compute_capability, "The named tuple (major, minor).")
      .def_prop_ro(
          "properties", [](const Device& self) { return remembered(singletons(self).properties, self.properties()); },
          "What the GPU is and can do.")
      .def_prop_ro("context", context_of, "The thread's current context if it is on this GPU, else the primary one.")
      .def_prop_ro(
          "default_stream", default_stream,
          "This GPU's legacy default stream; its per-thread one with CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=1.")
      .def_prop_rw(
          "persisting_l2_cache_size", &Device::persisting_l2_cache_size,
          [](const Device& self, Arg<"persisting_l2_cache_size", std::size_t> size) {
            self.set_persisting_l2_cache_size(size);
          },
          "The bytes of the L2 cache that are set aside for an AccessPolicyWindow's persisting accesses.")
      .def("reset_persisting_l2_cache", &Device::reset_persisting_l2_cache, "Make all persisting lines normal again.")
      .def("can_access_peer", &Device::can_access_peer, "peer"_a.none(),
           "Whether this GPU can be given access to the memory of `peer`.")
      .def("set_current", set_current, "ctx"_a = nb::none(),
           "Make the primary context, or `ctx`, current on this thread. Only other libraries need that.\n\n"
           "With `ctx`, returns the context that it replaces.")
      .def("create_stream", create_stream, "obj"_a = nb::none(), "options"_a = nb::none(),
           "Make a stream, or wrap `obj`, which has `__cuda_stream__`.")
      .def("create_event", create_event, "options"_a = nb::none(), "Make an event that is not yet recorded.")
      .def(
          "to_system_device", [](const Device& self)->Typed<"cupola.core.system.Device"> {
            return system_device_type.get()("uuid"_a = self.uuid());
          },
          "The same GPU as NVML sees it.")
      .def("sync", &Device::sync, "Wait for all the work in this GPU's context.")
      .def("__int__", &Device::id)
      .def("__hash__", &Device::id)
      .def("__eq__", equals<Device>, "other"_a.none())
      .def("__reduce__",
           [](const Device& self) {
             return nb::make_tuple(nb::module_::import_("cupola.core._runtime").attr("_device_from_uuid"),
                                   nb::make_tuple(self.uuid()));
           })
      .def("__repr__",
           [](const Device& self) { return concat("<Device ", self.id(), " (", singletons(self).name, ")>"); });

  // __new__ has done it all, but type checkers read the arguments from here.
  type.def("__init__", [](nb::handle, const Typed<"cupola._types.DeviceLike">&) {}, "device_id"_a = nb::none());
}

}  // namespace cupola::python

cupola::Device nanobind::detail::type_caster<cupola::Device>::read(handle source, const char* what) {
  using namespace cupola;
  if (source.is_none()) return Device::current();
  if (const Device* device = python::instance_of<Device>(source)) return *device;
  if (isinstance<str>(source) || std::string_view(Py_TYPE(source.ptr())->tp_name) == "torch.device") {
    return Device::named(python::from_python<std::string>(str(source), what));
  }
  return Device(static_cast<int>(python::to_integer(source, what, 0, std::numeric_limits<int>::max())));
}

nb::object nanobind::detail::type_caster<cupola::Device>::write(const cupola::Device& device) {
  // As in cuda.core, each thread has its own objects. They go with it.
  static const handle key = PyUnicode_InternFromString("cupola.devices");
  const auto of_thread = borrow<dict>(PyThreadState_GetDict());
  PyObject* known = PyDict_GetItem(of_thread.ptr(), key.ptr());
  if (!known) {
    list all;
    for (const cupola::Device& each : cupola::Device::all()) all.append(cupola::python::instance_in({}, each));
    of_thread[key] = all;
    known = all.ptr();
  }
  cupola::python::singletons(device);
  return borrow(PyList_GET_ITEM(known, device.id()));
}
