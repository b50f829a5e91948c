#pragma once

#include "cupola/launch/argument_key.hpp"
#include "launch/arguments.hpp"

namespace cupola::python {

/// Arguments for a key: every array has its shape, and every Buffer its size. The objects must outlive this.
class SizedArguments {
 public:
  SizedArguments(std::string_view name, std::span<PyObject* const> objects)
      : plain_(nullptr, name, objects), objects_(objects), sized_(objects.size()) {}

  ChosenStream choose_stream() const { return plain_.choose_stream(); }

  /// As that of Arguments.
  std::span<const Argument> finish(const StreamRef* stream) {
    const std::span<const Argument> values = plain_.finish(stream);
    for (std::size_t index = 0; index < values.size(); ++index) {
      sized_[index] = values[index];
      if (values[index].axes.rank >= 0 || !values[index].operand.buffer) continue;
      const Unchecked* wrapper = instance_of<Unchecked>(objects_[index]);
      const Buffer* buffer = instance_of<Buffer>(wrapper ? wrapper->array.ptr() : objects_[index]);
      if (buffer) sized_[index].axes = to_sized_argument(*buffer).axes;
    }
    return sized_.span();
  }

 private:
  Arguments plain_;
  std::span<PyObject* const> objects_;
  SmallArray<Argument> sized_;
};

}  // namespace cupola::python
