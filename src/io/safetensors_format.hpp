#pragma once

#include "cupola/io/safetensors.hpp"
#include "io/engine/open_file.hpp"

namespace cupola::io {

SafetensorsHeader read_header(const OpenFile& file);

/// The type of a dtype's name in the format. It is opaque for an unknown name.
DType safetensors_dtype(std::string_view name);

/// The type and shape of the array that stands for a tensor of the file.
std::pair<DType, Extents> array_type(const TensorEntry& tensor);
/// The reverse, with no offset yet. Throws TypeError for a type that the format lacks.
TensorEntry entry_for(const std::string& name, const StridedMemoryView& array);

/// A file of a checkpoint.
struct Shard {
  std::filesystem::path path;
  /// The tensors that the index puts there. Empty where there is no index, which means all of them.
  std::vector<std::string> tensors;
};

/// The files behind `path`, which is a safetensors file, an index of shards, or a folder with either.
std::vector<Shard> find_shards(const std::filesystem::path& path);

}  // namespace cupola::io
