// Making a layout, and what can be asked about one.

#include "cupola/array/layout.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "array/layout_math.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

[[noreturn]] void throw_too_large() { throw OverflowError("this shape and these strides span more than 2**63 bytes"); }

Extents c_order(std::size_t count) {
  Extents order(count);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Extents dense_strides(const Extents& shape, const Extents& order) {
  Extents strides(shape.size());
  std::int64_t stride = volume_of(shape) ? 1 : 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= shape[*axis];
  }
  return strides;
}

std::int64_t checked_itemsize(std::size_t itemsize) {
  if (itemsize == 0 || itemsize > INT32_MAX)
    throw ValueError(concat("itemsize must be from 1 to 2**31 - 1, not ", itemsize));
  return static_cast<std::int64_t>(itemsize);
}

}  // namespace

std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result) || result == INT64_MIN) throw_too_large();
  return result;
}

std::int64_t checked_sum(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) throw_too_large();
  return result;
}

std::int64_t volume_of(const Extents& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    throw ValueError(concat("extents must be non-negative, not ", StridedLayout::describe(shape)));
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, checked_product);
}

Extents inferred(Extents shape, std::int64_t volume) {
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown == shape.end()) return shape;
  const std::string given = StridedLayout::describe(shape);
  if (std::ranges::count(shape, -1) > 1)
    throw ValueError(concat("at most one extent can be -1, but the shape is ", given));
  *unknown = 1;
  const std::int64_t rest = volume_of(shape);
  if (rest == 0 || volume % rest != 0)
    throw ValueError(concat("no extent for the -1 in ", given, " gives ", volume, " elements"));
  *unknown = volume / rest;
  return shape;
}

Extents permutation(const Extents& order, int count) {
  Extents axes;
  for (const std::int64_t axis : order) axes.push_back(StridedLayout::normal_axis(axis, count));
  if (!std::ranges::is_permutation(axes, c_order(count))) {
    throw ValueError(concat(StridedLayout::describe(order), " is not a permutation of ", count, " axes"));
  }
  return axes;
}

int StridedLayout::normal_axis(std::int64_t axis, int count) {
  if (axis < -count || axis >= count)
    throw ValueError(concat("axis ", axis, " is out of range for ", count, " dimensions"));
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

std::string StridedLayout::describe(const Extents& extents) {
  std::vector<std::string> numbers;
  for (const std::int64_t extent : extents) numbers.push_back(std::to_string(extent));
  return concat("(", join(numbers, ", ", kMaxDimensions), extents.size() == 1 ? ",)" : ")");
}

StridedLayout::StridedLayout(Extents shape, std::optional<Extents> strides, std::size_t itemsize,
                             std::int64_t slice_offset)
    : shape_(std::move(shape)),
      has_strides_(strides.has_value()),
      itemsize_(itemsize),
      slice_offset_(slice_offset),
      volume_(volume_of(shape_)) {
  const std::int64_t bytes = checked_itemsize(itemsize);
  if (ndim() > kMaxDimensions)
    throw ValueError(concat("an array may have at most ", kMaxDimensions, " dimensions, not ", ndim()));
  strides_ = strides ? std::move(*strides) : dense_strides(shape_, c_order(shape_.size()));
  if (strides_.size() != shape_.size()) {
    throw ValueError(concat("strides ", describe(strides_), " must have the same length as shape ", describe(shape_)));
  }
  checked_product(slice_offset, bytes);
  for (const std::int64_t stride : strides_) checked_product(stride, bytes);
  if (volume_ == 0) return;
  auto& [lowest, highest] = bounds_ = {slice_offset, slice_offset};
  for (int axis = 0; axis < ndim(); ++axis) {
    std::int64_t& end = strides_[axis] < 0 ? lowest : highest;
    end = checked_sum(end, checked_product(strides_[axis], shape_[axis] - 1));
  }
  checked_sum(checked_product(checked_sum(highest, 1), bytes), -checked_product(lowest, bytes));
}

StridedLayout StridedLayout::from_byte_strides(Extents shape, Extents strides, std::size_t itemsize) {
  const std::int64_t bytes = checked_itemsize(itemsize);
  if (std::ranges::any_of(strides, [&](std::int64_t stride) { return stride % bytes != 0; })) {
    throw ValueError(concat("strides must be divisible by itemsize: ", describe(strides), " bytes against ", bytes));
  }
  for (std::int64_t& stride : strides) stride /= bytes;
  return {std::move(shape), std::move(strides), itemsize};
}

StridedLayout StridedLayout::dense(Extents shape, std::size_t itemsize, const std::optional<Extents>& order) {
  Extents strides =
      dense_strides(shape, order ? permutation(*order, static_cast<int>(shape.size())) : c_order(shape.size()));
  return {std::move(shape), std::move(strides), itemsize};
}

Extents StridedLayout::strides_in_bytes() const {
  Extents bytes = strides_;
  for (std::int64_t& stride : bytes) stride *= static_cast<std::int64_t>(itemsize_);
  return bytes;
}

std::size_t StridedLayout::required_size_in_bytes() const {
  if (bounds_.first < 0) {
    throw ValueError(concat("the layout reaches negative memory offsets, down to element ", bounds_.first));
  }
  return (bounds_.second + 1) * itemsize_;
}

Extents StridedLayout::stride_order() const {
  Extents order = c_order(shape_.size());
  if (!has_strides_) return order;
  std::ranges::sort(order, std::greater(),
                    [&](std::int64_t axis) { return std::tuple(std::abs(strides_[axis]), shape_[axis], -axis); });
  return order;
}

bool StridedLayout::is_contiguous_c() const noexcept {
  if (!has_strides_ || volume_ == 0) return true;
  std::int64_t expected = 1;
  for (int axis = ndim(); axis-- > 0; expected *= shape_[axis]) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return false;
  }
  return true;
}

bool StridedLayout::is_contiguous_f() const {
  const Extents order = c_order(shape_.size());
  return permuted({order.rbegin(), order.rend()}).is_contiguous_c();
}

bool StridedLayout::is_contiguous_any() const { return permuted(stride_order()).is_contiguous_c(); }

bool StridedLayout::is_unique() const {
  if (volume_ == 0) return true;
  const Extents order = stride_order();
  std::int64_t reach = 0;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    const std::int64_t stride = std::abs(strides_[*axis]);
    if (shape_[*axis] != 1 && stride <= reach) return false;
    reach += stride * (shape_[*axis] - 1);
  }
  return true;
}

}  // namespace cupola
