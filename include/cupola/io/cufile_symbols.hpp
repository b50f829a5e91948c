#pragma once

// cuFile's C functions with Cupola's guards around them, for bindings and for programs written against cufile.h.

#include <string>

namespace cupola::io::cufile {

/// A function with the signature of cuFile's export `name`, or null where the library lacks it. It reports through its
/// status, as the original does. Loads the library. Throws pathfinder::LibraryNotFound.
void* guarded_symbol(const char* name);

/// What more is known of the call that has just failed on this thread: why it was refused, or what cuFile logged.
std::string explain_failure();

}  // namespace cupola::io::cufile
