#pragma once

// A buffer's record of the work that was queued on it outside its own stream.

#include <vector>

#include "memory/buffer_state.hpp"
#include "runtime/in_flight.hpp"

namespace cupola {

/// Notes that the work before `event`, in stream `stream`, uses the buffer.
void note_use(BufferState& buffer, const Event& event, StreamId stream, bool is_write);

/// The same for the work now in `stream`, on each of `buffers` that needs it.
void note_uses(std::span<const Buffer> buffers, const StreamRef& stream, bool is_write);

/// The unfinished uses that a read, or with `is_write` a write or a free, must come after.
std::vector<Event> pending_uses(BufferState& buffer, bool is_write);

/// Notes that the buffer may be used once the work now in `stream` is done. Call it before the buffer is shared.
void note_ready(BufferState& buffer, const Stream& stream);

/// Makes `stream` wait until the buffer is allocated or produced.
void wait_until_ready(const BufferState& buffer, const StreamRef& stream);

/// Makes `stream` wait for all that a wait for the buffer's own stream would not cover.
void wait_for_uses(BufferState& buffer, const StreamRef& stream, bool is_write);

}  // namespace cupola
