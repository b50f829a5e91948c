#pragma once

#include <chrono>

#include "cupola/runtime/stream.hpp"

namespace cupola {

/// A time on the GPU's clock, which resolves about half a microsecond.
using Milliseconds = std::chrono::duration<double, std::milli>;

/// The time between two events, which must have timing enabled and be done.
inline Milliseconds operator-(const Event& end, const Event& start) {
  return Milliseconds(end.milliseconds_since(start));
}

/// Calls `work`, waits for what it queued in `stream`, and gives the time that took on the GPU.
template <class Work>
Milliseconds time_on(const Stream& stream, Work&& work) {
  // Made first, so that making it is not timed.
  const Event end(stream.context(), {.timing_enabled = true});
  const Event start = stream.record({.timing_enabled = true});
  std::forward<Work>(work)();
  stream.record(end);
  end.sync();
  return end - start;
}

}  // namespace cupola
