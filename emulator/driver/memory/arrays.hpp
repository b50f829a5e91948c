#pragma once

#include <vector>

#include "driver/memory/allocations.hpp"

namespace cupola::emulator::driver {

/// Its rows are packed, in memory that only textures, surfaces and copies are given.
struct Array : Object {
  ~Array() override;

  CUDA_ARRAY3D_DESCRIPTOR shape{};
  Pitched memory;
  /// The width is in bytes.
  Extent extent;
  std::shared_ptr<void> accounting;
};

struct Mipmap : Object {
  ~Mipmap() override;

  std::vector<CUarray> levels;
};

/// The bytes of one channel.
unsigned format_size(CUarray_format format);
/// `kind` is as for `add_object`.
CUarray add_array(const char* kind, const CUDA_ARRAY3D_DESCRIPTOR& shape);

}  // namespace cupola::emulator::driver
