#include "cupola/runtime/resources.hpp"

#include <nanobind/stl/vector.h>

#include <map>

#include "binding/enums.hpp"
#include "runtime/runtime.hpp"

CUPOLA_STR_ENUM("cupola.core.typing", "WorkqueueSharingScopeType", cupola::WorkqueueScope, device_ctx,
                green_ctx_balanced);
CUPOLA_OPTIONS("cupola.core._resources", "WorkqueueResourceOptions", cupola::WorkqueueOptions, sharing_scope,
               concurrency_limit);

using AnyResource = std::variant<cupola::SMResource, cupola::WorkqueueResource>;
template <>
struct nanobind::detail::type_caster<AnyResource> {
  static constexpr auto Name = const_name("SMResource | WorkqueueResource");
  static AnyResource read(handle source, const char* what) {
    if (const auto* sms = cupola::python::instance_of<cupola::SMResource>(source)) return *sms;
    if (const auto* queues = cupola::python::instance_of<cupola::WorkqueueResource>(source)) return *queues;
    cupola::python::refuse_type(source, what, "an SMResource or a WorkqueueResource");
  }
};
CUPOLA_OPTIONS("cupola.core._resources", "ContextOptions", cupola::ContextOptions, resources);

namespace cupola::python {
namespace {

constinit Lazy sm_options_type("cupola.core._resources", "SMResourceOptions");

bool is_list(nb::handle value) { return PySequence_Check(value.ptr()) && !PyUnicode_Check(value.ptr()); }

/// Each field holds one value for all the groups, or one for each.
std::vector<SMGroup> to_groups(nb::handle options) {
  const nb::object counts = options.attr("count");
  std::vector<SMGroup> groups(is_list(counts) ? nb::len(counts) : 1);
  const auto field = [&](const char* name, std::size_t index) -> nb::object {
    nb::object value = options.attr(name);
    if (!is_list(value)) return value;
    if (!is_list(counts)) throw ValueError(concat(name, " is a sequence, so count must be one too"));
    if (nb::len(value) != groups.size()) {
      throw ValueError(concat(name, " has length ", nb::len(value), ", and count has length ", groups.size()));
    }
    return value[index];
  };
  const auto number = [&](const char* name, std::size_t index) {
    return from_python<std::optional<unsigned>>(field(name, index), name).value_or(0);
  };
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i] = {number("count", i), number("coscheduled_sm_count", i), number("preferred_coscheduled_sm_count", i),
                 static_cast<bool>(nb::bool_(field("backfill", i)))};
  }
  return groups;
}

nb::typed<nb::tuple, std::vector<SMResource>, SMResource> split(
    const SMResource& self, const Typed<"cupola.core._resources.SMResourceOptions | dict[str, typing.Any]">& options,
    Truth dry_run) {
  SMSplit result = self.split(to_groups(to_options(options, sm_options_type)), dry_run);
  return nb::make_tuple(std::move(result.groups), std::move(result.remainder));
}

Stream create_green_stream(const Context& self, const StreamOptions& options) {
  if (self.share(); !self.is_green()) {
    throw StateError("Context.create_stream is for green contexts; for this one use Device.create_stream");
  }
  return self.create_stream(options);
}

template <class T>
std::uintptr_t address(const T& self) {
  return reinterpret_cast<std::uintptr_t>(self.handle());
}

nb::typed<nb::object, DeviceResources> resources_of(const Device& device) {
  static auto& known = *new std::map<int, nb::object>;
  nb::object& slot = known[device.id()];
  if (!slot.is_valid()) slot = nb::cast(device.resources());
  return slot;
}

}  // namespace

void bind_green_contexts(nb::module_& module) {
  bind_class<SMResource>(module, "SMResource", "Some or all of a GPU's multiprocessors.",
                         "use Device.resources.sm or SMResource.split")
      .def_prop_ro("sm_count", &SMResource::sm_count, "How many SMs it has.")
      .def_prop_ro("min_partition_size", &SMResource::min_partition_size, "The smallest group that a split can give.")
      .def_prop_ro("coscheduled_alignment", &SMResource::coscheduled_alignment,
                   "The length of the runs of SMs that can share a cluster.")
      .def_prop_ro("flags", &SMResource::flags, "The driver's flags for the group.")
      .def_prop_ro("handle", address<SMResource>, "The address of its CUdevResource.")
      .def("split", split, "options"_a, nb::kw_only(), "dry_run"_a.none() = false,
           "Divide the SMs into (disjoint groups, the remainder). Those of a dry run cannot make a context.")
      .def("__repr__", [](const SMResource& self) {
        return concat("<SMResource sm_count=", self.sm_count(), " device=", self.device().id(), ">");
      });

  bind_class<WorkqueueResource>(module, "WorkqueueResource",
                                "The settings of the queues through which a context's streams reach the GPU.",
                                "use Device.resources.workqueue")
      .def_prop_ro("sharing_scope", &WorkqueueResource::sharing_scope, "With whom the queues are shared.")
      .def_prop_ro("concurrency_limit", &WorkqueueResource::concurrency_limit,
                   "How many streams are expected to run at once.")
      .def_prop_ro("device", &WorkqueueResource::device, "The GPU that it is on.")
      .def_prop_ro("handle", address<WorkqueueResource>, "The address of its CUdevResource.")
      .def("configure", &WorkqueueResource::configure, "options"_a,
           "Change the settings, for the contexts made from it later.")
      .def("__repr__", [](const WorkqueueResource& self) {
        return concat("<WorkqueueResource sharing_scope=", nb::cast<std::string>(nb::cast(self.sharing_scope())),
                      " concurrency_limit=", self.concurrency_limit(), ">");
      });

  bind_class<DeviceResources>(module, "DeviceResources", "What a GPU has, or what a context was given of it.",
                              "use Device.resources or Context.resources")
      .def_prop_ro("sm", &DeviceResources::sm, "The multiprocessors, to count or to split.")
      .def_prop_ro("workqueue", &DeviceResources::workqueue, "The work queues. It needs a driver for CUDA 13.1.")
      .def("__repr__",
           [](const DeviceResources& self) { return concat("<DeviceResources device=", self.device().id(), ">"); });

  extend<Device>()
      .def_prop_ro("resources", resources_of, "All of the GPU's SMs and work queues.")
      .def("create_context", &Device::create_context, "options"_a = nb::none(),
           "Make a green context, whose kernels run only on `options.resources`. It does not become current.");
  extend<Context>()
      .def_prop_ro("is_green", &Context::is_green, "Whether it has only a part of the GPU.")
      .def_prop_ro("resources", &Context::resources, "The SMs and work queues that it may use.")
      .def("create_stream", create_green_stream, "options"_a = nb::none(), "Make a stream in this green context.");
  extend<Stream>().def_prop_ro("resources", &Stream::resources, "The SMs and work queues of its context.");
}

}  // namespace cupola::python
