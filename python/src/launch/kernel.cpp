// Kernel, with its attributes and occupancy.

#include <nanobind/stl/variant.h>

#include "cupola/launch/kernel_attributes.hpp"
#include "cupola/launch/occupancy.hpp"
#include "launch/launch.hpp"

namespace cupola::python {
namespace {

constinit Lazy parameter_type("cupola.core._kernel_records", "ParamInfo");
constinit Lazy suggestion_type("cupola.core._kernel_records", "MaxPotentialBlockSizeOccupancyResult");
constexpr const char* kNotPickled = "read its values and pickle those";

void bind_attributes(nb::module_& module) {
  auto type = bind_class<KernelAttributes>(
      module, "KernelAttributes", "What a kernel uses and allows on the current GPU. `[device]` gives another's.",
      "use Kernel.attributes", kNotPickled);
  type.def("__repr__", [](nb::handle) { return "<KernelAttributes>"; })
      .def("__getitem__", &KernelAttributes::on, "device"_a.none());
#define CUPOLA_KERNEL_ATTRIBUTE(kind, name, attribute, text) type.def_prop_ro(#name, &KernelAttributes::name, text);
#include "cupola/launch/kernel_attributes.inc"
}

int max_active_blocks(const KernelOccupancy& self, Arg<"block_size", int> block_size,
                      Arg<"dynamic_shared_memory_size", std::size_t> shared) {
  return self.max_active_blocks_per_multiprocessor(block_size, shared);
}

std::size_t available_shared_memory(const KernelOccupancy& self, Arg<"num_blocks_per_multiprocessor", int> blocks,
                                    Arg<"block_size", int> block_size) {
  return self.available_dynamic_shared_memory_per_block(blocks, block_size);
}

/// cuda.core takes the function's address as `_ptr=`. Without that the value lies within the object.
KernelOccupancy::SharedMemoryOfBlock function_in(nb::handle wrapper, const char* what) {
  const auto place = from_python<Address>(wrapper.attr("getPtr")(), what);
  const auto size = static_cast<std::uintptr_t>(Py_TYPE(wrapper.ptr())->tp_basicsize);
  const bool holds_value = place.value - reinterpret_cast<std::uintptr_t>(wrapper.ptr()) < size;
  return (holds_value ? from_python<Address>(wrapper, what) : place).as<KernelOccupancy::SharedMemoryOfBlock>();
}

Typed<"cupola.core._kernel_records.MaxPotentialBlockSizeOccupancyResult"> max_potential_block_size(
    const KernelOccupancy& self, const Typed<"int | cupola.bindings.driver.CUoccupancyB2DSize">& needed,
    Arg<"block_size_limit", int> limit) {
  constexpr const char* kWhat = "dynamic_shared_memory_needed";
  const BlockSizeSuggestion best = class_name(needed) == "CUoccupancyB2DSize"
                                       ? self.max_potential_block_size_with(function_in(needed, kWhat), limit)
                                       : self.max_potential_block_size(from_python<std::size_t>(needed, kWhat), limit);
  return suggestion_type.get()(best.min_grid_size, best.max_block_size);
}

void bind_occupancy(nb::module_& module) {
  bind_class<KernelOccupancy>(module, "KernelOccupancy", "How much of a kernel fits on the current GPU.",
                              "use Kernel.occupancy", kNotPickled)
      .def("__repr__", [](nb::handle) { return "<KernelOccupancy>"; })
      .def("max_active_blocks_per_multiprocessor", max_active_blocks, "block_size"_a,
           "dynamic_shared_memory_size"_a = 0, "How many such blocks a multiprocessor can hold at once.")
      .def("max_potential_block_size", max_potential_block_size, "dynamic_shared_memory_needed"_a = 0,
           "block_size_limit"_a = 0,
           "The grid and block that fill the GPU best. The shared memory is in bytes, or a CUoccupancyB2DSize.")
      .def("available_dynamic_shared_memory_per_block", available_shared_memory, "num_blocks_per_multiprocessor"_a,
           "block_size"_a, "The bytes that each block can have with that many resident.")
      .def("max_potential_cluster_size", &KernelOccupancy::max_potential_cluster_size, "config"_a, nb::kw_only(),
           "stream"_a, "The most blocks that a cluster of this launch could have.")
      .def("max_active_clusters", &KernelOccupancy::max_active_clusters, "config"_a, nb::kw_only(), "stream"_a,
           "How many of this launch's clusters can run at once.");
}

template <class Query>
auto query(const char* name) {
  return cached<Kernel>(name, [](const Kernel& self) { return Query(self); });
}

Typed<"list[cupola.core._kernel_records.ParamInfo]"> arguments_info(const Kernel& self) {
  nb::list info;
  for (const Parameter& parameter : self.signature().parameters())
    info.append(parameter_type.get()(parameter.offset, parameter.size));
  return info;
}

DriverHandle<"CUkernel"> kernel_handle(const Kernel& self) {
  // Python cannot tell how long the number is used.
  if (const auto& code = self.code()) code->keep_loaded();
  return driver_handle<"CUkernel">(self.id());
}

Kernel get_kernel(const ObjectCode& self, const std::variant<std::string, nb::bytes>& name) {
  const auto* bytes = std::get_if<nb::bytes>(&name);
  return {self, bytes ? std::string(bytes->c_str(), bytes->size()) : std::get<std::string>(name)};
}

}  // namespace

void bind_kernel(nb::module_& module) {
  bind_attributes(module);
  bind_occupancy(module);
  nb::class_<Kernel> type(
      module, "Kernel", nb::is_weak_referenceable(), nb::dynamic_attr(),
      "A function that the GPU can run. Launch it with `launch`, or as `kernel[grid, block](*args)`.");
  forbid_construction(type, "use cupola.kernel or ObjectCode.get_kernel");
  def_identity(type);
  const auto from_handle = [](Address handle, const Arg<"mod", std::optional<ObjectCode>>& code) {
    return Kernel::borrow(handle.as<CUkernel>(), code);
  };
  type.def_static("from_handle", from_handle, "handle"_a, "mod"_a = nb::none(),
                  "Wrap a CUkernel. Its ObjectCode is kept loaded and supplies the parameters' types.\n"
                  "That is `mod`, which can be left out where Cupola loaded the code.")
      .def_prop_ro("name", &Kernel::name, "Its name in the source, such as 'saxpy<float>'.")
      .def_prop_ro(
          "signature", [](const Kernel& self) { return self.signature().string(); },
          "What launches are checked against, such as 'fill(float*, float, int)'.")
      .def_prop_ro("handle", kernel_handle, "The CUkernel. Once it has been asked for, its code stays loaded.")
      .def_prop_ro("_handle", kernel_handle)
      .def_prop_ro("attributes", query<KernelAttributes>("attributes"), "Its registers, memory and limits.")
      .def_prop_ro("occupancy", query<KernelOccupancy>("occupancy"), "How much of it fits on a GPU.")
      .def_prop_ro(
          "num_arguments", [](const Kernel& self) { return self.signature().parameters().size(); },
          "How many parameters it has.")
      .def_prop_ro("arguments_info", arguments_info, "The offset and size of each parameter.");
  extend<ObjectCode>().def("get_kernel", get_kernel, "name"_a,
                           "The kernel with this symbol, name expression, or name in the source. It loads the code.");
}

}  // namespace cupola::python
