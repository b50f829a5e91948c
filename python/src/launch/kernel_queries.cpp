#include <climits>

#include "binding/classes.hpp"
#include "cupola/launch/kernel_attributes.hpp"
#include "cupola/launch/occupancy.hpp"
#include "launch/launch.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {
namespace {

constinit Lazy parameter_type("cupola.core._kernel_records", "ParamInfo");
constinit Lazy suggestion_type("cupola.core._kernel_records", "MaxPotentialBlockSizeOccupancyResult");

void bind_attributes(nb::module_& module) {
  nb::class_<KernelAttributes> type(module, "KernelAttributes", nb::is_weak_referenceable(),
                                    "What a kernel uses and allows on the current GPU. `[device]` gives another's.");
  forbid_construction(type, "use Kernel.attributes");
  forbid_pickling(type, "read its values and pickle those");
  type.def("__repr__", [](nb::handle) { return "<KernelAttributes>"; });
  type.def(
      "__getitem__", [](const KernelAttributes& self, nb::handle device) { return self.on(to_device(device)); },
      "device"_a.none());
#define CUPOLA_KERNEL_ATTRIBUTE(kind, name, attribute, text) type.def_prop_ro(#name, &KernelAttributes::name, text);
#include "cupola/launch/kernel_attributes.inc"
}

std::uintptr_t state_of(const Kernel& kernel) { return reinterpret_cast<std::uintptr_t>(kernel.share().get()); }

int to_int(nb::handle value, const char* what) { return static_cast<int>(to_integer(value, what, INT_MIN, INT_MAX)); }

int max_active_blocks(const KernelOccupancy& self, nb::handle block_size, nb::handle shared) {
  return self.max_active_blocks_per_multiprocessor(to_int(block_size, "block_size"),
                                                   to_integer(shared, "dynamic_shared_memory_size", 0, LLONG_MAX));
}

std::size_t available_shared_memory(const KernelOccupancy& self, nb::handle blocks, nb::handle block_size) {
  return self.available_dynamic_shared_memory_per_block(to_int(blocks, "num_blocks_per_multiprocessor"),
                                                        to_int(block_size, "block_size"));
}

nb::object max_potential_block_size(const KernelOccupancy& self, nb::handle needed, nb::handle block_size_limit) {
  const int limit = to_int(block_size_limit, "block_size_limit");
  constexpr const char* kWhat = "dynamic_shared_memory_needed";
  BlockSizeSuggestion best;
  if (class_name(needed) == "CUoccupancyB2DSize") {
    best = self.max_potential_block_size_with(
        reinterpret_cast<KernelOccupancy::SharedMemoryOfBlock>(to_address(needed, kWhat)), limit);
  } else {
    best = self.max_potential_block_size(to_integer(needed, kWhat, 0, LLONG_MAX), limit);
  }
  return suggestion_type.get()(best.min_grid_size, best.max_block_size);
}

void bind_occupancy(nb::module_& module) {
  nb::class_<KernelOccupancy> type(module, "KernelOccupancy", nb::is_weak_referenceable(),
                                   "How much of a kernel fits on the current GPU.");
  forbid_construction(type, "use Kernel.occupancy");
  forbid_pickling(type, "read its values and pickle those");
  type.def("__repr__", [](nb::handle) { return "<KernelOccupancy>"; });
  const auto of_clusters = [](auto method) {
    return [method](const KernelOccupancy& self, nb::handle config, nb::handle stream) {
      return (self.*method)(expect<LaunchConfig>(config, "config"), to_stream(stream));
    };
  };
  type.def("max_active_blocks_per_multiprocessor", max_active_blocks, "block_size"_a,
           "dynamic_shared_memory_size"_a = 0, "How many such blocks a multiprocessor can hold at once.")
      .def("max_potential_block_size", max_potential_block_size, "dynamic_shared_memory_needed"_a = 0,
           "block_size_limit"_a = 0,
           "The grid and block that fill the GPU best. The shared memory is in bytes, or a CUoccupancyB2DSize.")
      .def("available_dynamic_shared_memory_per_block", available_shared_memory, "num_blocks_per_multiprocessor"_a,
           "block_size"_a, "The bytes that each block can have with that many resident.")
      .def("max_potential_cluster_size", of_clusters(&KernelOccupancy::max_potential_cluster_size), "config"_a,
           nb::kw_only(), "stream"_a.none(), "The most blocks that a cluster of this launch could have.")
      .def("max_active_clusters", of_clusters(&KernelOccupancy::max_active_clusters), "config"_a, nb::kw_only(),
           "stream"_a.none(), "How many of this launch's clusters can run at once.");
}

nb::typed<nb::list, nb::any> arguments_info(const Kernel& self) {
  nb::list info;
  for (const Parameter& parameter : self.signature().parameters())
    info.append(parameter_type.get()(parameter.offset, parameter.size));
  return info;
}

}  // namespace

void bind_kernel_queries(nb::module_& module) {
  bind_attributes(module);
  bind_occupancy(module);
  extend<Kernel>()
      .def_prop_ro(
          "attributes", [](const Kernel& self) { return the_same(KernelAttributes(self), state_of(self)); },
          "Its registers, memory and limits.")
      .def_prop_ro(
          "occupancy", [](const Kernel& self) { return the_same(KernelOccupancy(self), state_of(self)); },
          "How much of it fits on a GPU.")
      .def_prop_ro(
          "num_arguments", [](const Kernel& self) { return self.signature().parameters().size(); },
          "How many parameters it has.")
      .def_prop_ro("arguments_info", arguments_info, "The offset and size of each parameter.");
}

}  // namespace cupola::python
