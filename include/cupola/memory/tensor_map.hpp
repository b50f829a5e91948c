#pragma once

#include "cupola/memory/view.hpp"

using CUtensorMap = struct CUtensorMap_st;

namespace cupola {

// The enums have the driver's numbers. Every list here is in the view's order, with the innermost axis last.

// clang-format off
/// What the copy engine takes the elements for. The `ftz` types flush subnormal numbers to zero.
enum class TensorMapDataType {
  uint8, uint16, uint32, int32, uint64, int64, float16, float32, float64, bfloat16, float32_ftz, tfloat32, tfloat32_ftz,
};
// clang-format on
/// For tensors whose channels are stored in groups of 16 or 32 bytes, as in NC/8HWC8.
enum class TensorMapInterleave { none, bytes_16, bytes_32 };
/// Shuffles a tile's rows in shared memory, against bank conflicts. A row must be no longer than the size named.
enum class TensorMapSwizzle { none, bytes_32, bytes_64, bytes_128 };
/// In what units L2 is filled from the GPU's memory while a tile is fetched.
enum class TensorMapL2Promotion { none, bytes_64, bytes_128, bytes_256 };
/// What is read outside the tensor: zero, or a NaN that tensor cores take as zero.
enum class TensorMapOobFill { zero, nan };

/// The element type that stands for `type`. Types that the copy engine does not know move as unsigned bits.
TensorMapDataType tensor_map_data_type(DType type);

/// What all kinds of tensor map may be given.
struct TensorMapOptions {
  /// Takes every n-th element along each axis, from 1 to 8. By default all are taken.
  Extents element_strides;
  /// By default the view's. With another size, the innermost axis is divided anew into elements of this one.
  std::optional<TensorMapDataType> data_type;
  TensorMapInterleave interleave = TensorMapInterleave::none;
  TensorMapSwizzle swizzle = TensorMapSwizzle::none;
  TensorMapL2Promotion l2_promotion = TensorMapL2Promotion::none;
  TensorMapOobFill oob_fill = TensorMapOobFill::zero;
};

/// The windows of a convolution over a tensor laid out as N[D][H]WC.
struct Im2col {
  /// How far the box of window positions lies from each end of each spatial axis.
  Extents lower_corner, upper_corner;
  std::int64_t channels_per_pixel;
  std::int64_t pixels_per_column;
};

/// Tells the copy engine (TMA) of compute capability 9.0 and later how to move tiles of a tensor. A kernel takes it as
/// `const __grid_constant__ CUtensorMap`. It keeps the tensor alive. What breaks the engine's rules throws ValueError.
class TensorMapDescriptor {
 public:
  /// Tiles of `box_dim` elements.
  static TensorMapDescriptor tiled(const StridedMemoryView& view, const Extents& box_dim,
                                   const TensorMapOptions& options = {});
  /// Gathers a convolution's windows into columns as it copies. The tensor has three to five axes.
  static TensorMapDescriptor im2col(const StridedMemoryView& view, const Im2col& windows,
                                    const TensorMapOptions& options = {});
  /// Windows along the width alone, so each corner is one number. It needs compute capability 10.0 and a swizzle of 64
  /// or 128 bytes. With `w128` a column has 128 pixels, whatever `pixels_per_column` is.
  static TensorMapDescriptor im2col_wide(const StridedMemoryView& view, const Im2col& windows, bool w128,
                                         const TensorMapOptions& options);

  /// Points this copy at other memory, keeping its shape and strides. Launches already queued are not changed.
  void replace_address(const StridedMemoryView& view);

  /// The GPU that holds the tensor.
  Device device() const noexcept;
  /// Its tensor, for the order and lifetime of a launch.
  Operand operand() const;
  /// The 128 bytes that a kernel receives.
  const CUtensorMap& handle() const noexcept;
  /// "tiled, 64 x 64 float32, box 16 x 16".
  const std::string& string() const noexcept;

  struct State;
  /// Keeps the tensor alive, for whatever depends on it.
  const std::shared_ptr<const State>& share() const noexcept { return state_; }

 private:
  explicit TensorMapDescriptor(std::shared_ptr<const State> state) noexcept : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace cupola
