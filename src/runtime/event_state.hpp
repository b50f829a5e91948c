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
};

}  // namespace cupola
