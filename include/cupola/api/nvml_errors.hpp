#pragma once

#include "cupola/support/error.hpp"

namespace cupola {

/// NVML failed. `code()` is its nvmlReturn_t.
class NvmlError : public CudaError {
 public:
  using CudaError::CudaError;
};

/// This GPU or driver does not have the reading or setting. Many are missing on any one GPU, so expect it.
class NvmlNotSupported : public NvmlError {
 public:
  using NvmlError::NvmlError;
};

}  // namespace cupola
