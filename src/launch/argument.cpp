#include "cupola/launch/argument.hpp"

#include "cupola/array/import.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

Argument argument_of(const StridedMemoryView& view) {
  Argument argument = to_argument(view.buffer());
  argument.address = view.ptr();
  argument.type = view.dtype();
  argument.has_one_element = view.size() == 1;
  argument.is_strided = !view.layout().is_contiguous_c();
  argument.axes = {view.layout().ndim(), static_cast<std::uint32_t>(view.layout().itemsize()), view.size(),
                   view.shape().data(), view.strides().data()};
  argument.operand.is_read_only = view.readonly();
  if (view.size() == 0) argument.device = Argument::kAnywhere;
  return argument;
}

}  // namespace

std::string Argument::Axes::describe() const {
  const auto list = [&](const std::int64_t* values) { return StridedLayout::describe({values, values + rank}); };
  return concat("its shape is ", list(shape ? shape : &count), strides ? " and its strides are " + list(strides) : "");
}

Argument to_argument(const StridedMemoryView& view) {
  check_byte_order(view.dtype());
  return argument_of(view);
}

Argument unchecked(const StridedMemoryView& view) {
  Argument argument = argument_of(view);
  argument.is_unchecked = true;
  return argument;
}

Argument to_argument(const ArrayInfo& array, const ForeignArray& source, bool is_unchecked) {
  if (!is_unchecked) check_byte_order(array.dtype);
  const std::int64_t size = array.size();
  // What the protocol says of host memory is not to be relied on, so the driver is asked.
  const int device = array.place == ArrayInfo::gpu ? array.device : Argument::kUnlocated;
  Argument argument = Argument::of_pointer(array.address, array.dtype, size == 0 ? Argument::kAnywhere : device);
  argument.is_unchecked = is_unchecked;
  argument.has_one_element = size == 1;
  argument.is_strided = !array.is_contiguous();
  argument.axes = {static_cast<int>(array.shape.size()), static_cast<std::uint32_t>(array.element_bits / 8), size,
                   array.shape.data(), array.strides};
  argument.operand = {.array = &source, .is_read_only = array.is_read_only};
  return argument;
}

}  // namespace cupola
