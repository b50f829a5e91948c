// Virtual memory, its sharing, and multicast.

#include "cupola/memory/virtual_resource.hpp"

#include <cstring>

#include "binding/enums.hpp"
#include "cupola/memory/multicast.hpp"
#include "memory/memory.hpp"

CUPOLA_STR_ENUM("cupola.core.typing", "VirtualMemoryAllocationType", cupola::VirtualMemoryAllocationType, pinned,
                managed);
CUPOLA_STR_ENUM("cupola.core.typing", "VirtualMemoryLocationType", cupola::Location::Type, device, host, host_numa,
                host_numa_current);
CUPOLA_STR_ENUM("cupola.core.typing", "VirtualMemoryHandleType", cupola::VirtualMemoryHandleType, posix_fd, win32_kmt,
                fabric);
CUPOLA_STR_ENUM("cupola.core.typing", "VirtualMemoryGranularityType", cupola::VirtualMemoryGranularityType, minimum,
                recommended);
CUPOLA_STR_ENUM("cupola.core.typing", "VirtualMemoryAccessType", cupola::VirtualMemoryAccessType, read_write, read);

namespace cupola::python {
namespace {

/// Importing it teaches multiprocessing to send handles, which must be done before a pickler is made.
constinit Lazy ipc_helpers("cupola.core._ipc", "__dict__");
constinit Lazy virtual_options_type("cupola.core._memory", "VirtualMemoryResourceOptions");

/// The dataclass itself becomes the resource's `config`.
using Config = Typed<"cupola.core._memory.VirtualMemoryResourceOptions | dict[str, typing.Any]">;

VirtualMemoryResourceOptions virtual_options(nb::handle given) {
  if (nb::object(given.attr("handle_type")).equal(nb::str("win32"))) {
    PyErr_SetString(PyExc_NotImplementedError, "the handle_type 'win32' is not supported: Cupola runs on Linux");
    throw nb::python_error();
  }
  // An iterator would be empty the next time.
  if (const nb::object peers = given.attr("peers"); PyIter_Check(peers.ptr())) given.attr("peers") = nb::tuple(peers);
  VirtualMemoryResourceOptions options;
  read_fields(given, "allocation_type, location_type, granularity, gpu_direct_rdma, peers, numa_id",
              options.allocation_type, options.location_type, options.granularity, options.gpu_direct_rdma,
              options.peers, options.numa_id);
  // In the other fields None stands for 0, which is also each enum's `none`.
  const auto read = [&]<class T>(const char* name, T zero) {
    return from_python<std::optional<T>>(given.attr(name), name).value_or(zero);
  };
  options.handle_type = read("handle_type", VirtualMemoryHandleType::none);
  options.addr_hint = read("addr_hint", Address{0}).value;
  options.addr_align = read("addr_align", std::size_t{0});
  options.self_access = read("self_access", VirtualMemoryAccessType::none);
  options.peer_access = read("peer_access", VirtualMemoryAccessType::none);
  return options;
}

/// Programs change `config`, and its fields, between calls.
VirtualMemoryResource& configured(nb::handle self) {
  auto& resource = expect<VirtualMemoryResource>(self, "self");
  resource.set_options(virtual_options(self.attr("config")));
  return resource;
}

void init_virtual(nb::pointer_and_handle<VirtualMemoryResource> self, const Device& device, const Config& config) {
  const nb::object given = config.is_none() ? virtual_options_type.get()() : to_options(config, virtual_options_type);
  self.h.attr("_config") = given;
  ipc_helpers.get();
  new (self.p) VirtualMemoryResource(device, virtual_options(given));
}

Buffer allocate_virtual(nb::handle self, std::size_t size, const Stream& stream) {
  configured(self);
  return shared_resource(self)->allocate(size, stream);
}

Buffer modify(nb::handle self, const Typed<"Buffer">& object, Arg<"new_size", std::size_t> size, const Config& config) {
  const Buffer buffer(expect<Buffer>(object, "buf"));
  if (config.is_none()) return configured(self).modify_allocation(buffer, size);
  return configured(self).modify_allocation(buffer, size, virtual_options(to_options(config, virtual_options_type)));
}

std::optional<Device> own_device(const VirtualMemoryResource& self) {
  return self.options().location_type == Location::device ? std::optional(self.device()) : std::nullopt;
}

/// cuda.core derives these from the pools' descriptor.
struct VirtualDescriptor : IPCBufferDescriptor {
  VirtualMemoryDescriptor value;

