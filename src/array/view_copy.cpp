// Copies between strided views, as few rectangles as possible.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "cupola/memory/view.hpp"
#include "cupola/support/text.hpp"
#include "memory/peer_copy.hpp"
#include "memory/submission.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

constexpr std::int64_t kMostCalls = 65536;
constexpr std::int64_t kLargestPitch = INT32_MAX;

/// One axis of a copy, with its strides in bytes.
struct Axis {
  std::int64_t extent;
  std::int64_t to;
  std::int64_t from;
};

/// A copy as rows of `width` bytes, repeated over `loops`.
struct Plan {
  Plan(const StridedMemoryView& to, const StridedMemoryView& from)
      : target(to.ptr()), source(from.ptr()), width(static_cast<std::int64_t>(to.layout().itemsize())) {
    for (const std::int64_t index : to.layout().stride_order()) {
      const Axis axis{to.shape()[index], to.strides()[index] * width, from.strides()[index] * width};
      if (axis.extent != 1) add(axis);
    }
    if (!loops.empty() && loops.back().to == width && loops.back().from == width) {
      width *= loops.back().extent;
      loops.pop_back();
    }
    const auto as_rows = [&](const Axis& axis) {
      return std::min(axis.to, axis.from) >= width && std::max(axis.to, axis.from) <= kLargestPitch ? axis.extent : 0;
    };
    if (const auto best = std::ranges::max_element(loops, {}, as_rows); best != loops.end() && as_rows(*best)) {
      rows = *best;
      loops.erase(best);
    }
  }

  /// Walks the axis in the target's direction, and merges it into the one before where both sides allow.
  void add(Axis axis) {
    if (axis.to < 0) {
      target += axis.to * (axis.extent - 1);
      source += axis.from * (axis.extent - 1);
      axis = {axis.extent, -axis.to, -axis.from};
    }
    const auto continues = [&](std::int64_t outer, std::int64_t inner) {
      return outer % axis.extent == 0 && outer / axis.extent == inner;
    };
    if (!loops.empty() && continues(loops.back().to, axis.to) && continues(loops.back().from, axis.from)) {
      axis.extent *= loops.back().extent;
      loops.pop_back();
    }
    loops.push_back(axis);
  }

  std::int64_t calls() const {
    std::int64_t count = 1;
    for (const Axis& axis : loops) count *= axis.extent;
    return count;
  }

  RowCopy rows_of(std::int64_t call) const {
    CUdeviceptr to = target;
    CUdeviceptr from = source;
    for (const Axis& axis : loops) {
      to += call % axis.extent * axis.to;
      from += call % axis.extent * axis.from;
      call /= axis.extent;
    }
    const Axis axis = rows.value_or(Axis{1, 0, 0});
    const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
    return {to, from, size(width), size(axis.extent), size(axis.to), size(axis.from)};
  }

  CUdeviceptr target;
  CUdeviceptr source;
  std::int64_t width;
  std::optional<Axis> rows;
  std::vector<Axis> loops;
};

/// The bytes of one side of a copy, as a block that recurs at multiples of a period.
struct Footprint {
  /// Strides of at least `least` bytes go into the period, and the others widen the block.
  Footprint(const StridedMemoryView& view, std::int64_t least)
      : start(view.ptr()), size(static_cast<std::int64_t>(view.layout().itemsize())) {
    const std::int64_t itemsize = size;
    for (std::size_t axis = 0; axis < view.shape().size(); ++axis) {
      const std::int64_t steps = view.shape()[axis] - 1;
      const std::int64_t stride = steps ? view.strides()[axis] * itemsize : 0;
      if (std::abs(stride) >= least) {
        period = std::gcd(period, stride);
        continue;
      }
      if (stride < 0) start += stride * steps;
      size += std::abs(stride) * steps;
    }
  }

  CUdeviceptr start;
  std::int64_t size;
  std::int64_t period = 0;
};

