#pragma once

namespace cupola::python {

/// A host function that calls a Python callable. There is no caller to raise to, so an exception goes to
/// sys.unraisablehook, which prints it.
void call_python(void* callable) noexcept;

/// A callback may drop the last reference to a buffer or a stream, or set the collector off, yet it may not call the
/// driver. From this call on, any of the module's objects that dies there is destroyed later, on another thread.
void defer_drops_in_callbacks();

}  // namespace cupola::python
