// Layouts made from other layouts.

#include <algorithm>
#include <bit>

#include "array/layout_math.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

/// The axes of a layout in the making.
struct Axes {
  void add(std::int64_t extent, std::int64_t stride) {
    shape.push_back(extent);
    strides.push_back(stride);
  }

  /// Strides mean nothing where there are no elements, and are made 0.
  StridedLayout finish(std::size_t itemsize, std::int64_t offset) {
    if (volume_of(shape) == 0) return StridedLayout::dense(std::move(shape), itemsize);
    return {std::move(shape), std::move(strides), itemsize, offset};
  }

  Extents shape;
  Extents strides;
};

}  // namespace

StridedLayout StridedLayout::reshaped(Extents shape) const {
  shape = inferred(std::move(shape), volume_);
  if (volume_of(shape) != volume_) {
    throw ValueError(concat("shape ", describe(shape), " has another volume than ", describe(shape_)));
  }
  Axes result{shape, Extents(shape.size())};
  if (volume_ == 0) return result.finish(itemsize_, 0);
  // Each run of memory is dealt out to the new axes, from the right.
  const StridedLayout runs = squeezed().flattened();
  int run = runs.ndim() - 1;
  std::int64_t left = runs.shape_[run];
  std::int64_t stride = runs.strides_[run];
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (left == 1 && shape[axis] != 1) {
      left = runs.shape_[--run];
      stride = runs.strides_[run];
    }
    if (left % shape[axis] != 0) {
      throw ValueError(concat("strides ", describe(strides_), " are incompatible with the new shape ", describe(shape),
                              " without a copy"));
    }
    result.strides[axis] = stride;
    stride = checked_product(stride, shape[axis]);
    left /= shape[axis];
  }
  return result.finish(itemsize_, slice_offset_);
}

StridedLayout StridedLayout::permuted(const Extents& order) const {
  Axes result;
  for (const std::int64_t axis : permutation(order, ndim())) result.add(shape_[axis], strides_[axis]);
  return {result.shape, result.strides, itemsize_, slice_offset_};
}

std::uint64_t StridedLayout::flattened_axis_mask() const noexcept {
  std::uint64_t mask = 0;
  for (int axis = 1; axis < ndim(); ++axis) {
    std::int64_t span = 0;
    if (!__builtin_mul_overflow(strides_[axis], shape_[axis], &span) && span == strides_[axis - 1]) {
      mask |= std::uint64_t{1} << axis;
    }
  }
  return mask;
}

StridedLayout StridedLayout::flattened(std::uint64_t mask) const {
  mask &= flattened_axis_mask();
  Axes result;
  if (ndim() == 0) result.add(1, 1);
  for (int axis = 0; axis < ndim(); ++axis) {
    if (mask >> axis & 1) {
      result.shape.back() = checked_product(result.shape.back(), shape_[axis]);
      result.strides.back() = strides_[axis];
    } else {
      result.add(shape_[axis], strides_[axis]);
    }
  }
  return {result.shape, result.strides, itemsize_, slice_offset_};
}

StridedLayout StridedLayout::squeezed() const {
  if (volume_ == 0) return dense({0}, itemsize_);
  Axes result;
  for (int axis = 0; axis < ndim(); ++axis) {
    if (shape_[axis] != 1) result.add(shape_[axis], strides_[axis]);
  }
  return result.finish(itemsize_, slice_offset_);
}

StridedLayout StridedLayout::unsqueezed(const Extents& axes) const {
  if (axes.empty()) return *this;
  const int count = ndim() + static_cast<int>(axes.size());
  std::vector<bool> added(count);
  for (const std::int64_t given : axes) {
    const int axis = normal_axis(given, count);
    if (added[axis]) throw ValueError(concat("axis ", axis, " appears more than once in ", describe(axes)));
    added[axis] = true;
  }
  Axes result;
  int old = 0;
  for (const bool is_new : added) {
    if (!is_new) {
      result.add(shape_[old], strides_[old]);
      ++old;
    } else if (old < ndim()) {
      result.add(1, checked_product(shape_[old], strides_[old]));
    } else {
      result.add(1, old ? strides_.back() : 1);
    }
  }
  return {result.shape, result.strides, itemsize_, slice_offset_};
}

