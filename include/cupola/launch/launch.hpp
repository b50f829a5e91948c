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

/// The stream of a launch that names none.
struct ChosenStream {
  StreamRef ref;
  /// What keeps it alive, unless it is another library's.
  std::optional<Stream> owner;

  /// `launch_with` on it.
  void launch(const LaunchConfig& config, const Kernel& kernel, std::span<const Argument> arguments) const {
    owner && !owner->is_default() ? launch_with(*owner, config, kernel, arguments)
                                  : launch_with(ref, config, kernel, arguments);
  }
};

/// Chooses this thread's CaptureScope, else `preferred`, else the stream of the first buffer among `arguments`, else
/// the default stream of `fallback` or of the current GPU. Outside a scope it then waits for the buffers' streams.
ChosenStream choose_stream(std::span<const Argument> arguments, std::optional<StreamRef> preferred = std::nullopt,
                           std::optional<int> fallback = std::nullopt);

/// Queues `kernel` on `stream`, after checking the arguments against its signature and converting numbers to the
/// parameters' types. Throws TypeError for a wrong count or kind, OverflowError for a number that does not fit, and
/// ValueError for memory out of the GPU's reach. With up to 64 arguments it allocates nothing.
template <class... Args>
void launch(const Stream& stream, const LaunchConfig& config, const Kernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  launch_with(stream, config, kernel, arguments);
}

/// The same on the stream that `choose_stream` gives, like Python's `kernel[grid, block](...)`.
template <class... Args>
void launch(const LaunchConfig& config, const Kernel& kernel, const Args&... args) {
  const std::array<Argument, sizeof...(Args)> arguments{to_argument(args)...};
  choose_stream(arguments).launch(config, kernel, arguments);
}

}  // namespace cupola
