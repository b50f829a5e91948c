#pragma once

#include "execute/warp.hpp"

/// Follows uninitialized bits through registers. Nothing here runs while a warp has none.
namespace cupola::emulator {

/// Runs an op that has no side effects, and gives its outputs their shadow.
const Op* run_tracking(Warp& warp, const Op& op);

/// `use` is such as "decides a branch".
[[noreturn]] void fail_undefined(const Thread& thread, Origin origin, const char* use);

/// Faults unless an input is initialized in all active lanes.
inline void require_defined(Warp& warp, const Op& op, unsigned input, const char* use) {
  if (const LaneMask lanes = warp.undefined_in(op.input(input)) & warp.active) {
    Thread{warp, op, *LanesOf{lanes}}.defined(input, use);
  }
}

/// Makes all of `result` uninitialized if any of `operand` is, as arithmetic does.
inline void spoil(Word& result, const Word& operand) {
  if (!operand.undefined) return;
  result.undefined = ~0U;
  result.origin = operand.origin | kResult;
}

}  // namespace cupola::emulator
