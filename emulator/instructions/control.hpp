#pragma once

#include "program/op.hpp"

/// The ops that end basic blocks.
namespace cupola::emulator {

const Op* jump(Warp& warp, const Op& op);
Handler branch_handler();
/// The edge back to a loop's head, where a warp's turn may end.
const Op* repeat(Warp& warp, const Op& op);
/// The same for a loop that only another thread can end.
const Op* repeat_waiting(Warp& warp, const Op& op);
const Op* return_from_call(Warp& warp, const Op& op);
const Op* exit_thread(Warp& warp, const Op& op);

/// Lets the lanes go on whose intrinsic or barrier no longer waits for any.
void release_converged(Warp& warp);
void release_barriers(Warp& warp);

}  // namespace cupola::emulator
