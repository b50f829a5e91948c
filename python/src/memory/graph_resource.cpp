#include <map>

#include "cupola/memory/graph_resource.hpp"
#include "memory/memory.hpp"

namespace cupola::python {
namespace {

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

}  // namespace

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

}  // namespace cupola::python
