#pragma once

#include <array>
#include <span>

#include "cupola/launch/argument.hpp"
#include "cupola/launch/kernel.hpp"
#include "cupola/launch/launch_config.hpp"
#include "cupola/runtime/stream.hpp"

namespace cupola {

/// Throws the TypeError for giving `count` arguments, unless that is how many `signature` takes.
void check_argument_count(const Signature& signature, std::size_t count);

/// `launch` for arguments that are known only at run time.
void launch_with(const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
                 std::span<const Argument> arguments);

/// Queues `kernel` on `stream`, after checking the arguments against its signature and converting numbers to the
/// parameters' types. Throws TypeError for a wrong count or kind, OverflowError for a number that does not fit, and
/// ValueError for memory out of the GPU's reach. With up to 64 arguments it allocates nothing.
template <class... Args>
void launch(const Stream& stream, const LaunchConfig& config, const Kernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  launch_with(stream.ref(), config, kernel, arguments);
}

}  // namespace cupola
