#pragma once

#include <cstddef>
#include <functional>

namespace cupola {

/// Calls `task` with each index below `count`, on up to `width` threads, and `report` on this one with how many are
/// done. If either throws, or at Ctrl-C, the tasks' next `check_interrupt` ends them and the first error is thrown.
void run_in_parallel(std::size_t count, int width, const std::function<void(std::size_t)>& task,
                     const std::function<void(std::size_t done)>& report = {});

}  // namespace cupola
