#pragma once

#include "cupola/runtime/context.hpp"

namespace cupola {

struct EventState;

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

  explicit Event(Context context, const EventOptions& options = {});
  explicit Event(const std::shared_ptr<EventState>& state) noexcept;

  /// Waits for the work recorded.
  void sync() const;
  /// Whether the work recorded has finished. An event never recorded is done.
  bool is_done() const;
  /// The time from `start` to this event. Both must have timing enabled, and be recorded and done.
  double milliseconds_since(const Event& start) const;

  EventOptions options() const;
  Context context() const;
  Device device() const;
  CUevent handle() const noexcept { return raw<CUevent>(); }
};

}  // namespace cupola
