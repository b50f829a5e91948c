#pragma once

#include <cstdint>
#include <span>

namespace cupola {

/// A tensor map as the driver was asked for it, and who was asked.
struct TensorMapFacts {
  /// As cuDriverGetVersion gives it.
  int driver_version;
  int compute_capability_major;
  std::uint64_t element_size;
  /// In elements, innermost first.
  std::span<const std::uint64_t> dims;
  /// In bytes, for each axis but the innermost.
  std::span<const std::uint64_t> strides;
};

/// The bits that the driver sets wrongly in the descriptor's second 64-bit word.
std::uint64_t misencoded_bits(const TensorMapFacts& facts);

}  // namespace cupola
