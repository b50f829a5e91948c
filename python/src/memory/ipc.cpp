// Sharing between processes. The functions that pickles name are in cupola.core._ipc.

#include "cupola/memory/ipc.hpp"

#include <cstring>

#include "cupola/runtime/event_ipc.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

constinit Lazy uuid_type("uuid", "UUID");
constinit Lazy helpers("cupola.core._ipc", "__dict__");

nb::object helper(const char* name) { return helpers.get()[name]; }

using Uuid = Typed<"uuid.UUID">;
using Handle = IPCAllocationHandle;

std::string to_text(const Uuid& uuid) {
  if (!uuid.is_none() && !nb::isinstance(uuid, uuid_type.get())) refuse_type(uuid, "uuid", "a UUID");
  return uuid.is_none() ? "" : str_of(uuid);
}

template <class T>
Typed<"uuid.UUID | None"> uuid_of(const T& self) {
  return self.uuid().empty() ? nb::none() : uuid_type.get()(self.uuid());
}

Handle to_handle(nb::handle given) {
  const Handle* handle = instance_of<Handle>(given);
  return handle ? *handle : Handle::duplicate(from_python<int>(given, "alloc_handle"));
}

template <class Pool, class... Where>
nb::typed<nb::object, Pool> map_pool(nb::handle cls, const std::type_identity_t<Where>&... where,
                                     const Typed<"IPCAllocationHandle | int">& handle) {
  return shared_pool_object(construct_in<Pool>(cls, where..., to_handle(handle)));
}

template <class Pool>
nb::typed<nb::object, Pool> from_registry(const Uuid& uuid) {
  nb::object pool = CasterOf<std::shared_ptr<MemoryResource>>::write(registered_pool(str_of(uuid)));
  expect<Pool>(pool, "the pool that the registry contains");
  return pool;
}

template <class Pool>
nb::class_<Pool> def_sharing() {
  const auto allocation_handle = [](const Pool& self) {
    const auto pool = reinterpret_cast<std::uintptr_t>(self.share().get());
    return the_same(self.allocation_handle(), self.allocation_handle().id(), pool, self.uuid());
  };
  const auto enter = [](const Pool& self, const Uuid& uuid) -> nb::typed<nb::object, Pool> {
    return CasterOf<std::shared_ptr<MemoryResource>>::write(register_pool(self, to_text(uuid)));
  };
  return extend<Pool>()
      .def_prop_ro("allocation_handle", allocation_handle, "What another process needs to map the pool.")
      .def_static("from_registry", from_registry<Pool>, "uuid"_a.none(),
                  "The resource that this process has registered under `uuid`.")
      .def("register", enter, "uuid"_a,
           "Let buffers of the pool with this UUID be unpickled. Returns the resource first registered under it.")
      .def("__reduce__", [](const Pool& self) {
        if (self.allocation_handle().uuid().empty()) {
          throw StateError("this pool was mapped from a bare descriptor, so it has no UUID; register() it first");
        }
        return nb::make_tuple(helper("look_up"), nb::make_tuple(nb::type<Pool>(), uuid_of(self)));
      });
}

void bind_shared_pools(nb::module_& module) {
  bind_class<Handle>(module, "IPCAllocationHandle",
                     "The file descriptor through which another process maps a pool. multiprocessing can send it.",
                     "get it from a memory resource's `allocation_handle`",
                     "it is a file descriptor, which only multiprocessing can send")
      .def_static(
          "_init", [](int handle, const Uuid& uuid) { return Handle::adopt(handle, to_text(uuid)); }, "handle"_a,
          "uuid"_a.none())
      .def("close", &Handle::close, "Let go of the descriptor.")
      .def_prop_ro("is_closed", &Handle::is_closed, "Whether close() has been called.")
      .def_prop_ro("handle", &Handle::handle, "The descriptor; -1 once closed.")
      .def_prop_ro("uuid", uuid_of<Handle>, "The pool's UUID, if it is known.")
      .def("__int__", [](const Handle& self) {
        if (self.is_closed()) throw ValueError("this IPCAllocationHandle is closed, so it has no descriptor");
        return self.handle();
      });
  module.def("_open_pool", [](const std::string& gpu, const Handle& handle) -> std::shared_ptr<MemoryResource> {
    return open_pool(gpu, handle);
  });
  extend<MemoryPool>().def_prop_ro("uuid", uuid_of<MemoryPool>,
                                   "What names a shared pool in every process; None for any other.");
  const char* doc = "Map another process's pool. A descriptor given as an int stays yours to close.";
  def_class_method(def_sharing<DeviceMemoryResource>(), "from_allocation_handle",
                   &map_pool<DeviceMemoryResource, Device>, "device_id"_a.none(), "alloc_handle"_a, doc);
  def_class_method(def_sharing<PinnedMemoryResource>(), "from_allocation_handle", &map_pool<PinnedMemoryResource>,
                   "alloc_handle"_a, doc);
}

