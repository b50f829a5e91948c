#pragma once

#include "cupola/io/file.hpp"
#include "cupola/io/safetensors_header.hpp"
#include "cupola/memory/view.hpp"

namespace cupola::io {

/// Arrays by their names in a checkpoint.
using Tensors = std::map<std::string, StridedMemoryView>;

/// Which tensors `load_safetensors` loads, where to, and how.
struct SafetensorsOptions {
  /// By default the current GPU.
  std::optional<Device> device;
  /// The tensors to load; by default all.
  std::optional<std::vector<std::string>> names;
  FileOptions file;
  Progress progress;
  /// Arrays to fill, on any GPU or on the host, in place of new ones. Their names, shapes and types must be the
  /// checkpoint's. It may lack the name of a tied weight, which is the same memory as one that it has.
  std::optional<Tensors> into;
};

/// Loads a checkpoint onto a GPU. `path` is a safetensors file, the index of a sharded one, or a folder with either.
///
/// The tensors of a file are views of one allocation, each aligned to 256 bytes. Four-bit floats come in pairs along
/// the last axis, as PyTorch has them. Six-bit floats, and four-bit ones in rows of odd length, come as flat bytes.
Tensors load_safetensors(const std::filesystem::path& path, const SafetensorsOptions& options = {});

/// What else `save_safetensors` stores, and how it writes.
struct SaveOptions {
  std::map<std::string, std::string> metadata;
  FileOptions file;
  Progress progress;
};

/// Writes arrays, on any GPU or on the host, as one safetensors file. Until the whole file is written,
/// `path` keeps what it had. A file that replaces another is on the disk before it does so.
void save_safetensors(const std::filesystem::path& path, const Tensors& tensors, const SaveOptions& options = {});

}  // namespace cupola::io
