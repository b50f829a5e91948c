#pragma once

// The one importer. Every launch, copy, view, texture, graph node and file transfer takes another library's array
// through it, so what it refuses is refused everywhere.

#include <functional>
#include <span>

#include "cupola/memory/view.hpp"

namespace cupola {

/// What a protocol says of an array. It points to the shape and strides, and owns nothing.
struct ArrayInfo {
  /// Where the memory is. The first four have DLPack's numbers, and any other number is a device that is not CUDA's.
  enum Place : std::int32_t { host = 1, gpu = 2, pinned = 3, managed = 13, unknown = 0 };

  /// From a DLTensor, which cannot be named here without dlpack.h. Throws ValueError for one that has no shape.
  template <class Tensor>
  static ArrayInfo of(const Tensor& tensor, bool is_read_only = false) {
    if (tensor.ndim < 0 || tensor.ndim > StridedLayout::kMaxDimensions || (tensor.ndim && !tensor.shape)) {
      refuse_shape(tensor.ndim);
    }
    const auto place = static_cast<Place>(tensor.device.device_type);
    return {.address = tensor.data ? reinterpret_cast<CUdeviceptr>(tensor.data) + tensor.byte_offset : 0,
            .dtype = {DType::Kind{tensor.dtype.code}, tensor.dtype.bits, tensor.dtype.lanes},
            .element_bits = std::size_t{tensor.dtype.bits} * tensor.dtype.lanes,
            .shape = {tensor.shape, static_cast<std::size_t>(tensor.ndim)},
            .strides = tensor.ndim ? tensor.strides : nullptr,
            .place = place,
            .device = place == host ? -1 : tensor.device.device_id,
            .is_read_only = is_read_only};
  }

  /// The address of the element at index zero.
  CUdeviceptr address = 0;
  DType dtype;
  /// The size of an element in bits, which an opaque `dtype` does not tell.
  std::size_t element_bits = 0;
  std::span<const std::int64_t> shape;
  /// In elements. Null means C order.
  const std::int64_t* strides = nullptr;
  Place place = unknown;
  /// The GPU's number, where `place` is one.
  int device = -1;
  bool is_read_only = false;

  /// Ways in which its bytes are not its values.
  bool is_conjugated = false;
  bool is_negated = false;
  bool is_masked = false;
  bool has_objects = false;

  /// The number of elements.
  std::int64_t size() const noexcept {
    std::uint64_t count = 1;
    for (const std::int64_t extent : shape) count *= extent;
    return static_cast<std::int64_t>(count);
  }
  /// Its lowest address, and the one past its highest.
  std::pair<CUdeviceptr, CUdeviceptr> bounds() const noexcept;
  /// Whether it has no gaps, with the last axis varying fastest.
  bool is_contiguous() const noexcept {
    std::uint64_t expected = 1;
    for (std::size_t i = strides ? shape.size() : 0; i-- > 0;) {
      if (shape[i] != 1 && static_cast<std::uint64_t>(strides[i]) != expected) return size() == 0;
      expected *= shape[i];
    }
    return true;
  }
  /// "its shape is (2, 3) and its strides are (1, 2)".
  std::string describe_layout() const;

 private:
  [[noreturn]] static void refuse_shape(int dimensions);
};

/// Checks an array, and finds out where its memory is if the protocol did not say. Throws TypeError for Python objects,
/// and ValueError for an array whose memory does not hold its values.
ArrayInfo import_array(ArrayInfo array);

/// A view of an array that `import_array` gave. It keeps `source`, which orders Cupola's work on it.
StridedMemoryView view_of(const ArrayInfo& array, std::shared_ptr<const ForeignArray> source);
/// The same as bytes. Throws unless they are in C order and, but for `is_unchecked`, little-endian.
Buffer bytes_of(const ArrayInfo& array, std::shared_ptr<const ForeignArray> source, bool is_unchecked = false);
/// The bytes of one of Cupola's own views, likewise.
Buffer bytes_of(const StridedMemoryView& view, bool is_unchecked = false);

/// Notes that an array with no stream to ask for is ready once the work now in `stream` is done. Work on other streams
/// then waits for that. Call it before the view is shared.
void set_ready_after(const Buffer& memory, const StreamRef& stream);

/// Has a producer on `device` that names no stream order its work: `order` is called with the stream that is to wait.
/// That is `consumer`, unless it is null, in a capture, or another GPU's. Then the host waits instead.
void order_producer(const StreamRef* consumer, int device, const std::function<void(CUstream)>& order);

}  // namespace cupola
