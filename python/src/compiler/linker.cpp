#include "cupola/compiler/linker.hpp"

#include "binding/classes.hpp"
#include "compiler/compiler.hpp"
#include "compiler/options.hpp"

namespace cupola::python {
namespace {

/// In Python the logs of a link that succeeded can be read after `close`.
struct LoggedLinker : Linker {
  using Linker::Linker;

  std::optional<std::string> last_error_log;
  std::optional<std::string> last_info_log;
};

void construct(LoggedLinker* self, const nb::args& object_codes, nb::handle options) {
  std::vector<ObjectCode> inputs;
  for (const nb::handle item : object_codes) {
    const ObjectCode* code = instance_of<ObjectCode>(item);
    if (!code) throw TypeError(concat("a Linker's inputs must be ObjectCode, not ", class_name(item)));
    inputs.push_back(*code);
  }
  new (self) LoggedLinker(std::move(inputs), linker_options(options));
}

ObjectCode link(LoggedLinker& self, nb::handle target_type) {
  const Linker held = self;
  self.last_error_log = self.last_info_log = std::nullopt;
  ObjectCode code = held.link(to_code_type(target_type));
  self.last_error_log = held.error_log();
  self.last_info_log = code.info().log;
  return code;
}

}  // namespace

void bind_linker(nb::module_& module) {
  nb::class_<LoggedLinker> type(module, "Linker", nb::is_weak_referenceable(),
                                "Links relocatable code into one image, which keeps its names and signatures.");
  def_closing(type);
  forbid_pickling(type, "pickle its inputs, or its result");
  type.def("__init__", construct, "object_codes"_a, "options"_a = nb::none(),
           "`options` is a LinkerOptions or a dict of its fields.")
      .def("link", link, "target_type"_a.none() = "cubin",
           "Link to a 'cubin' or, from inputs that are all LTO-IR, to 'ptx'.")
      .def("__repr__", [](const LoggedLinker& self) { return self.is_closed() ? "<Linker closed>" : "<Linker>"; })
      .def(
          "get_error_log",
          [](const LoggedLinker& self) {
            return to_readable(self.last_error_log ? *self.last_error_log : self.error_log());
          },
          "The errors of the latest link.")
      .def(
          "get_info_log",
          [](const LoggedLinker& self) {
            return to_readable(self.last_info_log ? *self.last_info_log : self.info_log());
          },
          "The remarks of the latest link.")
      .def_prop_ro(
          "handle",
          [](const LoggedLinker& self) -> nb::object {
            const auto address = reinterpret_cast<std::uintptr_t>(self.handle());
            return Linker::default_backend() == Backend::driver ? nb::object(driver_handle<"CUlinkState">(address))
                                                                : nb::int_(address);
          },
          "The nvJitLinkHandle, as an int, or the CUlinkState.");
  def_class_method(
      type, "which_backend",
      [](nb::handle /*unused*/) { return typing_enum("CompilerBackendType", to_string(Linker::default_backend())); },
      "nvJitLink where it is installed, and otherwise the driver.");
}

}  // namespace cupola::python
