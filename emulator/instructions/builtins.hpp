#pragma once

#include "program/op.hpp"

namespace cupola::emulator {

/// A function that the driver gives to kernels.
struct Builtin {
  std::string_view name;
  Handler run;
  /// In words.
  unsigned results;
  unsigned arguments;
};

/// Null if there is none of that name.
const Builtin* find_builtin(std::string_view name);

const Op* run_printf(Warp& warp, const Op& op);
const Op* run_failed_assertion(Warp& warp, const Op& op);

}  // namespace cupola::emulator
