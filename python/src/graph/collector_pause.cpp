#include "graph/collector_pause.hpp"

#include <Python.h>
#include <unistd.h>

#include <mutex>

namespace cupola::python {
namespace {

std::mutex mutex;
int pauses = 0;
bool was_enabled = false;

}  // namespace

CollectorPause::CollectorPause() : process_(getpid()) {
  const std::lock_guard lock(mutex);
  if (pauses++ == 0) was_enabled = PyGC_Disable() != 0;
}

CollectorPause::~CollectorPause() {
  const std::lock_guard lock(mutex);
  if (process_ == getpid() && --pauses == 0 && was_enabled) PyGC_Enable();
}

void CollectorPause::end_all() {
  const std::lock_guard lock(mutex);
  if (pauses > 0 && was_enabled) PyGC_Enable();
  pauses = 0;
}

}  // namespace cupola::python
