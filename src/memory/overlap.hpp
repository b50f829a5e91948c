#pragma once

#include <cstddef>

#include "cupola/api/handles.hpp"

namespace cupola {

/// Throws ValueError where the two sides of a copy overlap, for the driver would then write wrong bytes. A copy onto
/// itself is harmless.
void check_apart(CUdeviceptr target, CUdeviceptr source, std::size_t size);

}  // namespace cupola
