#include "io/io.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

#include "cupola/io/exit.hpp"
#include "cupola/io/safetensors.hpp"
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

void bind_safetensors(nb::module_& module) {
  using io::SafetensorsHeader;
  using io::TensorEntry;
  nb::class_<TensorEntry>(module, "TensorEntry", "One tensor of a safetensors file.")
      .def_ro("name", &TensorEntry::name, "The key that load_safetensors gives it under.")
      .def_ro("dtype", &TensorEntry::dtype, "The format's name for its type, such as \"BF16\".")
      .def_ro("shape", &TensorEntry::shape, "Its shape, as the file gives it.")
      .def_ro("offset", &TensorEntry::offset, "Where its bytes start in the file.")
      .def_ro("size", &TensorEntry::size, "How many bytes it has.");
  // The members are converted once. A conversion for each use would make a loop over their indexes quadratic.
  nb::class_<SafetensorsHeader>(module, "SafetensorsHeader", nb::dynamic_attr(),
                                "What a safetensors file says about itself.")
      .def_static(
          "read", [](const FilePath& path) { return SafetensorsHeader::read(path); }, "path"_a,
          "Read and check a file's header. It needs no GPU.")
      .def_prop_ro("tensors", cached<SafetensorsHeader>("tensors", &SafetensorsHeader::tensors),
                   "The tensors, in the order of their bytes.")
      .def_prop_ro("metadata", cached<SafetensorsHeader>("metadata", &SafetensorsHeader::metadata),
                   "The texts that the writer added.");
  module.def(
      "load_safetensors",
      [](const FilePath& path, const std::optional<Device>& device,
         const std::optional<std::vector<std::string>>& names, io::Backend backend, std::optional<bool> direct,
         std::optional<int> threads, const io::Progress& progress) {
        return io::load_safetensors(path, {device, names, {backend, direct, threads}, progress});
      },
      "path"_a, "device"_a = nb::none(), nb::kw_only(), "names"_a = nb::none(), "backend"_a = "auto",
      "direct"_a = nb::none(), "threads"_a = nb::none(), "progress"_a = nb::none(),
      "Load a checkpoint onto a GPU, as views by name that `torch.from_dlpack` takes.\n\n"
      "`path` is a safetensors file, the index of a sharded one, or a folder with either.");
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
