#include <dlpack/dlpack.h>

#include "cupola/memory/view.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/process.hpp"
#include "cupola/support/text.hpp"
#include "memory/layout_math.hpp"

namespace cupola {
namespace {

template <class Managed>
std::shared_ptr<void> take_over(Managed* tensor) {
  if (!tensor) throw ValueError("the DLPack tensor is null");
  // A deleter may need an interpreter or a driver that is going or gone.
  return std::shared_ptr<Managed>(tensor, [](Managed* last) {
    if (last->deleter && !process::exiting()) last->deleter(last);
  });
}

MemoryKind kind_on(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU: return {.host_accessible = true};
    case kDLCUDA: return {.device = device.device_id, .device_accessible = true};
    case kDLCUDAHost: return {device.device_id, true, true, false};
    case kDLCUDAManaged: return {device.device_id, true, true, true};
    default:
      throw ValueError(concat("the array is on a device of DLPack type ", static_cast<int>(device.device_type),
                              ", which is not supported: it is neither the CPU nor a CUDA GPU"));
  }
}

/// CuPy divides a negative stride in bytes as an unsigned number. Multiplying back the same way restores its sign.
Extents strides_of(const DLTensor& tensor, std::size_t itemsize) {
  Extents strides(tensor.strides, tensor.strides + tensor.ndim);
  for (std::int64_t& stride : strides) {
    std::uint64_t bytes = 0;
    if (stride < 0 || __builtin_mul_overflow(stride, itemsize, &bytes)) continue;
    stride = static_cast<std::int64_t>(bytes) / static_cast<std::int64_t>(itemsize);
  }
  return strides;
}

StridedMemoryView view_of(const DLTensor& tensor, bool readonly, std::shared_ptr<void> owner) {
  const DType dtype{DType::Kind{tensor.dtype.code}, tensor.dtype.bits, tensor.dtype.lanes};
  if (tensor.ndim < 0 || tensor.ndim > StridedLayout::kMaxDimensions || (tensor.ndim && !tensor.shape)) {
    throw ValueError(concat("the DLPack tensor has no shape for its ", tensor.ndim, " dimensions, or more than ",
                            StridedLayout::kMaxDimensions));
  }
  std::optional<Extents> strides;
  if (tensor.strides && tensor.ndim) strides = strides_of(tensor, whole_bytes(dtype));
  return StridedMemoryView::borrow(
      reinterpret_cast<CUdeviceptr>(tensor.data) + tensor.byte_offset,
      {Extents(tensor.shape, tensor.shape + tensor.ndim), std::move(strides), whole_bytes(dtype)}, dtype,
      kind_on(tensor.device), readonly, std::move(owner));
}

template <class Managed>
Managed* exported(const StridedMemoryView& source) {
  struct Export {
    StridedMemoryView view;
    Managed managed{};
  };
  const DType dtype = source.dtype();
  if (!dtype.is_known())
    throw TypeError("DLPack has no dtype for this view's elements; make the view with a plain numeric dtype");
  const auto [type, id] = source.dlpack_device();
  auto* made = new Export{source};
  const StridedMemoryView& view = made->view;
  made->managed.manager_ctx = made;
  made->managed.deleter = [](Managed* self) {
    HostCallback::drop(std::shared_ptr<const Export>(static_cast<Export*>(self->manager_ctx)));
  };
  // The offset goes into the address: most consumers refuse or ignore byte_offset.
  made->managed.dl_tensor = {.data = view.size() ? reinterpret_cast<void*>(view.ptr()) : nullptr,
                             .device = {static_cast<DLDeviceType>(type), id},
                             .ndim = view.layout().ndim(),
                             .dtype = {dtype.kind, dtype.bits, dtype.lanes},
                             .shape = const_cast<std::int64_t*>(view.shape().data()),
                             .strides = const_cast<std::int64_t*>(view.strides().data())};
  return &made->managed;
}

}  // namespace

StridedMemoryView StridedMemoryView::from_dlpack(DLManagedTensorVersioned* tensor) {
  auto owner = take_over(tensor);
  if (tensor->version.major != DLPACK_MAJOR_VERSION) {
    throw ValueError(
        concat("the tensor uses DLPack ", tensor->version.major, ", and Cupola reads ", DLPACK_MAJOR_VERSION));
  }
  return view_of(tensor->dl_tensor, (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0, std::move(owner));
}

StridedMemoryView StridedMemoryView::from_dlpack(DLManagedTensor* tensor) {
  auto owner = take_over(tensor);
  return view_of(tensor->dl_tensor, false, std::move(owner));
}

DLManagedTensorVersioned* StridedMemoryView::to_dlpack() const {
  auto* tensor = exported<DLManagedTensorVersioned>(*this);
  tensor->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  tensor->flags = readonly_ ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
  return tensor;
}

DLManagedTensor* StridedMemoryView::to_unversioned_dlpack() const { return exported<DLManagedTensor>(*this); }

std::pair<int, int> StridedMemoryView::dlpack_device() const {
  const MemoryKind kind = buffer_.kind();
  if (kind.device_accessible && kind.host_accessible) return {kind.managed ? kDLCUDAManaged : kDLCUDAHost, 0};
  if (kind.device_accessible) return {kDLCUDA, kind.device};
  if (kind.host_accessible) return {kDLCPU, 0};
  throw ValueError("this buffer is neither device-accessible nor host-accessible, so it cannot be exported");
}

}  // namespace cupola
