#pragma once

#include <exception>

#include "api/driver.hpp"

namespace cupola::api {

/// Throws `error`, which says why the driver refuses a call or would. The driver's own error is nested in it, and
/// Python raises one that is of both types, since programs for cuda.core catch a CUDAError.
template <class Explanation>
[[noreturn]] void throw_explained(const Explanation& error, CUresult status = CUDA_ERROR_INVALID_VALUE) {
  try {
    throw_status(status, "", error.what());
  } catch (const CudaError&) {
    std::throw_with_nested(error);
  }
}

}  // namespace cupola::api
