// Sharing between processes. The registry of pools and the pickling are in cupola.core._ipc.

#include "cupola/memory/ipc.hpp"

#include <climits>
#include <cstring>

#include "binding/classes.hpp"
#include "cupola/runtime/event_ipc.hpp"
#include "memory/pools.hpp"

namespace cupola::python {
namespace {

constinit Lazy helpers("cupola.core._ipc", "__dict__");

nb::object helper(const char* name) { return helpers.get()[name]; }

/// The Python IPCAllocationHandle. The UUID tells processes that two handles are of one pool.
struct Shareable {
  IPCAllocationHandle handle;
  nb::object uuid;
};

nb::object make_shareable(IPCAllocationHandle handle, nb::handle uuid) {
  // Importing the helpers teaches multiprocessing to send it.
  helpers.get();
  return nb::cast(Shareable{std::move(handle), nb::borrow(uuid)});
}

nb::object& shareable_of(nb::handle self) {
  native<MemoryPool>(self);
  return nb::inst_ptr<Resource>(self)->shareable;
}

nb::object uuid_of(nb::handle self) {
  const nb::object& shareable = shareable_of(self);
  return shareable.is_valid() ? nb::inst_ptr<Shareable>(shareable)->uuid : nb::none();
}

nb::typed<nb::object, Shareable> allocation_handle(nb::handle self) {
  const IPCAllocationHandle& handle = native<MemoryPool>(self).allocation_handle();
  // One caller's close() must not take the handle from the rest.
  nb::object& shareable = shareable_of(self);
  if (!shareable.is_valid() || nb::inst_ptr<Shareable>(shareable)->handle.is_closed())
    shareable = make_shareable(handle, uuid_of(self));
  return shareable;
}

template <class Wrapper, class Make>
nb::typed<nb::object, Wrapper> map_pool(nb::handle cls, nb::handle given, Make make) {
  const Shareable* shareable = instance_of<Shareable>(given);
  const nb::object uuid = shareable ? shareable->uuid : nb::none();
  if (shareable) shareable->handle.share();
  if (nb::object known = helper("find")(nb::type<Wrapper>(), uuid); !known.is_none()) return known;

  const IPCAllocationHandle handle =
      shareable ? shareable->handle
                : IPCAllocationHandle::duplicate(static_cast<int>(to_integer(given, "alloc_handle", INT_MIN, INT_MAX)));
  nb::object self = install(allocate_instance(cls, nb::type<Wrapper>()), make(handle));
  helper("note_class")(cls);
  shareable_of(self) = make_shareable(handle, uuid);
  return uuid.is_none() ? self : helper("register")(self, uuid);
}

template <class Wrapper>
nb::class_<Wrapper> def_sharing() {
  auto type = extend<Wrapper>();
  type.def_prop_ro("allocation_handle", allocation_handle, "What another process needs to map the pool.")
      .def_static(
          "from_registry",
          [](nb::handle uuid) -> nb::typed<nb::object, Wrapper> {
            return helper("look_up")(nb::type<Wrapper>(), uuid);
          },
          "uuid"_a.none(), "The resource that this process has registered under `uuid`.")
      .def(
          "register",
          [](nb::handle self, nb::handle uuid) -> nb::typed<nb::object, Wrapper> {
            nb::object& own = nb::inst_ptr<Shareable>(allocation_handle(self))->uuid;
            nb::object registered = helper("register")(self, uuid);
            if (registered.is(self)) own = nb::borrow(uuid);
            return registered;
          },
          "uuid"_a,
          "Let buffers of the pool with this UUID be unpickled. Returns the resource first registered under it.")
      .def("__reduce__", [](nb::handle self) { return nb::tuple(helper("pickle_resource")(self)); });
  return type;
}

template <std::size_t N>
std::array<std::byte, N> to_reserved(const nb::bytes& bytes) {
  if (bytes.size() != N)
    throw ValueError(concat("an IPC descriptor's reserved field must be ", N, " bytes, not ", bytes.size()));
  std::array<std::byte, N> reserved{};
  std::memcpy(reserved.data(), bytes.data(), N);
  return reserved;
}

/// `fields` gives what `_init` takes after the reserved bytes.
template <class Descriptor, class Fields>
nb::class_<Descriptor> bind_descriptor(nb::module_& module, const char* name, const char* doc, Fields fields) {
  nb::class_<Descriptor> type(module, name, nb::is_weak_referenceable(), doc);
  forbid_construction(type, "get it from `ipc_descriptor`");
  const auto bytes = [](const Descriptor& self) { return nb::bytes(self.reserved.data(), self.reserved.size()); };
  type.def(
          "__eq__",
          [](const Descriptor& self, nb::handle other) {
            return instance_of<Descriptor>(other) && self == *instance_of<Descriptor>(other);
          },
          "other"_a.none())
      .def("__hash__", [=](const Descriptor& self) { return nb::hash(bytes(self)); })
      .def("__reduce__", [=](const Descriptor& self) {
        return nb::make_tuple(helper("rebuild_descriptor"),
                              nb::make_tuple(nb::type<Descriptor>(), bytes(self), fields(self)));
      });
  return type;
}

template <class T>
auto descriptor_of(const T& self) {
  const auto descriptor = ipc_descriptor(self);
  return the_same(descriptor, nb::cast(descriptor));
}

template <class Descriptor>
const Descriptor& to_descriptor(nb::handle object) {
  if (const Descriptor* descriptor = instance_of<Descriptor>(object)) return *descriptor;
  throw TypeError(concat("ipc_descriptor must be an ", nb::str(nb::type<Descriptor>().attr("__name__")).c_str(),
                         ", not ", class_name(object)));
}

void bind_shareable(nb::module_& module) {
  nb::class_<Shareable> type(
      module, "IPCAllocationHandle", nb::is_weak_referenceable(),
      "The file descriptor through which another process maps a pool. multiprocessing can send it.");
  forbid_construction(type, "get it from a memory resource's `allocation_handle`");
  forbid_pickling(type, "it is a file descriptor, which only multiprocessing can send");
  type.def_static(
          "_init",
          [](int descriptor, nb::handle uuid) -> nb::typed<nb::object, Shareable> {
            return make_shareable(IPCAllocationHandle::adopt(descriptor), uuid);
          },
          "handle"_a, "uuid"_a.none())
      .def(
          "close", [](Shareable& self) { self.handle.close(); }, "Let go of the descriptor.")
      .def_prop_ro(
          "is_closed", [](const Shareable& self) { return self.handle.is_closed(); },
          "Whether close() has been called.")
      .def_prop_ro(
          "handle", [](const Shareable& self) { return self.handle.handle(); }, "The descriptor; -1 once closed.")
      .def_prop_ro(
          "uuid", [](const Shareable& self) { return self.uuid; }, "The pool's UUID, if it is known.")
      .def("__int__", [](const Shareable& self) {
        if (self.handle.is_closed()) throw ValueError("this IPCAllocationHandle is closed, so it has no descriptor");
        return self.handle.handle();
      });
}

void bind_shared_buffers(nb::module_& module) {
  bind_descriptor<IPCBufferDescriptor>(
      module, "IPCBufferDescriptor", "Names a buffer to a process that has mapped its pool. It can be pickled.",
      [](const IPCBufferDescriptor& self) { return nb::make_tuple(self.size, self.offset); })
      .def_static(
          "_init",
          [](const nb::bytes& reserved, nb::handle size, nb::handle offset) {
            return IPCBufferDescriptor{to_reserved<64>(reserved), to_size(size), to_size(offset, "offset")};
          },
          "reserved"_a, "size"_a, "offset"_a = 0)
      .def_ro("size", &IPCBufferDescriptor::size, "The buffer's size in bytes.");
  extend<Buffer>()
      .def_prop_ro("ipc_descriptor", descriptor_of<Buffer>,
                   "Names it to another process. It must outlive that process's use.")
      .def_static(
          "from_ipc_descriptor",
          [](nb::handle resource, nb::handle descriptor, nb::handle stream) {
            if (!nb::isinstance(resource, nb::type<Pool>()))
              throw TypeError(concat("mr must be a shared memory pool, not ", class_name(resource)));
            return given_by(resource, native<MemoryPool>(resource).import_buffer(
                                          to_descriptor<IPCBufferDescriptor>(descriptor), to_stream(stream)));
          },
          "mr"_a, "ipc_descriptor"_a, nb::kw_only(), "stream"_a.none(),
          "Map another process's buffer through its pool. It is unmapped on `stream`.")
      .def("__reduce__", [](nb::handle self) { return nb::tuple(helper("pickle_buffer")(self)); });
}

void bind_shared_events(nb::module_& module) {
  bind_descriptor<IPCEventDescriptor>(module, "IPCEventDescriptor",
                                      "Names an event to another process. It can be pickled.",
                                      [](const IPCEventDescriptor& self) { return nb::make_tuple(self.blocking_sync); })
      .def_static(
          "_init",
          [](const nb::bytes& reserved, nb::handle blocking) {
            return IPCEventDescriptor{to_reserved<64>(reserved), static_cast<bool>(nb::bool_(blocking))};
          },
          "reserved"_a, "is_blocking_sync"_a);
  extend<Event>()
      .def_prop_ro("ipc_descriptor", descriptor_of<Event>,
                   "Names it to another process. It must outlive that process's use.")
      .def_static(
          "from_ipc_descriptor",
          [](nb::handle descriptor) {
            return import_event(to_descriptor<IPCEventDescriptor>(descriptor), Device::current().context());
          },
          "ipc_descriptor"_a, "Another process's event, to wait for.")
      .def("__reduce__", [](nb::handle self) { return nb::tuple(helper("pickle_event")(self)); });
}

}  // namespace

void start_sharing(nb::handle self) {
  const MemoryPool& pool = native<MemoryPool>(self);
  if (pool.is_ipc_enabled())
    shareable_of(self) = make_shareable(pool.allocation_handle(), helper("note_original")(self));
}

void bind_ipc(nb::module_& module) {
  bind_shareable(module);
  module.def("_device_with_uuid", [](const std::string& uuid) { return to_python(device_with_uuid(uuid)); }, "uuid"_a);
  extend<Pool>().def_prop_ro("uuid", uuid_of, "What names a shared pool in every process; None for any other.");
  def_class_method(
      def_sharing<DevicePool>(), "from_allocation_handle",
      [](nb::handle cls, nb::handle device, nb::handle given) {
        return map_pool<DevicePool>(cls, given, [&](const auto& handle) {
          return std::make_shared<DeviceMemoryResource>(to_device(device), handle);
        });
      },
      "device_id"_a.none(), "alloc_handle"_a,
      "Map another process's pool. A descriptor given as an int stays yours to close.");
  def_class_method(
      def_sharing<PinnedPool>(), "from_allocation_handle",
      [](nb::handle cls, nb::handle given) {
        return map_pool<PinnedPool>(cls, given,
                                    [](const auto& handle) { return std::make_shared<PinnedMemoryResource>(handle); });
      },
      "alloc_handle"_a, "Map another process's pool. A descriptor given as an int stays yours to close.");
  bind_shared_buffers(module);
  bind_shared_events(module);
}

}  // namespace cupola::python