  friend bool operator==(const VirtualDescriptor&, const VirtualDescriptor&) = default;
};
/// Its file descriptors are in Python's objects and not in `value`, so that closing one of those closes it.
struct FdDescriptor : VirtualDescriptor {
  FdDescriptor(VirtualDescriptor descriptor, nb::tuple handles)
      : VirtualDescriptor(std::move(descriptor)), handles(std::move(handles)) {
    value.fds.clear();
  }

  VirtualMemoryDescriptor whole() const {
    VirtualMemoryDescriptor result = value;
    for (const nb::handle each : handles) {
      if (result.fds.emplace_back(*instance_of<IPCAllocationHandle>(each)).is_closed())
        throw ValueError("one of this descriptor's handles is closed");
    }
    return result;
  }

  nb::tuple handles;
};
struct FabricDescriptor : VirtualDescriptor {};

VirtualDescriptor with_sizes(VirtualMemoryDescriptor value, const nb::iterable& sizes,
                             const Typed<"int | None">& size) {
  for (const nb::handle each : sizes) {
    if (!PyIndex_Check(each.ptr()))
      throw ValueError(concat("each of the sizes must be a positive int, not ", repr_of(each)));
    value.sizes.push_back(from_python<std::size_t>(each, "each of the sizes"));
  }
  value.size = size.is_none() ? value.checked_total() : from_python<std::size_t>(size, "size");
  value.checked_total();
  ipc_helpers.get();
  return {{.size = value.size}, std::move(value)};
}

FdDescriptor from_fds(nb::handle /*cls*/, const nb::iterable& fds, const nb::iterable& sizes,
                      const Typed<"int | None">& size) {
  VirtualMemoryDescriptor value;
  nb::list handles;
  for (const nb::handle each : fds) {
    const auto* handle = instance_of<IPCAllocationHandle>(each);
    value.fds.push_back(handle ? *handle : IPCAllocationHandle::duplicate(from_python<int>(each, "each of the fds")));
    value.fds.back().share();
    handles.append(handle ? nb::borrow(each) : nb::cast(value.fds.back()));
  }
  return {with_sizes(std::move(value), sizes, size), nb::tuple(handles)};
}

FabricDescriptor from_handles(nb::handle /*cls*/, const nb::iterable& handles, const nb::iterable& sizes,
                              const Typed<"int | None">& size, const std::optional<std::string>& owner_uuid) {
  VirtualMemoryDescriptor value{.handle_type = VirtualMemoryHandleType::fabric, .owner_uuid = owner_uuid.value_or("")};
  for (const nb::handle each : handles) {
    const auto bytes = PyObject_CheckBuffer(each.ptr()) ? nb::bytes(each) : nb::bytes("");
    if (bytes.size() != sizeof(FabricHandle)) throw ValueError("each fabric handle must be 64 bytes");
    std::memcpy(value.fabric_handles.emplace_back().data(), bytes.data(), bytes.size());
  }
  return {with_sizes(std::move(value), sizes, size)};
}

Typed<"tuple[bytes, ...]"> fabric_handles(const FabricDescriptor& self) {
  nb::list all;
  for (const FabricHandle& each : self.value.fabric_handles) all.append(nb::bytes(each.data(), each.size()));
  return nb::object(nb::tuple(all));
}

void bind_descriptors(nb::module_& module) {
  bind_class<VirtualDescriptor, IPCBufferDescriptor>(module, "_VirtualMemoryDescriptor",
                                                     "Names virtual memory to another process.",
                                                     "get it from `ipc_descriptor`", nullptr)
      .def(
          "__eq__",
          [](nb::handle self, nb::handle other) -> nb::object {
            if (!instance_of<VirtualDescriptor>(other)) return nb::borrow(Py_NotImplemented);
            return nb::bool_(*instance_of<VirtualDescriptor>(self) == *instance_of<VirtualDescriptor>(other) &&
                             nb::getattr(self, "handles").equal(nb::getattr(other, "handles")));
          },
          "other"_a.none())
      .def("__hash__", [](const VirtualDescriptor& self) { return nb::hash(to_tuple(self.value.sizes)); })
      .def("__reduce__",
           [](nb::handle self) { return nb::tuple(ipc_helpers.get()["pickle_virtual_descriptor"](self)); })
      .def_prop_ro(
          "handle_type", [](const VirtualDescriptor& self) { return self.value.handle_type; },
          "'posix_fd' or 'fabric'.")
      .def_prop_ro(
          "sizes", [](const VirtualDescriptor& self) { return to_tuple(self.value.sizes); },
          "The bytes of each part, in the order of their addresses.");

  auto fd = bind_class<FdDescriptor, VirtualDescriptor>(
      module, "VirtualMemoryFdBufferDescriptor",
      "A file descriptor for each part of a buffer. They keep the memory alive, and multiprocessing can send them.",
      "get it from `ipc_descriptor` or `from_fds`", nullptr);
  def_class_method(
      fd, "from_fds", from_fds, "fds"_a, "sizes"_a, nb::kw_only(), "size"_a = nb::none(),
      "From what the exporter has sent in a way of your own. A descriptor given as an int stays yours to close.");
  fd.def_prop_ro(
        "handles",
        [](const FdDescriptor& self)->Typed<"tuple[IPCAllocationHandle, ...]"> { return nb::object(self.handles); },
        "Its IPCAllocationHandles.")
      .def_prop_ro(
          "fds",
          [](const FdDescriptor& self) {
            std::vector<int> numbers;
            const VirtualMemoryDescriptor whole = self.whole();
            numbers.reserve(whole.fds.size());
            for (const IPCAllocationHandle& each : whole.fds) numbers.push_back(each.handle());
            return to_tuple(numbers);
          },
          "Their numbers, which are open only while this object lives.");

  auto fabric = bind_class<FabricDescriptor, VirtualDescriptor>(
      module, "VirtualMemoryFabricBufferDescriptor",
      "A fabric handle for each part of a buffer. It can be pickled. The buffer must live until it is imported.",
      "get it from `ipc_descriptor` or `from_handles`", nullptr);
  def_class_method(fabric, "from_handles", from_handles, "handles"_a, "sizes"_a, nb::kw_only(), "size"_a = nb::none(),
                   "owner_uuid"_a = nb::none(), "From what the exporter has sent in a way of your own.");
  fabric.def_prop_ro("handles", fabric_handles, "The 64 bytes of each.")
      .def_prop_ro(
          "owner_uuid",
          [](const FabricDescriptor& self) {
            return self.value.owner_uuid.empty() ? std::nullopt : std::optional(self.value.owner_uuid);
          },
          "The UUID of the memory's GPU, if it is known.");
}

Typed<"VirtualMemoryFdBufferDescriptor | VirtualMemoryFabricBufferDescriptor"> describe(
    const VirtualMemoryBuffer& self) {
  const VirtualMemoryResource& resource = configured(nb::cast(self.memory_resource()));
  const VirtualDescriptor descriptor{{.size = self.size()}, resource.export_buffer(self)};
  return descriptor.value.handle_type == VirtualMemoryHandleType::fabric
             ? nb::cast(FabricDescriptor{descriptor})
             : nb::cast(FdDescriptor(descriptor, nb::tuple(to_tuple(descriptor.value.fds))));
}

void bind_multicast(nb::module_& module) {
  nb::class_<MulticastObject> type(
      module, "MulticastObject", nb::is_weak_referenceable(),
      "Memory of which several GPUs on an NVSwitch each have a copy, and can write or reduce all copies at once.\n\n"
      "Add every GPU, in this process or in those that multiprocessing sends it to, and then bind each.");
  def_identity(type);
  def_with(type);
  type.def(
          "__init__",
          [](MulticastObject* self, Size size, Arg<"device_count", int> count) {
            ipc_helpers.get();
            new (self) MulticastObject(size, count);
          },
          "size"_a, "device_count"_a)
      .def_static(
          "from_allocation_handle",
          [](const Typed<"IPCAllocationHandle | int">& handle, Size size, Arg<"device_count", int> count) {
            ipc_helpers.get();
            const auto* given = instance_of<IPCAllocationHandle>(handle);
            return MulticastObject(
                given ? *given : IPCAllocationHandle::duplicate(from_python<int>(handle, "alloc_handle")), size, count);
          },
          "alloc_handle"_a, "size"_a, "device_count"_a, "Open another process's object.")
      .def_prop_ro("size", &MulticastObject::size, "The bytes of each copy, rounded up to the driver's granularity.")
      .def_prop_ro("device_count", &MulticastObject::device_count, "How many GPUs take part.")
      .def_prop_ro("allocation_handle", &MulticastObject::allocation_handle,
                   "A new handle for another process to open it by.")
      .def_prop_ro("is_closed", &MulticastObject::is_closed, "Whether close() has been called.")
      .def("close", &MulticastObject::close, "Let go of it. Its buffers stay valid.")
      .def("add_device", &MulticastObject::add_device, "device"_a, "Make a GPU one of the `device_count`.")
      .def(
          "bind", [](const MulticastObject& self, const Stream& stream)->Typed<"tuple[Buffer, Buffer]"> {
            const auto [local, multicast] = self.bind(stream);
            return nb::object(nb::make_tuple(local, multicast));
          },
          nb::kw_only(), "stream"_a,
          "Allocate the copy of the stream's GPU. Gives that copy, and the address of all for `multimem` "
          "instructions.\n\n"
          "It waits until other processes have added their GPUs.")
      .def("__reduce__",
           [](const MulticastObject& self) {
             return nb::make_tuple(ipc_helpers.get()["rebuild_multicast"],
                                   nb::make_tuple(self.allocation_handle(), self.size(), self.device_count()));
           })
      .def("__repr__", [](const MulticastObject& self) {
        return self.is_closed()
                   ? "<MulticastObject closed>"
                   : concat("<MulticastObject size=", self.size(), " device_count=", self.device_count(), ">");
      });
}

}  // namespace

std::optional<Buffer> import_if_virtual(nb::handle resource, nb::handle descriptor, const Stream& stream) {
  const auto* given = instance_of<VirtualDescriptor>(descriptor);
  if (!given && !instance_of<VirtualMemoryResource>(resource)) return std::nullopt;
  if (!given) refuse_type(descriptor, "ipc_descriptor", "the descriptor of a VirtualMemoryBuffer");
  if (!instance_of<VirtualMemoryResource>(resource)) refuse_type(resource, "mr", "a VirtualMemoryResource");
  configured(resource);
  const auto* with_fds = instance_of<FdDescriptor>(descriptor);
  return static_cast<VirtualMemoryResource&>(*shared_resource(resource))
      .import_buffer(with_fds ? with_fds->whole() : given->value, stream);
}

void bind_virtual_memory(nb::module_& module) {
  bind_descriptors(module);
  nb::class_<VirtualMemoryBuffer, Buffer> buffer(module, "VirtualMemoryBuffer",
                                                 "A buffer from a VirtualMemoryResource. multiprocessing can send it.");
  forbid_construction(buffer, "use VirtualMemoryResource.allocate");
  buffer.def_prop_ro("ipc_descriptor", describe, "A new descriptor, by which another process maps it.")
      .def("__reduce__", [](const VirtualMemoryBuffer& self) {
        return nb::make_tuple(ipc_helpers.get()["rebuild_buffer"],
                              nb::make_tuple(describe(self), self.memory_resource()));
      });

  nb::class_<VirtualMemoryResource, MemoryResource> type(
      module, "VirtualMemoryResource", nb::dynamic_attr(),
      "Memory mapped into reserved addresses, so that a buffer can grow without a copy.");
  def_optional_stream(type, allocate_virtual);
  type.def("__init__", init_virtual, "device_id"_a.none(), "config"_a = nb::none())
      .def("modify_allocation", modify, "buf"_a, "new_size"_a, "config"_a = nb::none(),
           "A new Buffer of at least `new_size` bytes that starts with the memory of `buf`, which stays open.\n\n"
           "It has the same address if the addresses after it were free. `config` holds for the added memory alone.")
      .def_prop_rw(
          "config", [](nb::handle self)->Typed<"cupola.core._memory.VirtualMemoryResourceOptions"> {
            return nb::getattr(self, "_config");
          },
          [](nb::handle self, const Config& config) {
            self.attr("_config") = to_options(config, virtual_options_type);
          },
          "Its options. A change holds for later calls.")
      .def_prop_ro("device", own_device, "Its Device, or None for host memory.")
      .def_prop_ro(
          "is_ipc_enabled", [](nb::handle self) { return configured(self).is_ipc_enabled(); },
          "Whether its buffers can be shared: they must be on a GPU, with the `handle_type` 'posix_fd' or 'fabric'.")
      .def("__reduce__",
           [](nb::handle self) {
             const VirtualMemoryResource& resource = configured(self);
             return nb::make_tuple(ipc_helpers.get()["rebuild_virtual_resource"],
                                   nb::make_tuple(self.type(), resource.device(), self.attr("config"),
                                                  to_tuple(resource.options().peers)));
           })
      .def("__repr__", [](const VirtualMemoryResource& self) {
        return concat("<VirtualMemoryResource device=", repr_of(nb::cast(own_device(self))), ">");
      });
  bind_multicast(module);
}

}  // namespace cupola::python
