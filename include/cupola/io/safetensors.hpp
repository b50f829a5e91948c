#pragma once

#include "cupola/io/file.hpp"
#include "cupola/io/safetensors_header.hpp"
#include "cupola/memory/view.hpp"

namespace cupola::io {

/// Which tensors `load_safetensors` loads, where to, and how.
struct SafetensorsOptions {
  /// By default the current GPU.
  std::optional<Device> device;
  /// The tensors to load; by default all.
  std::optional<std::vector<std::string>> names;
  FileOptions file;
  Progress progress;
};

/// Loads a checkpoint onto a GPU. `path` is a safetensors file, the index of a sharded one, or a folder with either.
///
/// The tensors of a file are views of one allocation, each aligned to 256 bytes. Four-bit floats come in pairs along
/// the last axis, as PyTorch has them. Six-bit floats, and four-bit ones in rows of odd length, come as flat bytes.
std::map<std::string, StridedMemoryView> load_safetensors(const std::filesystem::path& path,
                                                          const SafetensorsOptions& options = {});

}  // namespace cupola::io
