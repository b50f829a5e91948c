#include "io/io.hpp"

#include "cupola/io/exit.hpp"
#include "cupola/io/support.hpp"

namespace cupola::python {
namespace {

void bind_support(nb::module_& module) {
  using io::Support;
  nb::class_<Support>(module, "Support", "What cuFile can do on this machine. File works whatever this says.")
      .def_prop_ro(
          "mode", [](const Support& self) { return describe(self.mode); },
          "\"direct\", \"compatibility\" or \"unsupported\".")
      .def_prop_ro(
          "reason", [](const Support& self) { return Utf8{self.reason}; }, "Why the machine has that mode, in words.")
      .def_ro("safe_to_open", &Support::safe_to_open, "False where merely opening cuFile would hang or do harm.")
      .def_ro("bar", &Support::bar, "The size of the GPU's BAR in words, with why it is 0 where it is.")
      .def("__repr__",
           [](const Support& self) { return Utf8{concat("<Support ", describe(self.mode), ": ", self.reason, '>')}; });
  module.def(
      "io_support",
      [](const std::optional<Device>& device) {
        return io::support(io::StorageFacts::read(device ? std::optional(device->id()) : std::nullopt));
      },
      "device"_a = nb::none(),
      "Say whether cuFile is direct, in compatibility mode or unsupported, without opening it.");
}

}  // namespace

Buffer to_file_memory(const Array& array, bool is_written) {
  ImportedBytes bytes = array.bytes(false);
  if (is_written && bytes.is_read_only) {
    throw TypeError(concat("cannot read a file into this ", class_name(array.object), ", which is read-only"));
  }
  return std::move(bytes.buffer);
}

void bind_io(nb::module_& module) {
  bind_support(module);
  bind_file(module);
  bind_safetensors(module);
  bind_cufile(module);
  module.def("_finish_writes", io::finish_writes, "status"_a, "Wait for the writes, and give the status to exit with.");
  module.def("_finish_writes_on_sigterm", io::finish_writes_on_sigterm, "Make SIGTERM wait for the writes.");
  module.def("io_pinned_bytes", io::pinned_bytes, "The pinned memory that all files share. It stays under 128 MiB.");
  module.def("io_release_pinned_memory", io::release_pinned_memory,
             "Free what is idle of that memory. The next transfer allocates it again.");
}

}  // namespace cupola::python
