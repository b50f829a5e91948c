#include <array>
#include <climits>

#include <algorithm>
#include "cupola/runtime/device.hpp"
#include "launch/launch_attributes.hpp"

namespace cupola::python {
namespace {

using Policy = Typed<"str | None">;
using Priority = Arg<"priority", std::optional<int>>;

/// In the order of ClusterSchedulingPolicy.
constexpr std::array kPolicies{"DEFAULT", "SPREAD", "LOAD_BALANCING"};

Policy policy_of(const LaunchConfig& config) {
  const auto policy = config.cluster_scheduling_policy_preference;
  return policy ? nb::object(nb::str(kPolicies.at(static_cast<std::size_t>(*policy)))) : nb::none();
}

void set_policy(LaunchConfig& config, const Policy& name) {
  const auto* found = std::ranges::find_if(kPolicies, [&](const char* each) { return name.equal(nb::str(each)); });
  if (found != kPolicies.end()) {
    config.cluster_scheduling_policy_preference = ClusterSchedulingPolicy(found - kPolicies.begin());
  } else if (name.is_none()) {
    config.cluster_scheduling_policy_preference.reset();
  } else {
    throw ValueError(
        concat("cluster_scheduling_policy_preference must be 'DEFAULT', 'SPREAD', 'LOAD_BALANCING' or None, not ",
               repr_of(name)));
  }
}

void set_priority(LaunchConfig& config, Priority priority) {
  const int value = priority->value_or(0);
  if (value != 0) check_priority(Device::current().context(), value);
  config.priority = value;
}

/// The fields that cuda.core lacks, which go by keyword alone.
#define CUPOLA_MORE_FIELDS(X)                                                                                   \
  X(access_policy_window, "How the L2 cache keeps one array, or None.")                                         \
  X(preferred_cluster, "A multiple of `cluster` that the GPU uses instead where it has room. It needs sm_100.") \
  X(mem_sync_domain, "'standard' or 'remote'. Fences wait only for the traffic of their own domain.")           \
  X(mem_sync_domain_map, "Which of the GPU's domains those two are.")                                           \
  X(preferred_shared_memory_carveout, "The percentage of the L1 cache that should serve as shared memory.")     \
  X(nvlink_util_centric_scheduling, "A hint to place the blocks so that NVLink is best used.")                  \
  X(portable_cluster_size_mode, "Whether a cluster may be larger than all GPUs allow.")                         \
  X(shared_memory_mode, "The same for shared memory. None allows all that the GPU has, short of oversized.")    \
  X(programmatic_event, "Recorded when every block has signalled its completion, or has ended.")                \
  X(trigger_at_block_start, "Each block gives that signal as it starts.")                                       \
  X(launch_completion_event, "Recorded when every block has started, or later.")                                \
  X(device_updatable_node, "In a capture, gets the handle through which kernels can change this launch's node.")

/// Those that are set.
nb::dict more_fields(const LaunchConfig& config) {
  nb::dict given;
#define CUPOLA_ADD(name, doc) \
  if (config.name) given[#name] = config.name;
  CUPOLA_MORE_FIELDS(CUPOLA_ADD)
#undef CUPOLA_ADD
  return given;
}

/// The constructor's positional arguments, in its order.
nb::tuple fields(const LaunchConfig& config) {
  return nb::make_tuple(config.grid, config.cluster, config.block, config.shmem_size, config.is_cooperative,
                        config.programmatic_stream_serialization, policy_of(config), config.priority);
}

void construct(LaunchConfig* self, Arg<"grid", Dim3> grid, Arg<"cluster", std::optional<Dim3>> cluster,
               Arg<"block", Dim3> block, SharedMemorySize shmem_size, Truth cooperative, Truth programmatic,
               const Policy& policy, Priority priority,
               const Arg<"access_policy_window", std::optional<AccessPolicyWindow>>& access_policy_window,
               const Arg<"preferred_cluster", std::optional<Dim3>>& preferred_cluster,
               const Arg<"mem_sync_domain", std::optional<MemSyncDomain>>& mem_sync_domain,
               const Arg<"mem_sync_domain_map", std::optional<MemSyncDomainMap>>& mem_sync_domain_map,
               const Arg<"preferred_shared_memory_carveout", std::optional<unsigned>>& preferred_shared_memory_carveout,
               const Arg<"nvlink_util_centric_scheduling", bool>& nvlink_util_centric_scheduling,
               const Arg<"portable_cluster_size_mode", std::optional<ClusterSizeMode>>& portable_cluster_size_mode,
               const Arg<"shared_memory_mode", std::optional<SharedMemoryMode>>& shared_memory_mode,
               const Arg<"programmatic_event", std::optional<Event>>& programmatic_event,
               const Arg<"trigger_at_block_start", bool>& trigger_at_block_start,
               const Arg<"launch_completion_event", std::optional<Event>>& launch_completion_event,
               const Arg<"device_updatable_node", std::optional<DeviceUpdatableNode>>& device_updatable_node) {
  LaunchConfig config{grid, cluster, block, shmem_size->value_or(0), cooperative, programmatic};
  if (!policy.is_none()) set_policy(config, policy);
  set_priority(config, priority);
#define CUPOLA_SET(name, doc) config.name = *(name);
  CUPOLA_MORE_FIELDS(CUPOLA_SET)
#undef CUPOLA_SET
  new (self) LaunchConfig(std::move(config));
}

/// Binds a field as a property that can be set.
template <Literal Name, class Field>
void def_field(nb::class_<LaunchConfig>& type, Field LaunchConfig::* field, const char* doc) {
  type.def_prop_rw(
      Name.text, [=](const LaunchConfig& self) { return self.*field; },
      [=](LaunchConfig& self, const Arg<Name, Field>& value) { self.*field = value; }, nb::for_setter("value"_a.none()),
      doc);
}

nb::str represent(nb::pointer_and_handle<LaunchConfig> self) {
  const nb::str form(
      "{}(grid={}, cluster={}, block={}, shmem_size={}, is_cooperative={}, programmatic_stream_serialization={}, "
      "cluster_scheduling_policy_preference={!r}, priority={}{})");
  std::string more;
  for (const auto [name, value] : more_fields(*self.p)) more += concat(", ", str_of(name), "=", repr_of(value));
  return form.format(class_name(self.h), *fields(*self.p), more);
}

nb::tuple reduce(nb::pointer_and_handle<LaunchConfig> self) {
  const nb::dict more = more_fields(*self.p);
  if (more.empty()) return nb::make_tuple(self.h.type(), fields(*self.p));
  // pickle and copy set the second part of a state as attributes.
  return nb::make_tuple(self.h.type(), fields(*self.p), nb::make_tuple(nb::none(), more));
}

}  // namespace

void bind_launch_config(nb::module_& module) {
  bind_launch_attributes(module);
  nb::class_<LaunchConfig> type(module, "LaunchConfig", nb::is_weak_referenceable(), nb::pooled(),
                                "The shape of a launch. Each size is an int or a tuple of up to three.");
  def_field<"grid">(type, &LaunchConfig::grid, "Blocks in the grid, or clusters where `cluster` is set.");
  def_field<"cluster">(type, &LaunchConfig::cluster, "Blocks in a cluster, or None.");
  def_field<"block">(type, &LaunchConfig::block, "Threads in a block.");
  def_field<"is_cooperative">(type, &LaunchConfig::is_cooperative,
                              "All blocks run at once, so that they may synchronise across the grid.");
  def_field<"programmatic_stream_serialization">(
      type, &LaunchConfig::programmatic_stream_serialization,
      "The kernel may start before the one ahead of it in the stream has ended.");
#define CUPOLA_DEFINE(name, doc) def_field<#name>(type, &LaunchConfig::name, doc);
  CUPOLA_MORE_FIELDS(CUPOLA_DEFINE)
#undef CUPOLA_DEFINE
  type.def("__init__", construct, "grid"_a = nb::none(), "cluster"_a = nb::none(), "block"_a = nb::none(),
           "shmem_size"_a = nb::none(), "is_cooperative"_a.none() = false,
           "programmatic_stream_serialization"_a.none() = false, "cluster_scheduling_policy_preference"_a = nb::none(),
           "priority"_a = nb::none(), nb::kw_only(), "access_policy_window"_a = nb::none(),
           "preferred_cluster"_a = nb::none(), "mem_sync_domain"_a = nb::none(), "mem_sync_domain_map"_a = nb::none(),
           "preferred_shared_memory_carveout"_a = nb::none(), "nvlink_util_centric_scheduling"_a = false,
           "portable_cluster_size_mode"_a = nb::none(), "shared_memory_mode"_a = nb::none(),
           "programmatic_event"_a = nb::none(), "trigger_at_block_start"_a = false,
           "launch_completion_event"_a = nb::none(), "device_updatable_node"_a = nb::none())
      .def_prop_rw(
          "cluster_scheduling_policy_preference", policy_of, set_policy, nb::for_setter("value"_a.none()),
          "Where a cluster's blocks go: 'DEFAULT', 'SPREAD' or 'LOAD_BALANCING'. None leaves it to the kernel.")
      .def_prop_rw(
          "priority", [](const LaunchConfig& self) { return self.priority; }, set_priority,
          "As a stream's, where a lower number goes first. With 0 it has its stream's.")
      .def_prop_rw(
          "shmem_size", [](const LaunchConfig& self) { return self.shmem_size; },
          [](LaunchConfig& self, SharedMemorySize size) { self.shmem_size = size->value_or(0); },
          "Dynamic shared memory, in bytes a block. Any amount up to the GPU's limit works.")
      .def("__eq__", equals<LaunchConfig>, "other"_a.none())
      .def("__hash__", [](const LaunchConfig& self) { return nb::hash(fields(self)); })
      .def("__reduce__", reduce)
      .def("__repr__", represent);
}

}  // namespace cupola::python

cupola::Dim3 nanobind::detail::type_caster<cupola::Dim3>::read(handle source, const char* what) {
  using namespace cupola;
  const auto extent = [&](handle item) {
    // cuda.core raises ValueError for a wrong type too.
    if (!PyIndex_Check(item.ptr())) {
      throw ValueError(
          cupola::concat(what, " must be an int, or a tuple of up to 3 ints, not ", python::repr_of(source)));
    }
    return python::to_integer(item, what, 1, UINT_MAX);
  };
  if (!PyTuple_Check(source.ptr())) return extent(source);
  if (len(source) > 3)
    throw ValueError(cupola::concat(what, " must have at most 3 dimensions, not ", python::repr_of(source)));
  std::array<long long, 3> size{1, 1, 1};
  for (std::size_t i = 0; i < len(source); ++i) size[i] = extent(borrow<nb::tuple>(source)[i]);
  return {size[0], size[1], size[2]};
}
