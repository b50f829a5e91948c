// The graph and the virtual memory resources.

#include <map>

#include "cupola/memory/graph_resource.hpp"
#include "cupola/memory/virtual_resource.hpp"
#include "memory/pools.hpp"

namespace cupola::python {
namespace {

using GraphResource = ResourceOf<GraphMemoryResource>;
using VirtualResource = ResourceOf<VirtualMemoryResource>;

constinit Lazy virtual_options_type("cupola.core._memory", "VirtualMemoryResourceOptions");

/// Each GPU has one, kept until exit.
nb::object new_graph_resource(nb::handle type, nb::handle id) {
  static auto& all = *new std::map<std::pair<PyObject*, int>, nb::object>;
  const Device device = to_device(id);
  if (const auto known = all.find({type.ptr(), device.id()}); known != all.end()) return known->second;
  return all[{type.ptr(), device.id()}] = install(nb::inst_alloc(type), std::make_shared<GraphMemoryResource>(device));
}

auto resetting(const char* name, void (GraphMemoryResourceAttributes::*reset)() const) {
  return [=](const GraphMemoryResourceAttributes& self, nb::handle value) {
    if (!value.equal(nb::int_(0)))
      throw nb::attribute_error(concat(name, " may only be set to zero, not to ", nb::repr(value).c_str()).c_str());
    (self.*reset)();
  };
}

void bind_graph_resource(nb::module_& module) {
  using Attributes = GraphMemoryResourceAttributes;
  nb::class_<Attributes> attributes(module, "GraphMemoryResourceAttributes",
                                    "The bytes that a GPU's graphs use, read from the driver each time.");
  forbid_construction(attributes, "get it from GraphMemoryResource.attributes");
  attributes.def_prop_ro("reserved_mem_current", &Attributes::reserved_mem_current, "The bytes taken from the system.")
      .def_prop_rw("reserved_mem_high", &Attributes::reserved_mem_high,
                   resetting("reserved_mem_high", &Attributes::reset_reserved_mem_high),
                   "The most that were taken. Set it to 0 to start afresh.")
      .def_prop_ro("used_mem_current", &Attributes::used_mem_current, "The bytes tied to graphs.")
      .def_prop_rw("used_mem_high", &Attributes::used_mem_high,
                   resetting("used_mem_high", &Attributes::reset_used_mem_high),
                   "The most that were tied. Set it to 0 to start afresh.")
      .def("__repr__", describe_attributes);

  nb::class_<GraphResource, Resource> type(
      module, "GraphMemoryResource", nb::dynamic_attr(),
      "Allocates inside a capture. The memory exists from when the graph runs until its free. Each GPU has one.");
  def_resource(type, false);
  def_with(type);
  forbid_pickling(type, "make the other process's own from the GPU's number");
  type.def_static("__new__", new_graph_resource, "cls"_a, "device_id"_a,
                  nb::sig("def __new__(cls, device_id: Device | int) -> typing.Self"))
      .def(
          "close", [](nb::handle) {}, "Does nothing: it owns nothing.")
      .def("__repr__",
           [](nb::handle self) {
             return concat("<GraphMemoryResource device=", native<GraphMemoryResource>(self).kind_of(0).device, ">");
           })
      .def(
          "trim", [](nb::handle self) { native<GraphMemoryResource>(self).trim(); },
          "Give back to the system what no graph is using.")
      .def_prop_ro(
          "attributes", [](nb::handle self) { return native<GraphMemoryResource>(self).attributes(); },
          "The bytes that graphs use.");
  // __new__ has done it all, but type checkers read the arguments from here.
  type.def(
      "__init__", [](nb::handle, nb::handle) {}, "device_id"_a,
      nb::sig("def __init__(self, device_id: Device | int) -> None"));
  reinterpret_cast<PyTypeObject*>(type.ptr())->tp_vectorcall = nullptr;
}

/// The value of the option `field`, among `choices`. A null name stands for None.
template <class Enum>
Enum choose(nb::handle options, const char* field, std::initializer_list<std::pair<const char*, Enum>> choices) {
  const nb::object value = options.attr(field);
  std::vector<std::string> names;
  for (const auto& [name, choice] : choices) {
    if (name ? value.equal(nb::str(name)) : value.is_none()) return choice;
    names.emplace_back(name ? name : "None");
  }
  throw ValueError(concat("unsupported ", field, ": ", nb::repr(value).c_str(), "; choose from ", join(names)));
}

VirtualMemoryResourceOptions virtual_options(nb::handle given) {
  using Access = VirtualMemoryAccessType;
  using Handle = VirtualMemoryHandleType;
  const auto access = [&](const char* field) {
    return choose<Access>(given, field, {{"rw", Access::read_write}, {"r", Access::read}, {nullptr, Access::none}});
  };
  if (nb::object(given.attr("handle_type")).equal(nb::str("win32"))) {
    PyErr_SetString(PyExc_NotImplementedError, "the handle_type 'win32' is not supported: Cupola runs on Linux");
    throw nb::python_error();
  }
  const nb::object alignment = given.attr("addr_align");
  VirtualMemoryResourceOptions options{
      .allocation_type = choose<VirtualMemoryAllocationType>(
          given, "allocation_type",
          {{"pinned", VirtualMemoryAllocationType::pinned}, {"managed", VirtualMemoryAllocationType::managed}}),
      .location_type = choose<Location::Type>(given, "location_type",
                                              {{"device", Location::device},
                                               {"host", Location::host},
                                               {"host_numa", Location::host_numa},
                                               {"host_numa_current", Location::host_numa_current}}),
      .handle_type = choose<Handle>(given, "handle_type",
                                    {{"posix_fd", Handle::posix_fd},
                                     {"win32_kmt", Handle::win32_kmt},
                                     {"fabric", Handle::fabric},
                                     {nullptr, Handle::none}}),
      .granularity = choose<VirtualMemoryGranularityType>(given, "granularity",
                                                          {{"minimum", VirtualMemoryGranularityType::minimum},
                                                           {"recommended", VirtualMemoryGranularityType::recommended}}),
      .gpu_direct_rdma = flag(given, "gpu_direct_rdma"),
      .addr_hint = to_pointer(given.attr("addr_hint")),
      .addr_align = alignment.is_none() ? 0 : to_size(alignment, "addr_align"),
      .self_access = access("self_access"),
      .peer_access = access("peer_access")};
  // An iterator would be empty the next time.
  if (PyIter_Check(nb::getattr(given, "peers").ptr())) given.attr("peers") = nb::tuple(given.attr("peers"));
  for (const nb::handle peer : nb::getattr(given, "peers")) options.peers.push_back(to_device(peer));
  return options;
}

/// `config` is a plain attribute, which programs change between calls.
VirtualMemoryResource& configured(nb::handle self) {
  auto& resource = native<VirtualMemoryResource>(self);
  resource.set_options(virtual_options(self.attr("config")));
  return resource;
}

void init_virtual(nb::handle self, nb::handle device, nb::handle config) {
  const nb::object given = config.is_none() ? virtual_options_type.get()() : to_options(config, virtual_options_type);
  install(self, std::make_shared<VirtualMemoryResource>(to_device(device), virtual_options(given)));
  self.attr("config") = given;
}

nb::typed<nb::object, Buffer> modify(nb::handle self, nb::handle object, nb::handle size, nb::handle config) {
  Buffer& buffer = to_buffer(object, "buf");
  const Buffer old(buffer);
  old.share();
  if (!config.is_none()) {
    const nb::object given = to_options(config, virtual_options_type);
    native<VirtualMemoryResource>(self).set_options(virtual_options(given));
    self.attr("config") = given;
  }
  const Buffer result = configured(self).modify_allocation(old, to_size(size, "new_size"));
  if (result.share() == old.share()) {
    buffer = result;
    return nb::borrow(object);
  }
  buffer.close();
  return given_by(self, result);
}

nb::object own_device(nb::handle self) {
  const auto& resource = native<VirtualMemoryResource>(self);
  return resource.options().location_type == Location::device ? nb::object(to_python(resource.device())) : nb::none();
}

void bind_virtual_resource(nb::module_& module) {
  nb::class_<VirtualResource, Resource> type(
      module, "VirtualMemoryResource", nb::dynamic_attr(),
      "Memory mapped into reserved addresses, so that a buffer can grow without a copy. `config` holds its options.");
  def_resource(type, true, [](nb::handle self) -> MemoryResource& { return configured(self); });
  type.def("__init__", init_virtual, "device_id"_a.none(), "config"_a = nb::none())
      .def("modify_allocation", modify, "buf"_a.none(), "new_size"_a, "config"_a = nb::none(),
           "Grow `buf` to at least `new_size` bytes, keeping its contents, and apply the access that `config` asks "
           "for.\n\n"
           "Returns `buf` itself if the addresses after it were free; else `buf` is closed and a new Buffer returned.")
      .def_prop_ro("device", own_device, "Its Device, or None for host memory.")
      .def("__reduce__",
           [](nb::handle self) {
             const int device = native<VirtualMemoryResource>(self).device().id();
             return nb::make_tuple(self.type(), nb::make_tuple(device, self.attr("config")));
           })
      .def("__repr__", [](nb::handle self) {
        return concat("<VirtualMemoryResource device=", nb::repr(own_device(self)).c_str(), ">");
      });
}

}  // namespace

void bind_special_resources(nb::module_& module) {
  bind_graph_resource(module);
  bind_virtual_resource(module);
}

}  // namespace cupola::python
