#include "cupola/compiler/linker.hpp"

#include "compiler/compiler.hpp"

namespace cupola::python {

void bind_linker(nb::module_& module) {
  nb::class_<Linker> type(module, "Linker", nb::is_weak_referenceable(),
                          "Links relocatable code into one image, which keeps its names and signatures.");
  def_closing(type);
  forbid_pickling(type, "pickle its inputs, or its result");
  type.def(
          "__init__",
          [](Linker* self, const nb::args& inputs, LinkerOptions options) {
            new (self) Linker(from_python<std::vector<ObjectCode>>(inputs, "a Linker's inputs"), std::move(options));
          },
          "object_codes"_a, "options"_a = nb::none(),
          nb::sig("def __init__(self, *object_codes: ObjectCode, options: cupola.core._compiler.LinkerOptions | "
                  "dict[str, typing.Any] | None = None) -> None"),
          "`options` is a LinkerOptions or a dict of its fields.")
      .def("link", &Linker::link, "target_type"_a = "cubin",
           "Link to a 'cubin' or, from inputs that are all LTO-IR, to 'ptx'.")
      .def("__repr__", [](const Linker& self) { return self.is_closed() ? "<Linker closed>" : "<Linker>"; })
      .def(
          "get_error_log", [](const Linker& self) { return to_readable(self.error_log()); },
          "The errors of the latest link.")
      .def(
          "get_info_log", [](const Linker& self) { return to_readable(self.info_log()); },
          "The remarks of the latest link.")
      .def_prop_ro(
          "handle", [](const Linker& self)->Typed<"int | cupola.bindings.driver.CUlinkState"> {
            const auto address = reinterpret_cast<std::uintptr_t>(self.handle());
            return Linker::default_backend() == Backend::driver ? nb::object(driver_handle<"CUlinkState">(address))
                                                                : nb::int_(address);
          },
          "The nvJitLinkHandle, as an int, or the CUlinkState.");
  def_class_method(
      type, "which_backend", [](nb::type_object_t<Linker> /*unused*/) { return Linker::default_backend(); },
      "nvJitLink where it is installed, and otherwise the driver.");
}

}  // namespace cupola::python
