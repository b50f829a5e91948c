#include <dlpack/dlpack.h>

#include "cupola/array/import.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/process.hpp"
#include "cupola/support/text.hpp"
#include "memory/buffer_state.hpp"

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

StridedMemoryView view_of(const DLTensor& tensor, bool readonly, std::shared_ptr<void> owner) {
  StridedMemoryView view = view_of(import_array(ArrayInfo::of(tensor, readonly)), nullptr);
  view.buffer().share()->owner = std::move(owner);
  return view;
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
  source.buffer().export_to(std::nullopt);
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
