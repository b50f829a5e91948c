#include "texture/tensor_map_quirks.hpp"

namespace cupola {
namespace {

/// Drivers before CUDA 13.2 mis-encode a small tensor that is not dense for Blackwell. Untried on that hardware.
constexpr struct {
  int fixed_in = 13020;
  int first_major = 10;
  int last_major = 12;
  std::uint64_t spans_under = 128 << 10;
  std::uint64_t bits = std::uint64_t{1} << 21;
} kSmallStrided;

bool is_small_and_strided(const TensorMapFacts& facts) {
  std::uint64_t span = facts.dims[0] * facts.element_size;
  bool dense = true;
  for (std::size_t axis = 1; axis < facts.dims.size() && span < kSmallStrided.spans_under; ++axis) {
    const std::uint64_t stride = facts.strides[axis - 1];
    dense = dense && stride == span;
    span += (facts.dims[axis] - 1) * stride;
  }
  return !dense && span < kSmallStrided.spans_under;
}

}  // namespace

std::uint64_t misencoded_bits(const TensorMapFacts& facts) {
  const int major = facts.compute_capability_major;
  const bool affected = facts.driver_version < kSmallStrided.fixed_in && major >= kSmallStrided.first_major &&
                        major <= kSmallStrided.last_major;
  return affected && is_small_and_strided(facts) ? kSmallStrided.bits : 0;
}

}  // namespace cupola
