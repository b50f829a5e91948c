#pragma once

#include "program/op.hpp"

namespace cupola::emulator {

/// Runs ops from `op` on, until a handler says that no lanes can run.
void dispatch(Warp& warp, const Op* op);

}  // namespace cupola::emulator
