#pragma once

#include "cupola/launch/argument.hpp"
#include "cupola/launch/signature.hpp"
#include "cupola/runtime/stream.hpp"

namespace cupola {

/// Storage for any number or pointer.
struct alignas(16) Slot {
  std::byte bytes[16];
};

/// How many slots a parameter needs side by side. Only a view needs several.
inline std::size_t slots_for(const Parameter& parameter) {
  return parameter.view ? 1 + parameter.size / sizeof(Slot) : 1;
}

/// `encode` for every case.
const void* check_and_convert(const Signature& signature, std::size_t index, const Argument& argument,
                              const StreamRef& target, Slot& slot);

/// Checks argument `index` against its parameter, for a launch on `target`'s GPU, and returns where the parameter's
/// bytes are: in `slot`, in the argument, or a struct's own. What needs no converting is recognised here, inline.
inline const void* encode(const Signature& signature, std::size_t index, const Argument& argument,
                          const StreamRef& target, Slot& slot) {
  const Parameter& parameter = signature.parameters()[index];
  if (argument.kind == Argument::Kind::pointer && parameter.kind == Parameter::Kind::pointer) {
    const bool agrees = !argument.type.is_known() || !parameter.type.is_known() || argument.type == parameter.type;
    const bool aligned = (argument.address & (parameter.alignment - 1)) == 0;
    if (agrees && aligned && !argument.is_strided &&
        (argument.device == target.device || argument.device == Argument::kAnywhere))
      return &argument.address;
  } else if (argument.kind == Argument::Kind::integer && parameter.kind == Parameter::Kind::number) {
    const bool fits_any = argument.integer >= 0 && argument.integer <= INT32_MAX;
    if (fits_any && parameter.type.is_integer() && parameter.size >= 4) return &argument.integer;
  }
  return check_and_convert(signature, index, argument, target, slot);
}

}  // namespace cupola
