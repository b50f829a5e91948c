#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace cupola {

/// A shape or strides: a number for each axis.
using Extents = std::vector<std::int64_t>;

/// How an array's elements lie in memory. Strides and offsets count elements, and a negative axis counts from the end.
/// Making one checks that every offset fits in 63 bits.
class StridedLayout {
 public:
  static constexpr int kMaxDimensions = 64;

  /// What to take along one axis: `count` elements from `start`, `step` apart. Without `count` the axis is dropped.
  struct Slice {
    std::int64_t start = 0;
    std::optional<std::int64_t> count;
    std::int64_t step = 1;
  };

  /// Without strides it is in C order.
  StridedLayout(Extents shape, std::optional<Extents> strides, std::size_t itemsize, std::int64_t slice_offset = 0);
  /// From strides in bytes, which must be whole elements.
  static StridedLayout from_byte_strides(Extents shape, Extents strides, std::size_t itemsize);
  /// With no gaps. `order` lists the axes from the largest stride to the smallest; by default C order.
  static StridedLayout dense(Extents shape, std::size_t itemsize, const std::optional<Extents>& order = std::nullopt);

  /// The number of axes, which is 0 for a single element.
  int ndim() const noexcept { return static_cast<int>(shape_.size()); }
  /// How many elements lie along each axis.
  const Extents& shape() const noexcept { return shape_; }
  /// The step along each axis, in elements. Those of C order are filled in where none were given.
  const Extents& strides() const noexcept { return strides_; }
  /// The steps as NumPy counts them.
  Extents strides_in_bytes() const;
  /// Whether strides were given, rather than implied by C order.
  bool has_strides() const noexcept { return has_strides_; }
  /// The bytes of one element.
  std::size_t itemsize() const noexcept { return itemsize_; }
  /// Where the element at index zero is.
  std::int64_t slice_offset() const noexcept { return slice_offset_; }
  /// What to add to the base address to reach the element at index zero.
  std::int64_t slice_offset_in_bytes() const noexcept { return slice_offset_ * static_cast<std::int64_t>(itemsize_); }
  /// The number of elements.
  std::int64_t volume() const noexcept { return volume_; }
  /// The lowest and highest offset of any element; (0, -1) if there are none.
  std::pair<std::int64_t, std::int64_t> offset_bounds() const noexcept { return bounds_; }
  /// The size of an allocation that holds it. Throws if an offset is negative.
  std::size_t required_size_in_bytes() const;
  /// The axes from the largest stride to the smallest.
  Extents stride_order() const;

  /// Whether it has no gaps, with the last axis varying fastest. The slice offset does not matter.
  bool is_contiguous_c() const noexcept;
  /// Whether it has no gaps, with the first axis varying fastest.
  bool is_contiguous_f() const;
  /// Whether some order of the axes is contiguous.
  bool is_contiguous_any() const;
  /// Whether it fills an allocation exactly, from the first byte on.
  bool is_dense() const { return slice_offset_ == 0 && is_contiguous_any(); }
  /// Whether no two elements share an offset. It may be false for contrived strides that do not.
  bool is_unique() const;

  /// The same elements in C order under another shape, in which one extent may be -1. Throws if that needs a copy.
  StridedLayout reshaped(Extents shape) const;
  /// Axis `i` of the result is axis `order[i]` of this one.
  StridedLayout permuted(const Extents& order) const;
  /// Bit `i` is set where axis `i` can merge into the one before.
  std::uint64_t flattened_axis_mask() const noexcept;
  /// Merges the axes that can be merged and are in `mask`.
  StridedLayout flattened(std::uint64_t mask = UINT64_MAX) const;
  /// Without the axes of extent 1.
  StridedLayout squeezed() const;
  /// With axes of extent 1 at these places in the result.
  StridedLayout unsqueezed(const Extents& axes) const;
  /// Stretches axes of extent 1, and adds leading ones, with a stride of 0. The rules are NumPy's.
  StridedLayout broadcast_to(const Extents& shape) const;
  /// The same bytes as elements of another size, split or joined along `axis`. `address` must be aligned for them.
  StridedLayout repacked(std::size_t itemsize, std::uintptr_t address = 0, int axis = -1, bool keep_dim = true) const;
  /// The largest power of two up to `limit` that `repacked` takes.
  std::size_t max_compatible_itemsize(std::size_t limit = 16, std::uintptr_t address = 0, int axis = -1) const;
  /// Slices the leading axes.
  StridedLayout sliced(const std::vector<Slice>& slices) const;

  /// `axis` from 0 to `count` - 1. Throws if there is none.
  static int normal_axis(std::int64_t axis, int count);
  /// "(3, 4)".
  static std::string describe(const Extents& extents);

  friend bool operator==(const StridedLayout&, const StridedLayout&) = default;

 private:
  const char* repack_error(std::size_t itemsize, std::uintptr_t address, int axis) const;

  Extents shape_;
  Extents strides_;
  bool has_strides_;
  std::size_t itemsize_;
  std::int64_t slice_offset_;
  std::int64_t volume_;
  std::pair<std::int64_t, std::int64_t> bounds_{0, -1};
};

}  // namespace cupola
