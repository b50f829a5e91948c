#pragma once

// The two ways in which the driver itself puts an owner into the release queue.

#include "api/driver.hpp"
#include "cupola/runtime/release_queue.hpp"

namespace cupola {

/// Queues `owner` for release once the work now in `stream` is done. The stream's context must be current.
void release_after_stream(CUstream stream, std::shared_ptr<const void> owner);

/// Makes `graph` hold `owner` through a new user object. The driver copies that hold to clones and executable graphs,
/// and keeps it through launches in flight.
CUuserObject attach_user_object(CUgraph graph, std::shared_ptr<const void> owner);

}  // namespace cupola
