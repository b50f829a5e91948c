#include "cupola/array/create.hpp"

#include "cupola/array/span.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "memory/stream_uses.hpp"

namespace cupola {
namespace {

std::size_t size_of(DType dtype, std::size_t itemsize) {
  check_byte_order(dtype);
  if (dtype.is_known()) return dtype.size();
  if (itemsize == 0) throw ValueError("elements of no known type need an itemsize");
  return itemsize;
}

}  // namespace

StridedMemoryView empty(Extents shape, DType dtype, const Device& device, std::size_t itemsize) {
  const StridedLayout layout(std::move(shape), std::nullopt, size_of(dtype, itemsize));
  return StridedMemoryView::from_buffer(allocate(layout.required_size_in_bytes(), device.default_stream()), layout,
                                        dtype);
}

StridedMemoryView full(Extents shape, std::span<const std::byte> element, DType dtype, const Device& device) {
  if (element.size() != size_of(dtype, element.size())) {
    throw ValueError(concat("an element of ", dtype, " has ", dtype.size(), " bytes, not ", element.size()));
  }
  StridedMemoryView result = empty(std::move(shape), dtype, device, element.size());
  detail::fill_elements(result.buffer(), element, device.default_stream());
  // A launch on a named stream waits only for a buffer to be made, which must take in the fill.
  if (result.size() > 0) note_ready(*result.buffer().share(), device.default_stream());
  return result;
}

StridedMemoryView array(std::span<const std::byte> values, Extents shape, DType dtype, const Device& device,
                        std::size_t itemsize) {
  itemsize = size_of(dtype, itemsize);
  const StridedLayout flat({static_cast<std::int64_t>(values.size() / itemsize)}, std::nullopt, itemsize);
  StridedMemoryView result = empty(flat.reshaped(std::move(shape)).shape(), dtype, device, itemsize);
  result.buffer().copy_from(values, device.default_stream());
  return result;
}

}  // namespace cupola
