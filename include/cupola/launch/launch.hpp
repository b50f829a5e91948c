#pragma once

#include <array>
#include <optional>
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
/// The same for a Stream, which is faster.
void launch_with(const Stream& stream, const LaunchConfig& config, const Kernel& kernel,
                 std::span<const Argument> arguments);

/// The same on a stream that `choose_stream` gave. The arguments' own streams wait for the launch, as it does for them.
void launch_with(const ChosenStream& stream, const LaunchConfig& config, const Kernel& kernel,
                 std::span<const Argument> arguments);

/// The stream for a launch that names none: see `choose_stream` for operands.
ChosenStream choose_stream(std::span<const Argument> arguments);

/// Queues `kernel` on `stream`, after checking the arguments against its signature and converting numbers to the
/// parameters' types. Throws TypeError for a wrong count or kind, OverflowError for a number that does not fit, and
/// ValueError for memory that is out of the GPU's reach, or read-only where the kernel writes it.
template <class... Args>
void launch(const Stream& stream, const LaunchConfig& config, const Kernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  launch_with(stream, config, kernel, arguments);
}

/// The same on the stream that `choose_stream` gives, like Python's `kernel[grid, block](...)`.
template <class... Args>
void launch(const LaunchConfig& config, const Kernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  launch_with(choose_stream(arguments), config, kernel, arguments);
}

}  // namespace cupola
