#pragma once

#include "cupola/runtime/context.hpp"

namespace cupola {

struct EventState;

/// What an event can do, which is fixed when it is made.
struct EventOptions {
  /// Records a time stamp, so that events can be subtracted. It makes recording slower.
  bool timing_enabled = false;
  /// `sync()` sleeps rather than spins.
  bool blocking_sync = false;
  /// Other processes may wait for the event. It rules out timing.
  bool ipc_enabled = false;
};

/// A point in a stream's work, to wait for or to time.
class Event : public Handle<Event, EventState> {
 public:
  static constexpr const char* kName = "Event";

  /// A new event, which only streams of `context` can record. Any stream can wait for it.
  explicit Event(Context context, const EventOptions& options = {});
  /// Another copy of the event whose `share()` gave `state`.
  explicit Event(const std::shared_ptr<EventState>& state) noexcept;

  /// Waits for the work recorded.
  void sync() const;
  /// Whether the work recorded has finished. An event never recorded is done.
  bool is_done() const;
  /// The time from `start` to this event. Both must have timing enabled, and be recorded and done.
  double milliseconds_since(const Event& start) const;

  /// What it was made with.
  EventOptions options() const;
  /// The context that it was made in, which it keeps alive.
  Context context() const;
  /// The GPU of its context.
  Device device() const;
  /// For the driver's own calls. Null once closed.
  CUevent handle() const noexcept { return raw<CUevent>(); }
};

}  // namespace cupola
