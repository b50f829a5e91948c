#include "runtime/in_flight.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include "cupola/runtime/host_callback.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/host.hpp"
#include "runtime/release_queue.hpp"
#include "runtime/stream_state.hpp"

namespace cupola {
namespace {

struct Held {
  Event event;
  std::shared_ptr<const void> owner;
};

/// One stream's, which finish in this order.
struct Queue {
  std::deque<Held> held;
  /// The Alarm that will have this queue looked at, if one is set.
  std::weak_ptr<const void> alarm;
};

/// With these, a kernel that never ends holds up only the releases that wait for it, unless there are several such.
constexpr std::size_t kMostReleaseStreams = 3;

struct ReleaseStream {
  std::weak_ptr<StreamState> stream;
  StreamId id;
  StreamId source;
};

/// Take its lock only within Blocking.
struct InFlight {
  std::mutex mutex;
  std::map<StreamId, Queue> queues;
  std::map<CUcontext, std::vector<ReleaseStream>> release_streams;
};

std::atomic<bool> any_in_flight{false};

InFlight& in_flight() {
  static auto& instance = *new InFlight;
  return instance;
}

/// A host function behind an event. It goes through the release queue, which wakes the program to look at what has
/// finished. One for each launch would cost more than the launch, so a queue has one at a time.
struct Alarm {
  Event event;
  StreamId source;
  std::optional<Stream> stream;
};

void set(const std::shared_ptr<Alarm>& alarm) {
  const Stream& stream = alarm->stream.emplace(release_stream(alarm->event.context(), alarm->source));
  const recording::Scope upkeep(nullptr);
  stream.wait(alarm->event);
  const ContextScope scope(alarm->event.context());
  release_after_stream(stream.handle(), alarm);
}

void take_finished(std::vector<Held>& finished, std::vector<std::shared_ptr<Alarm>>& alarms) {
  const std::lock_guard lock(in_flight().mutex);
  auto& queues = in_flight().queues;
  for (auto& [stream, queue] : queues) {
    for (; !queue.held.empty() && !is_pending(queue.held.front().event); queue.held.pop_front()) {
      finished.push_back(std::move(queue.held.front()));
    }
    if (queue.held.empty() || !queue.alarm.expired()) continue;
    queue.alarm = alarms.emplace_back(std::make_shared<Alarm>(queue.held.back().event, stream));
  }
  std::erase_if(queues, [](const auto& entry) { return entry.second.held.empty(); });
  any_in_flight = !queues.empty();
}

}  // namespace

StreamId id_of(const StreamRef& stream) {
  const ContextScope scope(stream.context);
  const Blocking blocking;
  StreamId id = 0;
  api::cuStreamGetId(stream.handle, &id);
  return id;
}

bool is_pending(const Event& event) {
  const Blocking blocking;
  const ContextScope scope(event.context().handle(), std::nothrow);
  const RelaxedCapture relaxed;
  return scope && api::cuEventQuery.unchecked(event.handle()) == CUDA_ERROR_NOT_READY;
}

void release_after(const Event& event, StreamId stream, std::shared_ptr<const void> owner) {
  {
    const Blocking blocking;
    const std::lock_guard lock(in_flight().mutex);
    in_flight().queues[stream].held.push_back({event, std::move(owner)});
    any_in_flight = true;
  }
  release_queued();
}

Stream release_stream(const Context& context, StreamId source) {
  const Blocking blocking;
  const std::lock_guard lock(in_flight().mutex);
  std::vector<ReleaseStream>& streams = in_flight().release_streams[context.handle()];
  std::erase_if(streams, [](const ReleaseStream& each) { return each.stream.expired(); });
  auto found =
      std::ranges::find_if(streams, [&](const auto& each) { return each.source == source || each.id == source; });
  // The older ones are the more likely to be stuck.
  if (found == streams.end() && streams.size() >= kMostReleaseStreams) --found;
  if (const auto known = found == streams.end() ? nullptr : found->stream.lock()) return Stream(known);
  Stream made(context);
  streams.push_back({made.share(), id_of(made.ref()), source});
  return made;
}

bool is_anything_in_flight() noexcept { return any_in_flight.load(std::memory_order_relaxed); }

void release_finished() noexcept {
  // What is released may put more in flight, as a buffer's free does.
  for (bool again = is_anything_in_flight(); again;) {
    std::vector<Held> finished;
    try {
      const Blocking blocking;
      const RelaxedCapture relaxed;
      std::vector<std::shared_ptr<Alarm>> alarms;
      take_finished(finished, alarms);
      for (const auto& alarm : alarms) set(alarm);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next wait looks again
    }
    again = !finished.empty();
    finished.clear();
    again = again && is_anything_in_flight();
  }
}

}  // namespace cupola
