// The graph and the virtual memory resources.

#include <map>

#include "binding/enums.hpp"
#include "cupola/memory/graph_resource.hpp"
#include "cupola/memory/virtual_resource.hpp"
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

constinit Lazy virtual_options_type("cupola.core._memory", "VirtualMemoryResourceOptions");

/// The dataclass itself becomes the resource's `config`.
using Config = Typed<"cupola.core._memory.VirtualMemoryResourceOptions | dict[str, typing.Any]">;

/// Each GPU has one, kept until exit.
Typed<"typing.Self"> new_graph_resource(nb::handle type, const Device& device) {
  static auto& all = *new std::map<std::pair<PyObject*, int>, nb::object>;
  const std::pair key(type.ptr(), device.id());
  if (!all.contains(key)) all.emplace(key, construct_in<GraphMemoryResource>(type, device));
  return all[key];
}

auto resetting(const char* name, void (GraphMemoryResourceAttributes::*reset)() const) {
  return [=](const GraphMemoryResourceAttributes& self, const Typed<"int">& value) {
    if (!value.equal(nb::int_(0)))
      throw nb::attribute_error(concat(name, " may only be set to zero, not to ", repr_of(value)).c_str());
    (self.*reset)();
  };
}

void bind_graph_resource(nb::module_& module) {
  using Attributes = GraphMemoryResourceAttributes;
  bind_class<Attributes>(module, "GraphMemoryResourceAttributes",
                         "The bytes that a GPU's graphs use, read from the driver each time.",
                         "get it from GraphMemoryResource.attributes")
      .def_prop_ro("reserved_mem_current", &Attributes::reserved_mem_current, "The bytes taken from the system.")
      .def_prop_rw("reserved_mem_high", &Attributes::reserved_mem_high,
                   resetting("reserved_mem_high", &Attributes::reset_reserved_mem_high),
                   "The most that were taken. Set it to 0 to start afresh.")
      .def_prop_ro("used_mem_current", &Attributes::used_mem_current, "The bytes tied to graphs.")
      .def_prop_rw("used_mem_high", &Attributes::used_mem_high,
                   resetting("used_mem_high", &Attributes::reset_used_mem_high),
                   "The most that were tied. Set it to 0 to start afresh.")
      .def("__repr__", describe_attributes);

  using Resource = GraphMemoryResource;
  nb::class_<Resource, MemoryResource> type(
      module, "GraphMemoryResource", nb::dynamic_attr(),
      "Allocates inside a capture. The memory exists from when the graph runs until its free. Each GPU has one.");
  const auto close = [](Resource& /*self*/) {};
  def_with(type, close);
  forbid_pickling(type, "make the other process's own from the GPU's number");
  type.def_static("__new__", new_graph_resource, "cls"_a, "device_id"_a)
      .def("close", close, "Does nothing: it owns nothing.")
      .def("trim", &Resource::trim, "Give back to the system what no graph is using.")
      .def_prop_ro("attributes", &Resource::attributes, "The bytes that graphs use.")
      .def("__repr__",
           [](const Resource& self) { return concat("<GraphMemoryResource device=", self.kind_of(0).device, ">"); });
  // __new__ has done it all, but type checkers read the arguments from here.
  type.def("__init__", [](nb::handle, const Typed<"Device | int">&) {}, "device_id"_a);
}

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

/// `config` is a plain attribute, which programs change between calls.
VirtualMemoryResource& configured(nb::handle self) {
  auto& resource = expect<VirtualMemoryResource>(self, "self");
  resource.set_options(virtual_options(self.attr("config")));
  return resource;
}

void init_virtual(nb::pointer_and_handle<VirtualMemoryResource> self, const Device& device, const Config& config) {
  const nb::object given = config.is_none() ? virtual_options_type.get()() : to_options(config, virtual_options_type);
  self.h.attr("config") = given;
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

void bind_virtual_resource(nb::module_& module) {
  nb::class_<VirtualMemoryResource, MemoryResource> type(
      module, "VirtualMemoryResource", nb::dynamic_attr(),
      "Memory mapped into reserved addresses, so that a buffer can grow without a copy. `config` holds its options.");
  def_optional_stream(type, allocate_virtual);
  type.def("__init__", init_virtual, "device_id"_a.none(), "config"_a = nb::none())
      .def("modify_allocation", modify, "buf"_a, "new_size"_a, "config"_a = nb::none(),
           "A new Buffer of at least `new_size` bytes that starts with the memory of `buf`, which stays open.\n\n"
           "It has the same address if the addresses after it were free. `config` holds for the added memory alone.")
      .def_prop_ro("device", own_device, "Its Device, or None for host memory.")
      .def("__reduce__",
           [](nb::handle self) {
             const int device = expect<VirtualMemoryResource>(self, "self").device().id();
             return nb::make_tuple(self.type(), nb::make_tuple(device, self.attr("config")));
           })
      .def("__repr__", [](const VirtualMemoryResource& self) {
        return concat("<VirtualMemoryResource device=", repr_of(nb::cast(own_device(self))), ">");
      });
}

}  // namespace

void bind_special_resources(nb::module_& module) {
  bind_graph_resource(module);
  bind_virtual_resource(module);
}

}  // namespace cupola::python
