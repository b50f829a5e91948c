#pragma once

#include "cupola/launch/argument.hpp"
#include "cupola/launch/signature.hpp"
#include "cupola/runtime/stream.hpp"

namespace cupola {

/// Room for any number or pointer.
struct alignas(16) Slot {
  std::byte bytes[16];
};

/// Checks argument `index` against its parameter, for a launch on `target`'s GPU, and returns where the parameter's
/// bytes are: in `slot`, or a struct's own.
const void* encode(const Signature& signature, std::size_t index, const Argument& argument, const StreamRef& target,
                   Slot& slot);

}  // namespace cupola
