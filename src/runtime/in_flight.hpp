#pragma once

// Keeps owners alive until the queued work that uses them is done. Neither the host nor the work's stream waits for it.

#include "cupola/runtime/stream.hpp"

namespace cupola {

/// A stream's number, which unlike its handle is never used again and tells threads' default streams apart.
/// Asking breaks a capture of that stream.
using StreamId = unsigned long long;
StreamId id_of(const StreamRef& stream);

/// Whether the work before an event has yet to finish. After a fault it never will, so that counts as finished.
bool is_pending(const Event& event);

/// Lets go of `owner` at the first `release_queued` after `event` is done. `stream` is where it was recorded.
void release_after(const Event& event, StreamId stream, std::shared_ptr<const void> owner);

/// A stream on which Cupola waits for the stream `source`, so that none of the program's has to. A context has only a
/// few: on an H100, some hundreds of waiting streams held up every other stream.
Stream release_stream(const Context& context, StreamId source);

/// The two halves of `release_queued`'s part in this.
bool is_anything_in_flight() noexcept;
void release_finished() noexcept;

}  // namespace cupola
