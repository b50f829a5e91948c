// What cupola.torch and cupola.jax trace launches with.

#include "cupola/launch/tracing.hpp"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "array/libraries.hpp"
#include "launch/arguments.hpp"
#include "launch/launch.hpp"

namespace cupola::python {
namespace {

std::string key_of(nb::handle object) {
  if (const auto* module = instance_of<Module>(object)) return register_module(*module);
  if (const auto* all = instance_of<ModuleKernel>(object)) return register_kernel(*all);
  return register_kernel(expect<Kernel>(object, "kernel"));
}

/// torch.compile reads and guards an attribute that CPython defines, and cannot trace one of nanobind's.
PyGetSetDef key_attribute{"_key", [](PyObject* self, void*) { return guarded([&] { return nb::cast(key_of(self)); }); },
                          nullptr, "Its name in a traced graph.", nullptr};

std::pair<std::vector<bool>, std::string> effects_of(std::string_view key, int device, const nb::args& args) {
  Arguments arguments(nullptr, key.substr(key.find('/') + 1), items_of(args));
  const LaunchEffects effects = trace_effects(registered_kernel(key), arguments.finish(nullptr), Device(device));
  return {effects.is_written, effects.unseen_memory};
}

nb::bytes record(const Typed<"collections.abc.Callable[..., None]">& launcher, const nb::args& args) {
  const auto [kernel, shape, stream] = parts_of_launcher(launcher);
  if (!stream.is_none()) throw TypeError("a traced launch runs on its framework's stream, and takes no other");
  const std::string key = key_of(kernel);
  Arguments arguments(nullptr, std::string_view(key).substr(key.find('/') + 1), items_of(args));
  const std::string bytes = record_launch(key, shape.config, shape.over, arguments.finish(nullptr));
  return nb::bytes(bytes.data(), bytes.size());
}

}  // namespace

void bind_tracing(nb::module_& module) {
  using Sizes = std::vector<std::int64_t>;
  const nb::class_<AbstractArray> type(module, "_AbstractArray");
  register_argument<AbstractArray>();
  module
      .def("_abstract_array",
           [](std::string_view dtype, const Sizes& shape, const Sizes& strides, bool is_read_only) {
             return AbstractArray(DType::from_name(dtype), shape, strides, is_read_only);
           })
      .def("_registered_kernel", [](std::string_view key) { return RegisteredKernel(registered_kernel(key)); })
      .def("_is_kernel_of",
           [](std::string_view key, const std::string& name) {
             return registered_module(key).kind_of(name) == Module::Member::kernel;
           })
      .def("_has_torch_mode", has_torch_mode)
      .def("_trace_effects", effects_of)
      .def("_record_launch", record)
      .def(
          "_xla_handler", []()->Typed<"typing_extensions.CapsuleType"> {
            return checked(PyCapsule_New(xla_handler(), nullptr, nullptr));
          });
  for (const nb::handle each : {nb::type<Module>(), nb::type<Kernel>(), nb::type<ModuleKernel>()}) {
    each.attr("_key") = checked(PyDescr_NewGetSet(reinterpret_cast<PyTypeObject*>(each.ptr()), &key_attribute));
  }
  nb::module_::import_("cupola._tracing").attr("install")(module);
}

}  // namespace cupola::python
