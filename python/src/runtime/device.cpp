#include <climits>
#include <map>

#include "binding/classes.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

constinit Lazy compute_capability_type("cupola.core._runtime", "ComputeCapability");
constinit Lazy system_device_type("cupola.core.system", "Device");

/// The objects of which each GPU has one. They are kept until exit.
struct Singletons {
  nb::handle device;
  nb::handle properties;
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
  if (!slot) slot = nb::cast(std::move(value)).release();
  return nb::borrow(slot);
}

Device owner_of(nb::handle properties) {
  for (const Device& device : Device::all()) {
    if (singletons(device).properties.is(properties)) return device;
  }
  throw TypeError("these properties did not come from Device.properties");
}

/// Device(...) itself. Programs call it often, and nanobind's route through __new__ and __init__ takes thrice as long.
PyObject* call_device(PyObject* /*type*/, PyObject* const* args, std::size_t flags, PyObject* names) {
  try {
    const Py_ssize_t named = names ? PyTuple_GET_SIZE(names) : 0;
    const Py_ssize_t count = PyVectorcall_NARGS(flags) + named;
    if (count > 1 || (named && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, 0), "device_id") != 0)) {
      throw TypeError("Device() takes one optional argument, device_id");
    }
    return to_python(count ? to_device(args[0]) : Device::current()).release().ptr();
  } catch (...) {
    set_current_error();
    return nullptr;
  }
}

nb::object new_device(nb::handle type, nb::handle id) {
  const Device device = to_device(id);
  if (type.is(nb::type<Device>())) return to_python(device);
  return instance_in(type, device);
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

std::optional<Context> set_current(const Device& self, nb::handle context) {
  if (context.is_none()) {
    self.set_current();
    return std::nullopt;
  }
  if (const Context* given = instance_of<Context>(context)) {
    std::optional<Context> replaced = self.set_current(*given);
    first_living(nb::make_tuple(nb::type<Context>(), given->id(), self.id()), context);
    return replaced;
  }
  throw TypeError(concat("ctx must be a Context, not ", class_name(context)));
}

Event create_event(const Device& self, nb::handle options) {
  const EventOptions chosen = event_options(options);
  if (chosen.ipc_enabled)
    throw TypeError("an IPC-enabled event must be bound to work from the start; use Stream.record(options=...)");
  return self.create_event(chosen);
}

Stream create_stream(const Device& self, nb::handle object, nb::handle options) {
  if (object.is_none()) return self.create_stream(stream_options(options));
  if (!options.is_none()) throw ValueError("give obj, to wrap a stream, or options, to make one; not both");
  const Stream foreign = to_stream(object);
  return Stream::borrow(foreign.handle(), self, foreign.share());
}

}  // namespace

nb::typed<nb::object, Device> to_python(const Device& device) { return remembered(singletons(device).device, device); }

Device to_device(nb::handle object) {
  if (object.is_none()) return Device::current();
  if (const Device* device = PyLong_Check(object.ptr()) ? nullptr : instance_of<Device>(object)) return *device;
  return Device(static_cast<int>(to_integer(object, "device_id", 0, INT_MAX)));
}

void bind_device(nb::class_<Device>& type) {
  type.def_static("__new__", new_device, "cls"_a, "device_id"_a = nb::none(),
                  nb::sig("def __new__(cls, device_id: Device | int | None = None) -> typing.Self"))
      .def_static(
          "get_all_devices",
          [] {
            nb::list devices;
            for (const Device& device : Device::all()) devices.append(to_python(device));
            return nb::tuple(devices);
          },
          nb::sig("def get_all_devices() -> tuple[Device, ...]"), "Every GPU that the driver sees.")
      .def_prop_ro("device_id", &Device::id, "The GPU's number.")
      .def_prop_ro("name", &Device::name, "The model's name.")
      .def_prop_ro("uuid", &Device::uuid, "The UUID as nvidia-smi prints it, without the 'GPU-'.")
      .def_prop_ro("pci_bus_id", &Device::pci_bus_id, "The PCI address, such as '0000:3B:00.0'.")
      .def_prop_ro("arch", &Device::arch, "'90' for compute capability 9.0.")
      .def_prop_ro(
          "compute_capability",
          [](const Device& self) {
            const Version capability = self.compute_capability();
            return compute_capability_type.get()(capability.major, capability.minor);
          },
          nb::sig("def compute_capability(self) -> cupola.core._runtime.ComputeCapability"),
          "The named tuple (major, minor).")
      .def_prop_ro(
          "properties", [](const Device& self) { return remembered(singletons(self).properties, self.properties()); },
          "What the GPU is and can do.")
      .def_prop_ro("context", context_of, "The thread's current context if it is on this GPU, else the primary one.")
      .def_prop_ro(
          "default_stream", default_stream,
          "This GPU's legacy default stream; its per-thread one with CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM=1.")
      .def(
          "can_access_peer", [](const Device& self, nb::handle peer) { return self.can_access_peer(to_device(peer)); },
          "peer"_a.none(), "Whether this GPU can be given access to the memory of `peer`.")
      .def("set_current", set_current, "ctx"_a = nb::none(),
           "Make the primary context, or `ctx`, current on this thread. Only other libraries need that.\n\n"
           "With `ctx`, returns the context that it replaces.")
      .def("create_stream", create_stream, "obj"_a = nb::none(), "options"_a = nb::none(),
           "Make a stream, or wrap `obj`, which has `__cuda_stream__`.")
      .def("create_event", create_event, "options"_a = nb::none(), "Make an event that is not yet recorded.")
      .def(
          "to_system_device", [](const Device& self) { return system_device_type.get()("uuid"_a = self.uuid()); },
          nb::sig("def to_system_device(self) -> cupola.core.system.Device"), "The same GPU as NVML sees it.")
      .def("sync", &Device::sync, "Wait for all the work in this GPU's context.")
      .def("__int__", &Device::id)
      .def("__hash__", &Device::id)
      .def("__eq__", equals<Device>, "other"_a.none())
      .def("__reduce__",
           [](const Device& self) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(self.id())); })
      .def("__repr__",
           [](const Device& self) { return concat("<Device ", self.id(), " (", singletons(self).name, ")>"); });

  // __new__ has done it all, but type checkers read the arguments from here.
  type.def(
      "__init__", [](nb::handle, nb::handle) {}, "device_id"_a = nb::none(),
      nb::sig("def __init__(self, device_id: Device | int | None = None) -> None"));
  reinterpret_cast<PyTypeObject*>(type.ptr())->tp_vectorcall = call_device;
}

void bind_device_properties(nb::module_& module) {
  nb::class_<DeviceProperties> type(module, "DeviceProperties", nb::is_weak_referenceable(),
                                    "What a GPU is and can do.");
  forbid_construction(type, "get it from Device.properties");
  type.def("__repr__", [](nb::handle self) { return concat("<DeviceProperties device=", owner_of(self).id(), ">"); })
      .def("__reduce__", [](nb::handle self) {
        return nb::make_tuple(nb::builtins()["getattr"], nb::make_tuple(to_python(owner_of(self)), "properties"));
      });
#define CUPOLA_PROPERTY(result, name, attribute, description) \
  type.def_prop_ro(#name, &DeviceProperties::name, description " (CU_DEVICE_ATTRIBUTE_" #attribute ")");
#include "cupola/runtime/device_properties.inc"
#undef CUPOLA_PROPERTY
}

}  // namespace cupola::python
