#include "memory/stream_uses.hpp"

#include <algorithm>

#include "cupola/runtime/recording.hpp"
#include "cupola/support/host.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {
namespace {

void forget_finished(BufferState& buffer) {
  std::erase_if(buffer.uses().all, [](const BufferState::StreamUse& use) { return !is_pending(use.event); });
}

}  // namespace

void note_use(BufferState& buffer, const Event& event, StreamId stream, bool is_write) {
  const Blocking blocking;
  const std::lock_guard lock(buffer.uses().mutex);
  const auto earlier = std::ranges::find_if(buffer.uses().all, [&](const BufferState::StreamUse& use) {
    return use.stream == stream && use.is_write == is_write;
  });
  if (earlier != buffer.uses().all.end()) {
    earlier->event = event;
    return;
  }
  forget_finished(buffer);
  buffer.uses().all.push_back({event, stream, is_write});
  buffer.uses().any = true;
}

void note_uses(std::span<const Buffer> buffers, const StreamRef& stream, bool is_write) {
  std::optional<Event> end;
  for (const Buffer& buffer : buffers) {
    const StreamRef* own = buffer.stream_ref();
    const bool on_host = buffer.is_host_accessible();
    if (!buffer.is_device_accessible() || (own && is_same_stream(*own, stream) && !on_host)) continue;
    if (!end) end = record_event(stream);
    note_use(*buffer.share(), *end, id_of(stream), is_write || on_host);
  }
}

std::vector<Event> pending_uses(BufferState& buffer, bool is_write) {
  std::vector<Event> events;
  if (!buffer.has_uses()) return events;
  const Blocking blocking;
  const std::lock_guard lock(buffer.uses().mutex);
  forget_finished(buffer);
  buffer.uses().any = !buffer.uses().all.empty();
  for (const BufferState::StreamUse& use : buffer.uses().all) {
    if (is_write || use.is_write) events.push_back(use.event);
  }
  return events;
}

void note_ready(BufferState& buffer, const Stream& stream) {
  const recording::Scope upkeep(nullptr);
  buffer.ready = stream.record();
}

void wait_until_ready(const BufferState& buffer, const StreamRef& stream) {
  if (buffer.ready) queue_wait(stream, *buffer.ready);
}

void wait_for_uses(BufferState& buffer, const StreamRef& stream, bool is_write) {
  if (!buffer.stream) wait_until_ready(buffer, stream);
  for (const Event& event : pending_uses(buffer, is_write)) queue_wait(stream, event);
}

}  // namespace cupola
