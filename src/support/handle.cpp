#include "cupola/support/handle.hpp"

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola {

constinit std::atomic<void (*)(std::shared_ptr<const void>)> handle_release_hook;

void throw_closed(const char* kind) { throw StateError(concat("this ", kind, " has been closed")); }

}  // namespace cupola