/// Whether two views are sure to share no byte. Those that interleave, as two columns of a matrix do, share none.
bool are_apart(const StridedMemoryView& one, const StridedMemoryView& other) {
  const auto apart_with = [&](std::int64_t least) {
    const Footprint a(one, least);
    const Footprint b(other, least);
    const auto gap = static_cast<std::int64_t>(b.start - a.start);
    const std::int64_t period = std::gcd(a.period, b.period);
    if (period == 0) return gap >= a.size || gap <= -b.size;
    const std::int64_t phase = gap % period + (gap % period < 0 ? period : 0);
    return phase >= a.size && period - phase >= b.size;
  };
  if (apart_with(INT64_MAX)) return true;
  for (const StridedMemoryView* view : {&one, &other}) {
    const auto itemsize = static_cast<std::int64_t>(view->layout().itemsize());
    for (std::size_t axis = 0; axis < view->shape().size(); ++axis) {
      if (view->shape()[axis] > 1 && apart_with(std::abs(view->strides()[axis]) * itemsize)) return true;
    }
  }
  return false;
}

/// Checks a copy, and gives its plan unless it is empty.
std::optional<Plan> plan_copy(const StridedMemoryView& target, const StridedMemoryView& source) {
  check_byte_order(target.dtype());
  check_byte_order(source.dtype());
  if (target.shape() != source.shape()) {
    throw ValueError(concat("the source has shape ", StridedLayout::describe(source.shape()), " and the destination ",
                            StridedLayout::describe(target.shape())));
  }
  if (target.layout().itemsize() != source.layout().itemsize() ||
      (target.dtype().is_known() && source.dtype().is_known() && target.dtype() != source.dtype())) {
    throw TypeError(concat("a copy does not convert, and the source is ", source.dtype(), " of itemsize ",
                           source.layout().itemsize(), " but the destination ", target.dtype(), " of itemsize ",
                           target.layout().itemsize()));
  }
  if (target.readonly()) throw ValueError("the destination is read-only");
  if (!target.layout().is_unique()) throw ValueError("the destination's elements overlap one another");
  if (target.size() == 0) return std::nullopt;
  const bool is_same = target.ptr() == source.ptr() && std::ranges::equal(target.strides(), source.strides());
  if (!is_same && !are_apart(target, source)) {
    throw ValueError(concat("the source at ", hex(source.ptr()), " and the destination at ", hex(target.ptr()),
                            " may overlap; copy through a third array"));
  }
  Plan plan(target, source);
  if (plan.calls() > kMostCalls) {
    throw ValueError(concat("with strides ", StridedLayout::describe(source.strides()), " and ",
                            StridedLayout::describe(target.strides()), " the copy needs ", plan.calls(),
                            " calls of the driver, above the limit of ", kMostCalls,
                            "; give both one layout, or use a kernel"));
  }
  return plan;
}

void queue_plan(const Plan& plan, const CopyOperands& operands, const Target& target) {
  check_write(operands.both[0]);
  if (recording::Sink* sink = recording::current()) {
    for (std::int64_t call = 0; call < plan.calls(); ++call) {
      sink->add_copy(target, operands.target, operands.source, plan.rows_of(call));
    }
    return;
  }
  const std::optional<Peers> peers = Peers::between(operands.target, operands.source);
  submit(target, operands.both, [&](CUstream stream, Submission& submission) {
    for (std::int64_t call = 0; call < plan.calls(); ++call) {
      if (call > 0) submission.keep_in_capture();
      queue_copy(plan.rows_of(call), peers, stream);
    }
  });
}

/// Calls `visit` with the offset in bytes of each element, in C order.
template <class Visit>
void for_each_offset(const StridedLayout& layout, const Visit& visit, std::int64_t start = 0, int axis = 0) {
  if (axis == layout.ndim()) return visit(start);
  const std::int64_t step = layout.strides()[axis] * static_cast<std::int64_t>(layout.itemsize());
  for (std::int64_t i = 0; i < layout.shape()[axis]; ++i) for_each_offset(layout, visit, start + i * step, axis + 1);
}

void gather(std::byte* target, const std::byte* source, const StridedLayout& layout) {
  const Blocking blocking;
  for_each_offset(layout, [&](std::int64_t at) { target = std::copy_n(source + at, layout.itemsize(), target); });
}

void scatter(std::byte* target, const std::byte* source, const StridedLayout& layout) {
  const Blocking blocking;
  for_each_offset(layout, [&](std::int64_t at) {
    std::copy_n(std::exchange(source, source + layout.itemsize()), layout.itemsize(), target + at);
  });
}