StridedLayout StridedLayout::broadcast_to(const Extents& shape) const {
  const auto refuse = [&] {
    return ValueError(concat("shape ", describe(shape_), " cannot be broadcast to ", describe(shape)));
  };
  if (shape.size() < shape_.size()) throw refuse();
  Extents strides(shape.size());
  for (std::size_t old = 0, axis = shape.size() - shape_.size(); old < shape_.size(); ++old, ++axis) {
    if (shape_[old] != shape[axis] && shape_[old] != 1) throw refuse();
    if (shape_[old] == shape[axis]) strides[axis] = strides_[old];
  }
  return {shape, strides, itemsize_, slice_offset_};
}

const char* StridedLayout::repack_error(std::size_t itemsize, std::uintptr_t address, int axis) const {
  if (itemsize == 0 || itemsize > INT32_MAX || std::max(itemsize, itemsize_) % std::min(itemsize, itemsize_) != 0) {
    return "one itemsize must be a multiple of the other";
  }
  if (shape_[axis] == 0) return "the axis must have a non-zero extent";
  if (strides_[axis] != 1) return "the axis must have a stride of 1";
  if (itemsize < itemsize_) return nullptr;
  const auto factor = static_cast<std::int64_t>(itemsize / itemsize_);
  if (shape_[axis] % factor != 0) return "the axis's extent must be divisible by their ratio";
  for (int other = 0; other < ndim(); ++other) {
    if (other != axis && strides_[other] % factor != 0) return "every other stride must be divisible by their ratio";
  }
  if (slice_offset_ % factor != 0) return "the slice offset must be divisible by their ratio";
  return address % itemsize == 0 ? nullptr : "the address must be aligned to the new itemsize";
}

StridedLayout StridedLayout::repacked(std::size_t itemsize, std::uintptr_t address, int axis, bool keep_dim) const {
  if (itemsize == itemsize_) return *this;
  axis = normal_axis(axis, ndim());
  if (const char* reason = repack_error(itemsize, address, axis)) {
    throw ValueError(
        concat("cannot repack from itemsize ", itemsize_, " to ", itemsize, " along axis ", axis, ": ", reason));
  }
  const auto scaled = [&](std::int64_t count) {
    return checked_product(count, static_cast<std::int64_t>(itemsize_)) / static_cast<std::int64_t>(itemsize);
  };
  Axes result;
  for (int each = 0; each < ndim(); ++each) {
    if (each != axis) {
      result.add(shape_[each], scaled(strides_[each]));
    } else if (keep_dim || scaled(shape_[each]) != 1) {
      result.add(scaled(shape_[each]), 1);
    }
  }
  return {result.shape, result.strides, itemsize, scaled(slice_offset_)};
}

std::size_t StridedLayout::max_compatible_itemsize(std::size_t limit, std::uintptr_t address, int axis) const {
  if (!std::has_single_bit(limit)) throw ValueError(concat("max_itemsize must be a power of two, not ", limit));
  axis = normal_axis(axis, ndim());
  for (std::size_t size = limit; size > itemsize_; size /= 2) {
    if (!repack_error(size, address, axis)) return size;
  }
  return std::min(limit, itemsize_);
}

StridedLayout StridedLayout::sliced(const std::vector<Slice>& slices) const {
  if (slices.size() > shape_.size())
    throw ValueError(concat(slices.size(), " slices are too many for ", ndim(), " dimensions"));
  Axes result;
  std::int64_t offset = slice_offset_;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const std::int64_t extent = shape_[axis];
    auto [start, count, step] = axis < slices.size() ? slices[axis] : Slice{0, extent};
    if (start < 0 && !count) start += extent;
    if (count != 0) {
      const std::int64_t last =
          checked_sum(start, checked_product(std::max<std::int64_t>(count.value_or(1), 1) - 1, step));
      for (const std::int64_t index : {start, last}) {
        if (index < 0 || index >= extent)
          throw ValueError(concat("index ", index, " is out of range for axis ", axis, " of extent ", extent));
      }
      offset = checked_sum(offset, checked_product(start, strides_[axis]));
    }
    if (count) result.add(*count, checked_product(strides_[axis], step));
  }
  if (volume_of(result.shape) == 0) return {result.shape, Extents(result.shape.size()), itemsize_, slice_offset_};
  return result.finish(itemsize_, offset);
}

}  // namespace cupola
