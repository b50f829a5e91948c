#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "cupola/array/dtype.hpp"

namespace cupola::io {

/// One tensor of a safetensors file.
struct TensorEntry {
  std::string name;
  /// The format's name for the type, such as "BF16", and the shape as the file gives it.
  std::string dtype;
  std::vector<std::int64_t> shape;
  /// Where its bytes are, from the start of the file.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// What a safetensors file says about itself.
struct SafetensorsHeader {
  /// The format's own limit.
  static constexpr std::uint64_t kLargest = 100'000'000;

  /// Reads and checks it. Throws ValueError where it is cut off, too large, or its ranges do not tile the file.
  static SafetensorsHeader read(const std::filesystem::path& path);

  /// In the order of their bytes.
  std::vector<TensorEntry> tensors;
  std::map<std::string, std::string> metadata;
};

}  // namespace cupola::io
