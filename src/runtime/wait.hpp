#pragma once

// Waiting for the GPU so that Ctrl-C is heard. The driver's own waits cannot be left, so the thread that gets signals
// polls first, and calls them once they will return at once. Call these within Blocking, with the context current.

#include "cupola/runtime/stream.hpp"

namespace cupola {

void wait_for_stream(const StreamRef& stream);
/// Goes before a call that would wait for the stream by itself, as a copy with pageable memory does.
void wait_ahead_if_interruptible(const StreamRef& stream);
void wait_for_event(const EventState& event);
void wait_for_context(const Context& context);

/// An event behind all the work now in `context`. It breaks any capture there. A driver for CUDA 12.4 has no such
/// event, so there this waits for the work and gives nothing.
std::optional<Event> record_context(const Context& context);

}  // namespace cupola