std::array<std::byte, 64> to_reserved(const nb::bytes& bytes) {
  std::array<std::byte, 64> reserved{};
  if (bytes.size() != reserved.size())
    throw ValueError(concat("an IPC descriptor's reserved field must be 64 bytes, not ", bytes.size()));
  std::memcpy(reserved.data(), bytes.data(), reserved.size());
  return reserved;
}

/// Binds the descriptor of a T. `fields` are what its `_init` takes after the reserved bytes.
template <class T, class Descriptor, class... Field>
nb::class_<Descriptor> bind_descriptor(nb::module_& module, const char* name, const char* doc,
                                       Field Descriptor::*... fields) {
  const auto bytes = [](const Descriptor& self) { return nb::bytes(self.reserved.data(), self.reserved.size()); };
  auto type = bind_class<Descriptor>(module, name, doc, "get it from `ipc_descriptor`", nullptr);
  type.def("__eq__", equals<Descriptor>, "other"_a.none())
      .def("__hash__", [=](const Descriptor& self) { return nb::hash(bytes(self)); })
      .def("__reduce__", [=](const Descriptor& self) {
        return nb::make_tuple(helper("rebuild_descriptor"),
                              nb::make_tuple(nb::type<Descriptor>(), bytes(self), nb::make_tuple(self.*fields...)));
      });
  const auto describe = [](const T& self) {
    const Descriptor descriptor = ipc_descriptor(self);
    return the_same(descriptor, nb::cast(descriptor));
  };
  extend<T>().def_prop_ro("ipc_descriptor", describe,
                          "Names it to another process. It must outlive that process's use.");
  return type;
}

Buffer import_buffer(const Typed<"_MemPool | VirtualMemoryResource">& pool, const Typed<"IPCBufferDescriptor">& given,
                     const Stream& stream) {
  if (std::optional<Buffer> buffer = import_if_virtual(pool, given, stream)) return std::move(*buffer);
  const auto descriptor = from_python<IPCBufferDescriptor>(given, "ipc_descriptor");
  if (!instance_of<MemoryPool>(pool)) refuse_type(pool, "mr", "a shared memory pool");
  return static_cast<MemoryPool&>(*shared_resource(pool)).import_buffer(descriptor, stream);
}

void bind_shared_buffers(nb::module_& module) {
  const auto init = [](const nb::bytes& reserved, Size size, Arg<"offset", std::size_t> offset) {
    return IPCBufferDescriptor{to_reserved(reserved), size, offset};
  };
  bind_descriptor<Buffer>(module, "IPCBufferDescriptor",
                          "Names a buffer to a process that has mapped its pool. It can be pickled.",
                          &IPCBufferDescriptor::size, &IPCBufferDescriptor::offset)
      .def_static("_init", init, "reserved"_a, "size"_a, "offset"_a = 0)
      .def_ro("size", &IPCBufferDescriptor::size, "The buffer's size in bytes.");
  extend<Buffer>()
      .def_static("from_ipc_descriptor", import_buffer, "mr"_a, "ipc_descriptor"_a, nb::kw_only(), "stream"_a,
                  "Map another process's buffer through its pool. It is unmapped on `stream`.")
      .def("__reduce__", [](const Buffer& self) {
        return nb::make_tuple(helper("rebuild_buffer"), nb::make_tuple(ipc_descriptor(self), self.memory_resource()));
      });
}

void bind_shared_events(nb::module_& module) {
  const auto init = [](const nb::bytes& reserved, Truth blocking) {
    return IPCEventDescriptor{to_reserved(reserved), blocking};
  };
  const auto open = [](Arg<"ipc_descriptor", IPCEventDescriptor> descriptor) {
    try {
      return import_event(descriptor, Device::current().context());
    } catch (const CudaError& error) {
      // cuda.core raises a RuntimeError.
      std::throw_with_nested(StateError(error.what()));
    }
  };
  bind_descriptor<Event>(module, "IPCEventDescriptor", "Names an event to another process. It can be pickled.",
                         &IPCEventDescriptor::blocking_sync)
      .def_static("_init", init, "reserved"_a, "is_blocking_sync"_a);
  extend<Event>()
      .def_static("from_ipc_descriptor", open, "ipc_descriptor"_a, "Another process's event, to wait for.")
      .def("__reduce__", [](nb::handle self) { return nb::tuple(helper("pickle_event")(self)); });
}

}  // namespace

nb::object shared_pool_object(nb::handle object) {
  helper("register_reducer")(object.type());
  const auto pool = reinterpret_cast<std::uintptr_t>(expect<MemoryPool>(object, "self").share().get());
  return first_living(nb::make_tuple(nb::type<MemoryPool>(), pool), object);
}

void bind_ipc(nb::module_& module) {
  bind_shared_pools(module);
  bind_shared_buffers(module);
  bind_shared_events(module);
}

}  // namespace cupola::python
