#include "cupola/launch/argument.hpp"

#include "cupola/array/import.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

[[noreturn, gnu::cold]] void refuse_strided(const ArrayInfo& array) {
  throw ValueError(concat("the array is not contiguous: ", array.describe_layout(),
                          "; pass a contiguous copy, or cupola.unchecked(x) to a kernel that knows the strides"));
}

Argument argument_of(const StridedMemoryView& view) {
  Argument argument = to_argument(view.buffer());
  argument.address = view.ptr();
  argument.type = view.dtype();
  argument.has_one_element = view.size() == 1;
  argument.operand.is_read_only = view.readonly();
  if (view.size() == 0) argument.device = Argument::kAnywhere;
  return argument;
}

}  // namespace

Argument to_argument(const StridedMemoryView& view) {
  check_byte_order(view.dtype());
  if (!view.layout().is_contiguous_c()) {
    refuse_strided({.element_bits = 8, .shape = view.shape(), .strides = view.strides().data()});
  }
  return argument_of(view);
}

Argument unchecked(const StridedMemoryView& view) {
  Argument argument = argument_of(view);
  argument.is_unchecked = true;
  return argument;
}

Argument to_argument(const ArrayInfo& array, const ForeignArray& source, bool is_unchecked) {
  if (!is_unchecked) check_byte_order(array.dtype);
  if (!is_unchecked && !array.is_contiguous()) refuse_strided(array);
  const std::int64_t size = array.size();
  // What the protocol says of host memory is not to be relied on, so the driver is asked.
  const int device = array.place == ArrayInfo::gpu ? array.device : Argument::kUnlocated;
  Argument argument = Argument::of_pointer(array.address, array.dtype, size == 0 ? Argument::kAnywhere : device);
  argument.is_unchecked = is_unchecked;
  argument.has_one_element = size == 1;
  argument.operand = {.array = &source, .is_read_only = array.is_read_only};
  return argument;
}

}  // namespace cupola
