#pragma once

// For the ways of ending a process that skip the handlers of `exit`.

namespace cupola::io {

/// Waits for the writes under way, and prints the failures that nobody was told of. Gives the status to exit with:
/// `status`, or 1 in place of 0 if a write failed and nobody was told. `exit` does this by itself; call it before
/// `_exit`. With a status other than 0, it gives up on a write that moves nothing for 30 seconds.
int finish_writes(int status) noexcept;

/// Makes SIGTERM do `finish_writes` before it ends the process, unless the program handles or ignores that signal.
/// A second SIGTERM ends the process at once.
void finish_writes_on_sigterm();

}  // namespace cupola::io
