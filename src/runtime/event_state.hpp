#pragma once

#include "cupola/runtime/event.hpp"

namespace cupola {

struct EventState {
  EventState(Context context, const EventOptions& options) : context(std::move(context)), options(options) {}
  EventState(const EventState&) = delete;
  EventState& operator=(const EventState&) = delete;
  ~EventState();

  Context context;
  EventOptions options;
  CUevent handle = nullptr;
  /// The number of a primary context, which a reset changes; else 0. Destroying an event from before one could crash.
  unsigned long long context_id = 0;
};

}  // namespace cupola
