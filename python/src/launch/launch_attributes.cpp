#include "launch/launch_attributes.hpp"

#include "array/import.hpp"
#include "cupola/memory/address.hpp"

namespace cupola::python {
namespace {

using Window = AccessPolicyWindow;

void construct_window(Window* self, const Array& memory, float hit_ratio, Arg<"hit_prop", AccessProperty> hit,
                      Arg<"miss_prop", AccessProperty> miss) {
  const StridedMemoryView view = memory.view(kLaterStream);
  if (!view.is_device_accessible()) throw ValueError("an AccessPolicyWindow needs memory that a GPU can reach");
  forbid_address(view.buffer());
  const auto [first, last] = view.layout().offset_bounds();
  const auto itemsize = static_cast<std::int64_t>(view.layout().itemsize());
  const CUdeviceptr start = view.ptr() + (first - view.layout().slice_offset()) * itemsize;
  new (self)
      Window{start, view.size() ? static_cast<std::size_t>((last - first + 1) * itemsize) : 0, hit_ratio, hit, miss};
}

nb::tuple fields(const Window& self) {
  return nb::make_tuple(self.base_ptr, self.num_bytes, self.hit_ratio, self.hit_prop, self.miss_prop);
}

}  // namespace

void bind_launch_attributes(nb::module_& module) {
  nb::class_<Window> window(module, "AccessPolicyWindow", nb::is_weak_referenceable(),
                            "Has the L2 cache treat the memory of an array apart. It is a hint: it keeps nothing "
                            "alive, and changes no result.\n\n"
                            "The share `hit_ratio` of it gets `hit_prop`, and the rest `miss_prop`. Set "
                            "`Device.persisting_l2_cache_size` first.");
  forbid_pickling(window, "it names addresses of this process");
  window
      .def("__init__", construct_window, "memory"_a, "hit_ratio"_a = 1.0, "hit_prop"_a = "persisting",
           "miss_prop"_a = "streaming")
      .def_ro("base_ptr", &Window::base_ptr, "Where the range starts.")
      .def_ro("num_bytes", &Window::num_bytes, "Its length.")
      .def_ro("hit_ratio", &Window::hit_ratio, "The share of it, from 0 to 1, that gets `hit_prop`.")
      .def_ro("hit_prop", &Window::hit_prop, "'normal', 'streaming' or 'persisting'.")
      .def_ro("miss_prop", &Window::miss_prop, "'normal' or 'streaming'.")
      .def("__eq__", equals<Window>, "other"_a.none())
      .def("__hash__", [](const Window& self) { return nb::hash(fields(self)); })
      .def("__repr__", [](const Window& self) {
        return nb::str("<AccessPolicyWindow base_ptr={:#x} num_bytes={} hit_ratio={:g} hit_prop={} miss_prop={}>")
            .format(*fields(self));
      });

  nb::class_<DeviceUpdatableNode> node(
      module, "DeviceUpdatableNode", nb::is_weak_referenceable(),
      "Where a captured launch leaves the handle through which kernels change its node.");
  forbid_pickling(node, "it belongs to this process");
  const auto handle = [](const DeviceUpdatableNode& self) { return reinterpret_cast<std::uintptr_t>(self.handle()); };
  node.def(nb::init<>())
      .def_prop_ro("handle", handle, "A cudaGraphDeviceNode_t, or 0 before the launch.")
      .def("__eq__", equals<DeviceUpdatableNode>, "other"_a.none())
      .def("__repr__", [=](const DeviceUpdatableNode& self) {
        return concat("<DeviceUpdatableNode handle=", hex(handle(self)), ">");
      });
}

}  // namespace cupola::python

cupola::MemSyncDomainMap nanobind::detail::type_caster<cupola::MemSyncDomainMap>::read(handle source,
                                                                                       const char* what) {
  const auto domains = cupola::python::from_python<std::vector<std::uint8_t>>(source, what);
  if (domains.size() != 2) throw cupola::ValueError(cupola::concat(what, " must be a pair, (standard, remote)"));
  return {domains[0], domains[1]};
}
