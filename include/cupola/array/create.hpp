#pragma once

// Typed arrays with a shape. They are made on a GPU's default stream, and work that names no stream is in order with
// that. `Span<T>` is the form with one axis and explicit streams.

#include "cupola/memory/view.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola {

/// An array in C order whose elements are not set. `itemsize` counts only for an opaque `dtype`, such as a struct.
StridedMemoryView empty(Extents shape, DType dtype, const Device& device = Device::current(), std::size_t itemsize = 0);

/// An array with the bytes `element` in each place.
StridedMemoryView full(Extents shape, std::span<const std::byte> element, DType dtype,
                       const Device& device = Device::current());

/// An array of `values`, which are in C order. One extent may be -1, to take up all of them.
StridedMemoryView array(std::span<const std::byte> values, Extents shape, DType dtype,
                        const Device& device = Device::current(), std::size_t itemsize = 0);

/// The same with the elements' type.
template <class T>
StridedMemoryView empty(Extents shape, const Device& device = Device::current()) {
  return empty(std::move(shape), dtype_of<T>(), device, sizeof(T));
}

/// An array with `value` in each place.
template <class T>
StridedMemoryView full(Extents shape, const T& value, const Device& device = Device::current()) {
  return full(std::move(shape), std::as_bytes(std::span(&value, 1)), dtype_of<T>(), device);
}

/// An array of `T{}`.
template <class T>
StridedMemoryView zeros(Extents shape, const Device& device = Device::current()) {
  return full(std::move(shape), T{}, device);
}

/// A copy of a vector or another range on the host.
template <HostRange Range>
StridedMemoryView array(const Range& values, Extents shape = {-1}, const Device& device = Device::current()) {
  const std::span elements(values);
  using T = typename decltype(elements)::value_type;
  return array(std::as_bytes(elements), std::move(shape), dtype_of<T>(), device, sizeof(T));
}

}  // namespace cupola
