#pragma once

#include <vector>

#include "fake_driver/fake.hpp"

namespace fake {

struct Array : Object {
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  std::vector<char> bytes;
};

/// Enters a zeroed array in the ledger under `kind`.
CUarray add_array(const char* kind, const CUDA_ARRAY3D_DESCRIPTOR& shape);

}  // namespace fake
