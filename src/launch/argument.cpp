#include "cupola/launch/argument.hpp"

#include "cupola/memory/view.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

Argument to_argument(const Buffer& buffer) {
  const MemoryKind memory = buffer.kind();
  int device = Argument::kUnlocated;
  if (memory.device_accessible) device = memory.host_accessible ? Argument::kAnywhere : memory.device;
  return Argument::of_pointer(buffer.handle(), {}, device).owned_by(buffer);
}

Argument to_argument(const StridedMemoryView& view) {
  if (!view.layout().is_contiguous_c()) {
    throw ValueError(concat("a view is not contiguous: its shape is ", StridedLayout::describe(view.shape()),
                            " and its strides are ", StridedLayout::describe(view.strides()),
                            "; pass a contiguous copy, or its raw address"));
  }
  Argument argument = to_argument(view.buffer());
  argument.address = view.ptr();
  argument.type = view.dtype();
  if (view.size() == 0) argument.device = Argument::kAnywhere;
  return argument;
}

}  // namespace cupola
