#pragma once

#include "execute/warp.hpp"

namespace cupola::emulator {

/// Runs a branch whose predicate is uninitialized in `lanes`. If it only chooses values, as those inside sinf do, it is
/// a select: the lanes go on where its arms meet, and what the arms compute is uninitialized. Any other one faults.
const Op* branch_on_undefined(Warp& warp, const Op& branch, LaneMask lanes);

}  // namespace cupola::emulator
