#include "cupola/api/symbols.hpp"
#include "nvml/binding.hpp"

namespace cupola::python {

void bind_checkpoint(nb::module_& module);

namespace {

constinit Lazy nvml_error("cupola.bindings._errors", "nvml_error");

/// Raises the class of cupola.bindings.nvml for the status, so that one `except` serves both layers.
void translate(const std::exception_ptr& thrown, void* /*unused*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const NvmlError& error) {
    const nb::object exception = nvml_error.get()(error.code());
    exception.attr("args") = nb::make_tuple(to_readable(error.what()));
    exception.attr("call") = error.call();
    PyErr_SetObject(exception.type().ptr(), exception.ptr());
  }
}

void bind_versions(nb::module_& module) {
  module
      .def(
          "get_user_mode_driver_version", [] { return Version::from_cuda(api::driver_version()); },
          "The newest CUDA release that the driver runs, such as (13, 0).")
      .def(
          "get_kernel_mode_driver_version", [] { return to_tuple(system::kernel_driver_version()); },
          "The kernel module's version, such as (580, 65, 6).")
      .def(
          "get_nvml_version", [] { return to_tuple(system::nvml_version()); }, "NVML's own version.")
      .def("get_driver_branch", system::driver_branch, "The name of the driver's release branch.")
      .def("get_num_devices", system::gpu_count,
           "How many GPUs the machine has, whatever CUDA may see, or how many are emulated.")
      .def(
          "get_process_name",
          [](Unsigned<"pid"> pid) {
            return nb::steal<nb::str>(PyUnicode_DecodeFSDefault(system::process_name(pid).c_str()));
          },
          "pid"_a, "The program that a process runs.");
}

}  // namespace

void def_repr(nb::handle type, const char* names) {
  nb::cpp_function_def(
      [names](nb::handle self) {
        std::string text = concat("<", class_name(self));
        for (const std::string_view piece : split(names, ' ')) {
          const std::string name(piece);
          if (!name.empty()) text += concat(" ", name, "=", str_of(self.attr(name.c_str())));
        }
        return text + ">";
      },
      nb::scope(type), nb::name("__repr__"), nb::is_method());
}

unsigned to_unsigned(nb::handle value, const char* what) {
  try {
    return from_python<unsigned>(value, what);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_OverflowError)) throw;
    throw OverflowError(str_of(error.value()));
  }
}

}  // namespace cupola::python

NB_MODULE(_system, module) {
  using namespace cupola::python;
  // First, so that the translator below is asked before _core's, which takes any CudaError.
  nb::module_::import_("cupola._core");
  nb::register_exception_translator(translate);

  nb::class_<cupola::system::Device> device(
      module, "Device", nb::is_weak_referenceable(),
      "A GPU or MIG instance as NVML sees it, found by one of `index`, `uuid` and `pci_bus_id`.\n\n"
      "It starts no CUDA context, and its index need not be CUDA's. What a GPU lacks raises NotSupportedError.");
  bind_versions(module);
  bind_readings(module);
  bind_parts(module);
  bind_device(module, device);
  bind_events(module, device);
  bind_checkpoint(module);
  lock_functions(module.ptr());
}
