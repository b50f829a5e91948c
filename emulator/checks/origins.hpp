#pragma once

#include <string>

#include "checks/fault.hpp"
#include "checks/shadow.hpp"

/// The reads that gave uninitialized values. They are kept for the process, since such a value outlives its launch.
namespace cupola::emulator {

/// `read` says where it was, and its message how, as in "read of offset 4 of tile, which was never written".
/// One of another kind than `uninitialized`, such as a shuffle from an absent lane, is itself the report on any use.
/// Reads of one object at one line share a number, which stands for the latest.
Origin add_origin(Fault read);

/// Adds to a report on the use of a value where that came from.
void explain_origin(Fault& use, Origin origin);

/// The fault for a value at `place` that is copied to the host. It stands at the read.
Fault escape_fault(Origin origin, const std::string& place);

}  // namespace cupola::emulator
