#include "cupola/io/safetensors.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/vector.h>

#include "io/io.hpp"

namespace cupola::python {
namespace {

using Weights = Typed<"cupola._types.Weights">;
using Metadata = std::map<std::string, std::string>;

io::Tensors to_tensors(const Weights& given, const char* what) {
  const nb::object mapping = nb::hasattr(given, "state_dict") ? given.attr("state_dict")() : nb::object(given);
  if (!nb::hasattr(mapping, "items")) refuse_type(mapping, what, "a dict of arrays, or have state_dict()");
  io::Tensors tensors;
  for (const nb::handle item : mapping.attr("items")()) {
    const auto name = from_python<std::string>(item[0], "a tensor's name");
    const std::string label = concat("tensor \"", name, '"');
    const Array array = from_python<Array>(item[1], label.c_str());
    try {
      tensors.emplace(name, array.view(kLaterStream));
    } catch (const nb::builtin_exception& error) {
      throw nb::builtin_exception(error.type(), concat(label, ": ", error.what()).c_str());
    }
  }
  return tensors;
}

Metadata to_metadata(nb::handle given) {
  Metadata metadata;
  if (given.is_none()) return metadata;
  if (!nb::hasattr(given, "items")) refuse_type(given, "metadata", "a dict of strings");
  for (const nb::handle item : given.attr("items")()) {
    const auto key = from_python<std::string>(item[0], "a key of metadata");
    metadata[key] = from_python<std::string>(item[1], concat("metadata[\"", key, "\"]").c_str());
  }
  return metadata;
}

io::Tensors load(const FilePath& path, const std::optional<Device>& device,
                 const std::optional<std::vector<std::string>>& names, const Weights& into, io::Backend backend,
                 std::optional<bool> direct, std::optional<int> threads, const io::Progress& progress) {
  io::SafetensorsOptions options{device, names, {backend, direct, threads}, progress};
  if (!into.is_none()) options.into = to_tensors(into, "into");
  return io::load_safetensors(path, options);
}

void save(const FilePath& path, const Weights& tensors,
          const Typed<"collections.abc.Mapping[str, str] | None">& metadata, io::Backend backend,
          std::optional<bool> direct, std::optional<int> threads, const io::Progress& progress) {
  io::save_safetensors(path, to_tensors(tensors, "tensors"),
                       {to_metadata(metadata), {backend, direct, threads}, progress});
}

}  // namespace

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
  module.def("load_safetensors", load, "path"_a, "device"_a = nb::none(), nb::kw_only(), "names"_a = nb::none(),
             "into"_a = nb::none(), "backend"_a = "auto", "direct"_a = nb::none(), "threads"_a = nb::none(),
             "progress"_a = nb::none(),
             "Load a checkpoint onto a GPU, as views by name that `torch.from_dlpack` takes.\n\n"
             "`path` is a safetensors file, the index of a sharded one, or a folder with either. With `into`, a model "
             "or a dict of arrays, it fills those, once every name, shape and type has been checked.");
  module.def("save_safetensors", save, "path"_a, "tensors"_a, "metadata"_a = nb::none(), nb::kw_only(),
             "backend"_a = "auto", "direct"_a = nb::none(), "threads"_a = nb::none(), "progress"_a = nb::none(),
             "Save a model, or a dict of arrays. Until the whole file is written, `path` keeps what it had.");
}

}  // namespace cupola::python
