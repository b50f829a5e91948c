#include <array>
#include <climits>

#include "binding/classes.hpp"
#include "launch/launch.hpp"

namespace cupola::python {
namespace {

using Triple = nb::typed<nb::tuple, int, int, int>;

Triple to_triple(const Dim3& size) { return nb::make_tuple(size.x, size.y, size.z); }

std::optional<Dim3> to_cluster(nb::handle value) {
  return value.is_none() ? std::nullopt : std::optional(to_dim3(value, "cluster"));
}

std::optional<Triple> cluster_of(const LaunchConfig& config) {
  return config.cluster ? std::optional(to_triple(*config.cluster)) : std::nullopt;
}

/// The constructor's arguments, in its order.
nb::tuple fields(const LaunchConfig& config) {
  return nb::make_tuple(to_triple(config.grid), cluster_of(config), to_triple(config.block), config.shmem_size,
                        config.is_cooperative, config.programmatic_stream_serialization);
}

void construct(LaunchConfig* self, nb::handle grid, nb::handle cluster, nb::handle block, nb::handle shmem_size,
               Truth cooperative, Truth programmatic) {
  new (self) LaunchConfig{.grid = to_dim3(grid, "grid"),
                          .cluster = to_cluster(cluster),
                          .block = to_dim3(block, "block"),
                          .shmem_size = to_shmem_size(shmem_size),
                          .is_cooperative = cooperative,
                          .programmatic_stream_serialization = programmatic};
}

std::string represent(nb::handle_t<LaunchConfig> self) {
  const nb::str form(
      "{}(grid={}, cluster={}, block={}, shmem_size={}, is_cooperative={}, programmatic_stream_serialization={})");
  return form.format(class_name(self), *fields(expect<LaunchConfig>(self, "self"))).c_str();
}

}  // namespace

Dim3 to_dim3(nb::handle value, const char* what) {
  const auto extent = [&](nb::handle item) {
    // cuda.core raises ValueError for a wrong type too.
    if (!PyIndex_Check(item.ptr())) {
      throw ValueError(concat(what, " must be an int, or a tuple of up to 3 ints, not ", nb::repr(value).c_str()));
    }
    return to_integer(item, what, 1, UINT_MAX);
  };
  if (!PyTuple_Check(value.ptr())) return extent(value);
  const auto given = nb::borrow<nb::tuple>(value);
  if (given.size() > 3)
    throw ValueError(concat(what, " must have at most 3 dimensions, not ", nb::repr(value).c_str()));
  std::array<long long, 3> size{1, 1, 1};
  for (std::size_t i = 0; i < given.size(); ++i) size[i] = extent(given[i]);
  return {size[0], size[1], size[2]};
}

std::size_t to_shmem_size(nb::handle value) {
  return value.is_none() ? 0 : to_integer(value, "shmem_size", 0, INT_MAX);
}

void bind_launch_config(nb::module_& module) {
  nb::class_<LaunchConfig>(module, "LaunchConfig", nb::is_weak_referenceable(), nb::pooled(),
                           "The shape of a launch. Each size is an int or a tuple of up to three.")
      .def("__init__", construct, "grid"_a = nb::none(), "cluster"_a = nb::none(), "block"_a = nb::none(),
           "shmem_size"_a = nb::none(), "is_cooperative"_a.none() = false,
           "programmatic_stream_serialization"_a.none() = false)
      .def_prop_rw(
          "grid", [](const LaunchConfig& self) { return to_triple(self.grid); },
          [](LaunchConfig& self, nb::handle value) { self.grid = to_dim3(value, "grid"); },
          "Blocks in the grid, or clusters where `cluster` is set.")
      .def_prop_rw(
          "cluster", cluster_of, [](LaunchConfig& self, nb::handle value) { self.cluster = to_cluster(value); },
          nb::for_setter("value"_a.none()), "Blocks in a cluster, or None.")
      .def_prop_rw(
          "block", [](const LaunchConfig& self) { return to_triple(self.block); },
          [](LaunchConfig& self, nb::handle value) { self.block = to_dim3(value, "block"); }, "Threads in a block.")
      .def_prop_rw(
          "shmem_size", [](const LaunchConfig& self) { return self.shmem_size; },
          [](LaunchConfig& self, nb::handle value) { self.shmem_size = to_shmem_size(value); },
          nb::for_setter("value"_a.none()),
          "Dynamic shared memory, in bytes a block. Any amount up to the GPU's limit works.")
      .def_prop_rw(
          "is_cooperative", [](const LaunchConfig& self) { return self.is_cooperative; },
          [](LaunchConfig& self, Truth value) { self.is_cooperative = value; }, nb::for_setter("value"_a.none()),
          "All blocks run at once, so that they may synchronise across the grid.")
      .def_prop_rw(
          "programmatic_stream_serialization",
          [](const LaunchConfig& self) { return self.programmatic_stream_serialization; },
          [](LaunchConfig& self, Truth value) { self.programmatic_stream_serialization = value; },
          nb::for_setter("value"_a.none()), "The kernel may start before the one ahead of it in the stream has ended.")
      .def("__eq__", equals<LaunchConfig>, "other"_a.none())
      .def("__hash__", [](const LaunchConfig& self) { return nb::hash(fields(self)); })
      .def("__reduce__",
           [](nb::handle_t<LaunchConfig> self) {
             return nb::make_tuple(self.type(), fields(expect<LaunchConfig>(self, "self")));
           })
      .def("__repr__", represent);
}

}  // namespace cupola::python
