#pragma once

#include "driver/runtime/stream.hpp"

namespace cupola::emulator::driver {

struct SharedCounts;

struct Event : Object {
  unsigned flags = 0;
  /// Null until it is recorded.
  OperationPtr recorded;
  CapturePosition position;
  /// For an event that other processes can record and wait for.
  std::shared_ptr<SharedCounts> counts;

  /// Records it, through a function that queues a task.
  OperationPtr record(const std::function<OperationPtr(Task)>& queue);
  /// What finishes with the latest record.
  OperationPtr awaited() const;
};

void record_event(CUevent handle, CUstream stream_handle, unsigned flags);

}  // namespace cupola::emulator::driver
