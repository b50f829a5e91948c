#include "cupola/array/import.hpp"

#include <dlpack/dlpack.h>

#include "array/layout_math.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/buffer_state.hpp"
#include "runtime/stream_state.hpp"
#include "runtime/wait.hpp"

namespace cupola {
namespace {

static_assert(int{ArrayInfo::host} == kDLCPU && int{ArrayInfo::gpu} == kDLCUDA &&
              int{ArrayInfo::pinned} == kDLCUDAHost && int{ArrayInfo::managed} == kDLCUDAManaged);

[[noreturn, gnu::cold]] void refuse(const ArrayInfo& array) {
  if (array.has_objects) throw TypeError("an array of Python objects has no bytes for a GPU; give it a numeric dtype");
  if (array.is_conjugated) throw ValueError("the array is a lazily conjugated view; resolve_conj() it");
  if (array.is_negated) throw ValueError("the array is a lazily negated view; resolve_neg() it");
  if (array.is_masked) throw ValueError("the array has a mask, which its memory does not show; fill it in first");
  throw ValueError(concat("the array has no memory that CUDA can reach (its DLPack device type is ",
                          static_cast<int>(array.place), ")"));
}

[[gnu::noinline]] void locate(ArrayInfo& array) {
  const MemoryKind kind = MemoryKind::at(array.address);
  // The driver knows neither an empty array's null nor pageable memory, which some GPUs reach.
  array.device = kind.device_accessible ? kind.device : Device::current().id();
  array.place = !kind.device_accessible || !kind.host_accessible ? ArrayInfo::gpu
                : kind.managed                                   ? ArrayInfo::managed
                                                                 : ArrayInfo::pinned;
}

MemoryKind kind_of(const ArrayInfo& array) {
  if (array.place == ArrayInfo::host) return {.host_accessible = true};
  return {array.device, true, array.place != ArrayInfo::gpu, array.place == ArrayInfo::managed};
}

/// CuPy divides a negative stride in bytes as an unsigned number. Multiplying back the same way restores its sign.
Extents strides_of(const ArrayInfo& array, std::size_t itemsize) {
  Extents strides(array.strides, array.strides + array.shape.size());
  for (std::int64_t& stride : strides) {
    std::uint64_t bytes = 0;
    if (stride < 0 || __builtin_mul_overflow(stride, itemsize, &bytes)) continue;
    stride = static_cast<std::int64_t>(bytes) / static_cast<std::int64_t>(itemsize);
  }
  return strides;
}

[[noreturn]] void refuse_strided(const std::string& layout) {
  throw ValueError(concat("the array is not C-contiguous, so its bytes are not in the order of its elements: ", layout,
                          "; make a contiguous copy"));
}

}  // namespace

void ArrayInfo::refuse_shape(int dimensions) {
  throw ValueError(concat("the DLPack tensor has no shape for its ", dimensions, " dimensions, or more than ",
                          StridedLayout::kMaxDimensions));
}

std::string ArrayInfo::describe_layout() const {
  return concat("its shape is ", StridedLayout::describe({shape.begin(), shape.end()}), " and its strides are ",
                StridedLayout::describe(strides_of(*this, std::max<std::size_t>(element_bits / 8, 1))));
}

std::pair<CUdeviceptr, CUdeviceptr> ArrayInfo::bounds() const noexcept {
  const std::uint64_t itemsize = (element_bits + 7) / 8;
  if (!strides || size() == 0) return {address, address + size() * itemsize};
  std::pair range(address, address + itemsize);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    (strides[axis] < 0 ? range.first : range.second) += itemsize * strides[axis] * (shape[axis] - 1);
  }
  return range;
}

ArrayInfo import_array(ArrayInfo array) {
  using enum ArrayInfo::Place;
  const bool is_cuda = array.place == gpu || array.place == host || array.place == pinned || array.place == managed ||
                       array.place == unknown;
  const bool is_lazy = array.is_conjugated || array.is_negated || array.is_masked;
  if (!is_cuda || is_lazy || array.has_objects || (!array.address && array.size() > 0)) [[unlikely]] {
    refuse(array);
  }
  if (array.place == unknown || (array.place == gpu && array.device < 0)) locate(array);
  return array;
}

StridedMemoryView view_of(const ArrayInfo& array, std::shared_ptr<const ForeignArray> source) {
  const std::size_t itemsize = array.dtype.is_known() ? whole_bytes(array.dtype) : array.element_bits / 8;
  if (itemsize == 0) throw ValueError("a view's elements must be whole bytes, and cannot be empty");
  StridedLayout layout({array.shape.begin(), array.shape.end()},
                       array.strides ? std::optional(strides_of(array, itemsize)) : std::nullopt, itemsize);
  StridedMemoryView view =
      StridedMemoryView::borrow(array.address, std::move(layout), array.dtype, kind_of(array), array.is_read_only);
  view.buffer().share()->array = std::move(source);
  return view;
}

Buffer bytes_of(const ArrayInfo& array, std::shared_ptr<const ForeignArray> source, bool is_unchecked) {
  if (!is_unchecked) check_byte_order(array.dtype);
  if (!array.is_contiguous()) refuse_strided(array.describe_layout());
  auto bits = static_cast<std::int64_t>(array.element_bits);
  for (const std::int64_t extent : array.shape) bits = checked_product(bits, extent);
  Buffer bytes = Buffer::borrow(array.address, bits / 8);
  BufferState& state = *bytes.share();
  state.set_kind(kind_of(array));
  state.bounded = true;
  state.is_read_only = array.is_read_only;
  state.array = std::move(source);
  return bytes;
}

Buffer bytes_of(const StridedMemoryView& view, bool is_unchecked) {
  if (!is_unchecked) check_byte_order(view.dtype());
  if (!view.layout().is_contiguous_c()) {
    refuse_strided(
        ArrayInfo{.element_bits = 8, .shape = view.shape(), .strides = view.strides().data()}.describe_layout());
  }
  const Buffer& whole = view.buffer();
  const std::size_t size = view.size() * view.layout().itemsize();
  const std::size_t offset = size ? view.ptr() - whole.handle() : 0;
  if (offset <= whole.size() && size <= whole.size() - offset) return whole.slice(offset, size);
  // Memory that was borrowed with no size.
  return Buffer::borrow(view.ptr(), size, whole.share());
}

void set_ready_after(const Buffer& memory, const StreamRef& stream) {
  if (!touches_capture(stream)) memory.share()->ready = record_event(stream);
}

void order_producer(const StreamRef* consumer, int device, const std::function<void(CUstream)>& order) {
  if (consumer && consumer->device == device && !touches_capture(*consumer)) return order(consumer->handle);
  const Stream stream = Device(device).create_stream();
  const StreamRef where = stream.ref();
  const ContextScope scope(where.context);
  const RelaxedCapture relaxed;
  order(where.handle);
  const Blocking blocking;
  wait_for_stream(where);
}

}  // namespace cupola
