#include "cupola/launch/argument.hpp"

#include "cupola/memory/view.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "launch/prepared_launch.hpp"
#include "memory/allocation.hpp"

namespace cupola {

capture::Use use_of(const Argument& argument) {
  if (argument.source_is_buffer) {
    return use_by_graph(static_cast<const Buffer*>(argument.source)->share(), capture::Use::Role::other);
  }
  return {argument.share ? argument.share(argument.source) : nullptr};
}

void collect_uses(std::span<const Argument> arguments, std::vector<capture::Use>& uses) {
  for (const Argument& argument : arguments) {
    if (capture::Use use = use_of(argument); use.owner) uses.push_back(std::move(use));
  }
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
