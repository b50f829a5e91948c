#pragma once

#include "cupola/tune/autotune.hpp"

namespace cupola {

/// An array's elements on the host, in C order.
struct HostArray {
  static HostArray of(const StridedMemoryView& view);

  DType dtype;
  std::size_t itemsize;
  std::string bytes;
};

/// Says where `found` is further from `expected` than the options allow, or is empty. Numbers may be of two types.
/// Throws ValueError unless the two have as many elements, or else as many bytes where a type is not known.
std::string find_difference(const HostArray& found, const HostArray& expected, const TuningOptions& options);

}  // namespace cupola
