#pragma once

#include <sys/types.h>

namespace cupola::python {

/// Keeps Python's garbage collector from starting by itself while any of these lives. It needs the GIL.
class CollectorPause {
 public:
  CollectorPause();
  ~CollectorPause();
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;

  /// For the child of a fork, which lacks the threads that would end their pauses.
  static void end_all();

 private:
  pid_t process_;
};

}  // namespace cupola::python
