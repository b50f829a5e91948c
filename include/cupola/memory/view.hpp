#pragma once

#include "cupola/array/dtype.hpp"
#include "cupola/array/layout.hpp"
#include "cupola/memory/buffer.hpp"

// Declared as dlpack.h declares them.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace cupola {

/// An array over a buffer or over another library's memory, which it keeps alive.
class StridedMemoryView {
 public:
  /// The buffer as elements of `dtype`, in C order. One extent may be -1, to take up the whole buffer.
  StridedMemoryView(const Buffer& buffer, DType dtype, Extents shape = {-1});
  /// The same for elements of no known type, such as structs.
  StridedMemoryView(const Buffer& buffer, std::size_t itemsize, Extents shape = {-1});
  /// Any layout that stays inside the buffer. An opaque `dtype` leaves the type unsaid.
  /// Of borrowed memory only the end is known, and with a size of 0 not even that.
  static StridedMemoryView from_buffer(const Buffer& buffer, StridedLayout layout, DType dtype = {},
                                       bool readonly = false);
  /// Likewise, with the element at index zero at `pointer`.
  static StridedMemoryView at(const Buffer& buffer, CUdeviceptr pointer, StridedLayout layout, DType dtype = {},
                              bool readonly = false);
  /// Memory from elsewhere, with its element at index zero at `pointer`. It asks nothing of the driver.
  static StridedMemoryView borrow(CUdeviceptr pointer, StridedLayout layout, DType dtype, MemoryKind kind,
                                  bool readonly = false, std::shared_ptr<void> owner = {});

  /// Takes a DLPack tensor over, even if it throws. The tensor's deleter runs when the last copy of the view goes.
  static StridedMemoryView from_dlpack(DLManagedTensorVersioned* tensor);
  static StridedMemoryView from_dlpack(DLManagedTensor* tensor);
  /// A DLPack tensor that keeps the memory alive until its deleter is called.
  DLManagedTensorVersioned* to_dlpack() const;
  /// The form from before DLPack 1.0, which cannot say that it is read-only.
  DLManagedTensor* to_unversioned_dlpack() const;
  /// DLPack's device type and number.
  std::pair<int, int> dlpack_device() const;
  /// Makes another library's stream wait for the work on the buffer. See Buffer::export_to.
  void order_before(CUstream consumer) const { buffer_.export_to(consumer); }

  /// The address of the element at index zero.
  CUdeviceptr ptr() const noexcept { return base_ + layout_.slice_offset_in_bytes(); }
  /// The shape and strides together. Change it, and pass it to `view`, to slice or reshape.
  const StridedLayout& layout() const noexcept { return layout_; }
  /// How many elements lie along each axis.
  const Extents& shape() const noexcept { return layout_.shape(); }
  /// The step along each axis, in elements.
  const Extents& strides() const noexcept { return layout_.strides(); }
  /// The number of elements.
  std::int64_t size() const noexcept { return layout_.volume(); }
  /// The elements' type, which is opaque where it was not given.
  DType dtype() const noexcept { return dtype_; }
  /// Whether its owner forbids writing. A copy into it is then refused.
  bool readonly() const noexcept { return readonly_; }
  /// The GPU that the memory belongs to, or -1 for host memory.
  int device_id() const { return buffer_.device_id(); }
  /// Whether kernels can use it: true of device, pinned and managed memory.
  bool is_device_accessible() const { return buffer_.is_device_accessible(); }
  /// The memory that it lies in.
  const Buffer& buffer() const noexcept { return buffer_; }

  /// The same memory under another layout and type, which must stay inside it.
  StridedMemoryView view(StridedLayout layout, DType dtype) const;

  /// The same memory under another shape, in which one extent may be -1. Throws where that needs a copy.
  StridedMemoryView reshape(Extents shape) const { return view(layout_.reshaped(std::move(shape)), dtype_); }
  /// A part of the same memory, with one slice for each of the leading axes.
  StridedMemoryView slice(const std::vector<StridedLayout::Slice>& slices) const {
    return view(layout_.sliced(slices), dtype_);
  }
  /// The same memory with its axes in another order: axis `i` of the result is axis `order[i]` of this one.
  StridedMemoryView permute(const Extents& order) const { return view(layout_.permuted(order), dtype_); }

  /// Queues a copy from a view of the same shape and type, whatever the strides.
  /// It is refused where it would take more than 65,536 calls of the driver, as a large transpose does.
  void copy_from(const StridedMemoryView& source, const Stream& stream) const;
  /// The same on the stream that `choose_stream` gives, which it returns.
  ChosenStream copy_from(const StridedMemoryView& source) const;
  /// `copy_from`, the other way round.
  void copy_to(const StridedMemoryView& target, const Stream& stream) const { target.copy_from(*this, stream); }

  /// Queues a fill with the bytes of one element, on the stream that `choose_stream` gives. The view must have no gaps.
  void fill(std::span<const std::byte> element) const;

  /// Copies the elements into `target` in C order, whatever the strides, once the work that writes them is done.
  void copy_to_host(std::span<std::byte> target) const;
  /// The reverse. It returns when the copy is done.
  void copy_from_host(std::span<const std::byte> source) const;
  /// `copy_to_host` into a vector. Throws TypeError unless T is the elements' type.
  template <class T>
  std::vector<T> to_vector() const {
    check_type(dtype_of<T>(), sizeof(T));
    std::vector<T> values(size());
    copy_to_host(std::as_writable_bytes(std::span(values)));
    return values;
  }
  /// Its only element, likewise. Throws ValueError unless it has exactly one.
  template <class T>
  T item() const {
    check_type(dtype_of<T>(), sizeof(T));
    T value;
    copy_to_host(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

 private:
  void check_type(DType type, std::size_t itemsize) const;
  StridedMemoryView(Buffer buffer, CUdeviceptr base, StridedLayout layout, DType dtype, bool readonly);

  Buffer buffer_;
  /// Where the layout's offset 0 is.
  CUdeviceptr base_;
  StridedLayout layout_;
  DType dtype_;
  bool readonly_;
};

}  // namespace cupola