/// A layout with no gaps whose axes have the order and directions of `layout`, so that a copy takes the fewest calls.
StridedLayout packed_like(const StridedLayout& layout) {
  std::vector<StridedLayout::Slice> directions;
  for (int axis = 0; axis < layout.ndim(); ++axis) {
    const std::int64_t extent = layout.shape()[axis];
    const bool is_reversed = layout.strides()[axis] < 0;
    directions.push_back({is_reversed ? extent - 1 : 0, extent, is_reversed ? -1 : 1});
  }
  return StridedLayout::dense(layout.shape(), layout.itemsize(), layout.stride_order()).sliced(directions);
}

/// Copies between `array` and the host's memory. Unlike a queued copy, it has no limit of calls, since the caller could
/// do no better.
void copy_and_wait(const StridedMemoryView& array, std::span<const std::byte> bytes, const StridedLayout& layout,
                   bool is_written) {
  const auto host = StridedMemoryView::from_buffer(Buffer::borrow_host(bytes), layout);
  const std::array operands{is_written ? destination(array.buffer()) : source(array.buffer())};
  check_write(operands[0]);
  const ChosenStream chosen = choose_stream(operands);
  const Plan plan(is_written ? array : host, is_written ? host : array);
  const auto copy = [&](CUstream stream, Submission& /*submission*/) {
    wait_ahead_if_interruptible(chosen.ref);
    for (std::int64_t call = 0; call < plan.calls(); ++call) queue_copy(plan.rows_of(call), std::nullopt, stream);
    api::cuStreamSynchronize(stream);
  };
  submit(chosen, operands, copy, "an array cannot be copied to or from the host while its stream is being captured");
}

void check_host_bytes(const StridedMemoryView& array, std::size_t size) {
  check_byte_order(array.dtype());
  if (const std::size_t bytes = array.size() * array.layout().itemsize(); size != bytes) {
    throw ValueError(concat("the array's elements take ", bytes, " bytes, not ", size));
  }
}

}  // namespace

void StridedMemoryView::check_type(DType type, std::size_t itemsize) const {
  if (itemsize == layout_.itemsize() && (type == dtype_ || !dtype_.is_known())) return;
  throw TypeError(
      concat("the elements are ", dtype_, " of ", layout_.itemsize(), " bytes, not ", type, " of ", itemsize));
}

void StridedMemoryView::copy_to_host(std::span<std::byte> target) const {
  recording::forbid("a read back to the host");
  check_host_bytes(*this, target.size());
  if (target.empty()) return;
  if (!is_device_accessible()) return gather(target.data(), reinterpret_cast<const std::byte*>(ptr()), layout_);
  if (layout_.is_contiguous_c())
    return copy_and_wait(*this, target, StridedLayout::dense(shape(), layout_.itemsize()), false);
  std::vector<std::byte> staging(target.size());
  const StridedLayout packed = packed_like(layout_);
  copy_and_wait(*this, staging, packed, false);
  gather(target.data(), staging.data() + packed.slice_offset_in_bytes(), packed);
}

void StridedMemoryView::copy_from_host(std::span<const std::byte> source) const {
  recording::forbid("a copy from the host; make the array outside the function");
  check_host_bytes(*this, source.size());
  if (readonly_) throw ValueError("the array is read-only");
  if (!layout_.is_unique()) throw ValueError("the array's elements overlap one another");
  if (source.empty()) return;
  if (!is_device_accessible()) {
    wait_for_access(buffer_, true);
    return scatter(reinterpret_cast<std::byte*>(ptr()), source.data(), layout_);
  }
  if (layout_.is_contiguous_c())
    return copy_and_wait(*this, source, StridedLayout::dense(shape(), layout_.itemsize()), true);
  std::vector<std::byte> staging(source.size());
  const StridedLayout packed = packed_like(layout_);
  scatter(staging.data() + packed.slice_offset_in_bytes(), source.data(), packed);
  copy_and_wait(*this, staging, packed, true);
}

void StridedMemoryView::copy_from(const StridedMemoryView& source, const Stream& stream) const {
  if (const std::optional<Plan> plan = plan_copy(*this, source)) queue_plan(*plan, {buffer_, source.buffer_}, stream);
}

ChosenStream StridedMemoryView::copy_from(const StridedMemoryView& source) const {
  const std::optional<Plan> plan = plan_copy(*this, source);
  const CopyOperands operands(buffer_, source.buffer_);
  ChosenStream chosen = choose_stream(operands.both);
  if (plan) queue_plan(*plan, operands, chosen);
  return chosen;
}

}  // namespace cupola
