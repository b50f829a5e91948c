#pragma once

// What surrounds a launch under CUPOLA_DEBUG.

#include "cupola/launch/launch.hpp"

namespace cupola {

/// Waits for the stream, so that the fault of earlier work is not laid on this launch.
void wait_before_debugged_launch(const StreamRef& stream);

/// Waits for the launch. Throws, naming it, if it faulted or wrote into a guard zone.
void check_debugged_launch(const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
                           std::span<const Argument> arguments);

}  // namespace cupola
