#include "cupola/runtime/resources.hpp"

#include <climits>
#include <map>

#include "binding/classes.hpp"
#include "binding/enums.hpp"
#include "runtime/runtime.hpp"

CUPOLA_STR_ENUM("cupola.core.typing", "WorkqueueSharingScopeType", cupola::WorkqueueScope, device_ctx,
                green_ctx_balanced);

namespace cupola::python {
namespace {

constinit Lazy sm_options_type("cupola.core._resources", "SMResourceOptions");
constinit Lazy workqueue_options_type("cupola.core._resources", "WorkqueueResourceOptions");
constinit Lazy context_options_type("cupola.core._resources", "ContextOptions");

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
    const nb::object value = field(name, index);
    return value.is_none() ? 0U : static_cast<unsigned>(to_integer(value, name, 0, UINT_MAX));
  };
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i] = {number("count", i), number("coscheduled_sm_count", i), number("preferred_coscheduled_sm_count", i),
                 static_cast<bool>(nb::bool_(field("backfill", i)))};
  }
  return groups;
}

nb::typed<nb::tuple, nb::typed<nb::list, SMResource>, SMResource> split(const SMResource& self, nb::handle options,
                                                                        Truth dry_run) {
  const SMSplit result = self.split(to_groups(required_options(options, sm_options_type)), dry_run);
  nb::list groups;
  for (const SMResource& group : result.groups) groups.append(nb::cast(group, nb::rv_policy::copy));
  return nb::make_tuple(groups, nb::cast(result.remainder, nb::rv_policy::copy));
}

void configure(WorkqueueResource& self, nb::handle options) {
  const nb::object given = required_options(options, workqueue_options_type);
  WorkqueueOptions chosen;
  if (const nb::object scope = given.attr("sharing_scope"); !scope.is_none()) {
    chosen.sharing_scope = to_enum<WorkqueueScope>(scope, "sharing_scope");
  }
  if (const nb::object limit = given.attr("concurrency_limit"); !limit.is_none()) {
    chosen.concurrency_limit = to_integer(limit, "concurrency_limit", 1, UINT_MAX);
  }
  self.configure(chosen);
}

Context create_context(const Device& self, nb::handle options) {
  const nb::object given = to_options(options, context_options_type);
  ContextOptions chosen;
  if (const nb::object resources = nb::getattr(given, "resources", nb::none()); !resources.is_none()) {
    for (const nb::handle entry : resources) {
      if (const SMResource* sms = instance_of<SMResource>(entry)) {
        chosen.resources.emplace_back(*sms);
      } else if (const WorkqueueResource* queues = instance_of<WorkqueueResource>(entry)) {
        chosen.resources.emplace_back(*queues);
      } else {
        throw TypeError(concat("a resource must be an SMResource or a WorkqueueResource, not ", class_name(entry)));
      }
    }
  }
  return self.create_context(chosen);
}

Stream create_stream(const Context& self, nb::handle options) {
  if (self.share(); !self.is_green()) {
    throw StateError("Context.create_stream is for green contexts; for this one use Device.create_stream");
  }
  return self.create_stream(stream_options(options));
}

nb::typed<nb::object, DeviceResources> resources_of(const Device& device) {
  static auto& known = *new std::map<int, nb::object>;
  nb::object& slot = known[device.id()];
  if (!slot.is_valid()) slot = nb::cast(device.resources());
  return slot;
}

template <class T>
nb::class_<T> resource_class(nb::module_& module, const char* name, const char* doc, const char* advice) {
  nb::class_<T> type(module, name, nb::is_weak_referenceable(), doc);
  forbid_construction(type, advice);
  forbid_pickling(type, "it belongs to this process");
  return type;
}

}  // namespace

nb::object required_options(nb::handle options, const Lazy& type) {
  if (options.is_none()) throw TypeError(concat("options must be a ", type.name(), ", not None"));
  return to_options(options, type);
}

void bind_green_contexts(nb::module_& module) {
  const auto address = [](const auto& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); };
  resource_class<SMResource>(module, "SMResource", "Some or all of a GPU's multiprocessors.",
                             "use Device.resources.sm or SMResource.split")
      .def_prop_ro("sm_count", &SMResource::sm_count, "How many SMs it has.")
      .def_prop_ro("min_partition_size", &SMResource::min_partition_size, "The smallest group that a split can give.")
      .def_prop_ro("coscheduled_alignment", &SMResource::coscheduled_alignment,
                   "The length of the runs of SMs that can share a cluster.")
      .def_prop_ro("flags", &SMResource::flags, "The driver's flags for the group.")
      .def_prop_ro(
          "handle", [=](const SMResource& self) { return address(self); }, "The address of its CUdevResource.")
      .def("split", split, "options"_a.none(), nb::kw_only(), "dry_run"_a.none() = false,
           "Divide the SMs into (disjoint groups, the remainder). Those of a dry run cannot make a context.")
      .def("__repr__", [](const SMResource& self) {
        return concat("<SMResource sm_count=", self.sm_count(), " device=", self.device().id(), ">");
      });

  resource_class<WorkqueueResource>(module, "WorkqueueResource",
                                    "The settings of the queues through which a context's streams reach the GPU.",
                                    "use Device.resources.workqueue")
      .def_prop_ro("sharing_scope", &WorkqueueResource::sharing_scope, "With whom the queues are shared.")
      .def_prop_ro("concurrency_limit", &WorkqueueResource::concurrency_limit,
                   "How many streams are expected to run at once.")
      .def_prop_ro(
          "device", [](const WorkqueueResource& self) { return to_python(self.device()); }, "The GPU that it is on.")
      .def_prop_ro(
          "handle", [=](const WorkqueueResource& self) { return address(self); }, "The address of its CUdevResource.")
      .def("configure", configure, "options"_a.none(), "Change the settings, for the contexts made from it later.")
      .def("__repr__", [](const WorkqueueResource& self) {
        return concat("<WorkqueueResource sharing_scope=", nb::cast<std::string>(nb::cast(self.sharing_scope())),
                      " concurrency_limit=", self.concurrency_limit(), ">");
      });

  resource_class<DeviceResources>(module, "DeviceResources", "What a GPU has, or what a context was given of it.",
                                  "use Device.resources or Context.resources")
      .def_prop_ro("sm", &DeviceResources::sm, "The multiprocessors, to count or to split.")
      .def_prop_ro("workqueue", &DeviceResources::workqueue, "The work queues. It needs a driver for CUDA 13.1.")
      .def("__repr__",
           [](const DeviceResources& self) { return concat("<DeviceResources device=", self.device().id(), ">"); });

  extend<Device>()
      .def_prop_ro("resources", resources_of, "All of the GPU's SMs and work queues.")
      .def("create_context", create_context, "options"_a = nb::none(),
           "Make a green context, whose kernels run only on `options.resources`. It does not become current.");
  extend<Context>()
      .def_prop_ro("is_green", &Context::is_green, "Whether it has only a part of the GPU.")
      .def_prop_ro("resources", &Context::resources, "The SMs and work queues that it may use.")
      .def("create_stream", create_stream, "options"_a = nb::none(), "Make a stream in this green context.");
  extend<Stream>().def_prop_ro("resources", &Stream::resources, "The SMs and work queues of its context.");
}

}  // namespace cupola::python
