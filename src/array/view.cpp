#include "cupola/memory/view.hpp"

#include <algorithm>

#include "array/layout_math.hpp"
#include "cupola/array/span.hpp"
#include "cupola/support/text.hpp"
#include "memory/allocation.hpp"

namespace cupola {
namespace {

void check_alignment(const Buffer& buffer, std::size_t alignment) {
  buffer.share();
  if (buffer.handle() % alignment == 0) return;
  throw ValueError(concat("the buffer's address, ", hex(buffer.handle()), ", is not aligned to the ", alignment,
                          " bytes that its elements need"));
}

StridedLayout c_layout(const Buffer& buffer, std::size_t size, std::size_t alignment, Extents shape) {
  if (size == 0) throw ValueError("a view's elements cannot be empty");
  std::ranges::count(shape, -1) ? detail::check_elements(buffer, size, alignment) : check_alignment(buffer, alignment);
  return StridedLayout::dense(inferred(std::move(shape), static_cast<std::int64_t>(buffer.size() / size)), size);
}

/// Throws unless `layout`, with its offset 0 at `base`, stays inside `buffer`.
void check_inside(const Buffer& buffer, CUdeviceptr base, const StridedLayout& layout, bool start_is_known) {
  if (layout.volume() == 0) return;
  const auto itemsize = static_cast<std::int64_t>(layout.itemsize());
  const auto origin = static_cast<std::int64_t>(base - buffer.handle());
  const auto [lowest, highest] = layout.offset_bounds();
  if (const std::int64_t start = checked_sum(origin, lowest * itemsize); start < 0 && start_is_known) {
    throw ValueError(concat("the layout reaches negative memory offsets: ", -start, " bytes before its buffer"));
  }
  if (const std::int64_t end = checked_sum(origin, (highest + 1) * itemsize); std::cmp_greater(end, buffer.size())) {
    throw ValueError(concat("the buffer is too small: shape ", StridedLayout::describe(layout.shape()), " needs ", end,
                            " bytes, and it has ", buffer.size()));
  }
}

void check_inside_buffer(const Buffer& buffer, CUdeviceptr base, const StridedLayout& layout) {
  const BufferState& state = *buffer.share();
  const bool bounded = state.resource || state.bounded;
  if (bounded || state.size) check_inside(buffer, base, layout, bounded);
}

/// A kernel that reads a misaligned number faults, and takes its context with it.
StridedMemoryView aligned(StridedMemoryView view) {
  const DType type = view.dtype();
  // A complex number is two floats, and a vector its lanes.
  const std::size_t alignment = std::max(type.bits / (type.kind == DType::complex ? 16 : 8), 1);
  if (!type.is_known() || view.size() == 0 || view.ptr() % alignment == 0) return view;
  throw ValueError(concat("the view's address, ", hex(view.ptr()), ", is not aligned to the ", alignment,
                          " bytes that ", type, " needs"));
}

}  // namespace

std::size_t whole_bytes(DType dtype) {
  if (dtype.size() > 0 && dtype.bits * dtype.lanes % 8 == 0) return dtype.size();
  throw ValueError(concat("a view's elements must be whole bytes, and those of ", dtype, " are not"));
}

void detail::check_elements(const Buffer& buffer, std::size_t size, std::size_t alignment) {
  check_alignment(buffer, alignment);
  if (buffer.size() % size == 0) return;
  throw ValueError(
      concat("a buffer of ", buffer.size(), " bytes is no whole number of ", size, "-byte elements; slice it"));
}

std::size_t detail::bytes_for(std::size_t count, std::size_t size) {
  if (count > PTRDIFF_MAX / size) throw OverflowError(concat(count, " elements of ", size, " bytes are too many"));
  return count * size;
}

StridedMemoryView::StridedMemoryView(Buffer buffer, CUdeviceptr base, StridedLayout layout, DType dtype, bool readonly)
    : buffer_(std::move(buffer)),
      base_(base),
      layout_(std::move(layout)),
      dtype_(dtype),
      readonly_(readonly || buffer_.share()->is_read_only) {
  if (dtype.is_known() && dtype.size() != layout_.itemsize()) {
    throw ValueError(
        concat("the itemsize of ", dtype, ", ", dtype.size(), ", does not match the layout's, ", layout_.itemsize()));
  }
  check_inside_buffer(buffer_, base, layout_);
}

StridedMemoryView::StridedMemoryView(const Buffer& buffer, DType dtype, Extents shape)
    : StridedMemoryView(buffer, buffer.handle(),
                        c_layout(buffer, whole_bytes(dtype), dtype.size() & -dtype.size(), std::move(shape)), dtype,
                        false) {}

StridedMemoryView::StridedMemoryView(const Buffer& buffer, std::size_t itemsize, Extents shape)
    : StridedMemoryView(buffer, buffer.handle(), c_layout(buffer, itemsize, 1, std::move(shape)), {}, false) {}

StridedMemoryView StridedMemoryView::from_buffer(const Buffer& buffer, StridedLayout layout, DType dtype,
                                                 bool readonly) {
  return aligned({buffer, buffer.handle(), std::move(layout), dtype, readonly});
}

StridedMemoryView StridedMemoryView::at(const Buffer& buffer, CUdeviceptr pointer, StridedLayout layout, DType dtype,
                                        bool readonly) {
  const CUdeviceptr base = pointer - layout.slice_offset_in_bytes();
  return {buffer, base, std::move(layout), dtype, readonly};
}

StridedMemoryView StridedMemoryView::borrow(CUdeviceptr pointer, StridedLayout layout, DType dtype, MemoryKind kind,
                                            bool readonly, std::shared_ptr<void> owner) {
  const auto [lowest, highest] = layout.offset_bounds();
  const CUdeviceptr base = pointer - layout.slice_offset_in_bytes();
  Buffer memory =
      Buffer::borrow(base + lowest * layout.itemsize(), (highest - lowest + 1) * layout.itemsize(), std::move(owner));
  memory.share()->set_kind(kind);
  memory.share()->bounded = true;
  memory.share()->is_read_only = readonly;
  return {std::move(memory), base, std::move(layout), dtype, readonly};
}

StridedMemoryView StridedMemoryView::view(StridedLayout layout, DType dtype) const {
  StridedMemoryView result(buffer_, base_, std::move(layout), dtype, readonly_);
  // Another library's array is taken as it lies, and so are its parts.
  return dtype == dtype_ ? result : aligned(result);
}

}  // namespace cupola
