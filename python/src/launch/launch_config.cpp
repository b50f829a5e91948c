#include <array>
#include <climits>

#include "launch/launch.hpp"

namespace cupola::python {
namespace {

/// The constructor's arguments, in its order.
nb::tuple fields(const LaunchConfig& config) {
  return nb::make_tuple(config.grid, config.cluster, config.block, config.shmem_size, config.is_cooperative,
                        config.programmatic_stream_serialization);
}

void construct(LaunchConfig* self, Arg<"grid", Dim3> grid, Arg<"cluster", std::optional<Dim3>> cluster,
               Arg<"block", Dim3> block, SharedMemorySize shmem_size, Truth cooperative, Truth programmatic) {
  new (self) LaunchConfig{grid, cluster, block, shmem_size->value_or(0), cooperative, programmatic};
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
      "{}(grid={}, cluster={}, block={}, shmem_size={}, is_cooperative={}, programmatic_stream_serialization={})");
  return form.format(class_name(self.h), *fields(*self.p));
}

}  // namespace

void bind_launch_config(nb::module_& module) {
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
  type.def("__init__", construct, "grid"_a = nb::none(), "cluster"_a = nb::none(), "block"_a = nb::none(),
           "shmem_size"_a = nb::none(), "is_cooperative"_a.none() = false,
           "programmatic_stream_serialization"_a.none() = false)
      .def_prop_rw(
          "shmem_size", [](const LaunchConfig& self) { return self.shmem_size; },
          [](LaunchConfig& self, SharedMemorySize size) { self.shmem_size = size->value_or(0); },
          "Dynamic shared memory, in bytes a block. Any amount up to the GPU's limit works.")
      .def("__eq__", equals<LaunchConfig>, "other"_a.none())
      .def("__hash__", [](const LaunchConfig& self) { return nb::hash(fields(self)); })
      .def("__reduce__",
           [](nb::pointer_and_handle<LaunchConfig> self) { return nb::make_tuple(self.h.type(), fields(*self.p)); })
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
