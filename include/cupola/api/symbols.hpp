#pragma once

#include "cupola/support/error.hpp"

namespace cupola::api {

/// The driver's function `name` with the signature that it had at CUDA `version` (12040 for 12.4), or null where the
/// driver is older. Loads the driver but does not start it. Throws pathfinder::LibraryNotFound.
void* driver_symbol(const char* name, int version, bool per_thread_stream = false);

/// The function that `library` exports as `name`, or null. Loads the library. Throws pathfinder::LibraryNotFound.
void* library_symbol(Library library, const char* name);

/// The newest CUDA version that the driver runs, as 12040 for 12.4. Loads the driver but does not start it.
int driver_version();

/// Loads the driver and starts it, once. Throws for one that is too old, and in a forked child.
void start_driver();

}  // namespace cupola::api
