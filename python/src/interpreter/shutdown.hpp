#pragma once

// What happens to other threads when the interpreter ends.

namespace cupola::python {

/// Has the end of the interpreter noted, after its last atexit handler. Returns false with a Python error set.
bool watch_shutdown();

bool finalizing() noexcept;

/// Whether Python is ending on a KeyboardInterrupt. It will then kill itself, and run no static destructor.
bool ends_by_interrupt() noexcept;

/// Bracket the Python code that a thread of the driver's, or of Cupola's, runs. Shutdown waits a while for such a
/// visit, since a stream may be waiting for that thread, and `begin_visit` refuses new ones.
bool begin_visit() noexcept;
void end_visit() noexcept;

}  // namespace cupola::python
