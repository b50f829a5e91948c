#pragma once

#include "execute/block.hpp"

/// The check for barriers and warp intrinsics that some of their threads never reach.
/// A thread that has returned counts as arrived, as on a GPU. One that went around and worked on does not.
namespace cupola::emulator {

/// Call it for each store to shared or global memory.
void note_store(Warp& warp, const Op& op);

/// Faults if one of the lanes of `absent`, which have ended, stored something in the code after `waiter`'s op.
/// A store in a loop around that op does not count.
void check_absent_lanes(const Thread& waiter, const Warp& absent, LaneMask lanes, const char* what);

/// Throws the fault of a block in which all threads wait.
[[noreturn]] void fail_blocked(Block& block);

/// "thread (1, 0, 0)".
std::string name_thread(const Block& block, unsigned thread);

}  // namespace cupola::emulator
