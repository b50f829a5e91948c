#include "cupola/launch/launch.hpp"

#include "api/driver.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/prepared_launch.hpp"
#include "runtime/context_state.hpp"

namespace cupola {
namespace {

/// What was current when this thread last looked. Asking for a context's number where none is current is an error,
/// which is slow and which compute-sanitizer reports.
thread_local CUcontext last_seen_current = nullptr;

[[noreturn, gnu::cold, gnu::noinline]] void refuse_count(const Signature& signature, std::size_t count) {
  const std::size_t wanted = signature.parameters().size();
  throw TypeError(concat(signature, " takes ", wanted, wanted == 1 ? " argument" : " arguments", ", got ", count));
}

void queue(CUfunction function, const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
           PreparedLaunch& prepared) {
  const NativeConfig& native = prepared.config();
  // A launch blocks while the queue is full, perhaps behind a host callback that needs the GIL.
  const Blocking blocking;
  const bool plain = native.numAttrs == 0;
  const CUresult status =
      plain ? api::cuLaunchKernel.unchecked(function, native.gridDimX, native.gridDimY, native.gridDimZ,
                                            native.blockDimX, native.blockDimY, native.blockDimZ, native.sharedMemBytes,
                                            stream.handle, prepared.parameters(), nullptr)
            : api::cuLaunchKernelEx.unchecked(&native, function, prepared.parameters(), nullptr);
  if (status != CUDA_SUCCESS) [[unlikely]] {
    explain_launch(status, plain ? "cuLaunchKernel" : "cuLaunchKernelEx", stream, config, kernel);
  }
}

/// A kernel's first launch, or one in a context that is not current, or while a graph may want what it uses.
[[gnu::noinline]] void launch_unbound(const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
                                      std::span<const Argument> arguments) {
  last_seen_current = current_context_handle();
  const ContextScope scope(stream.context);
  PreparedLaunch prepared(stream, config, kernel, arguments);
  auto* function = reinterpret_cast<CUfunction>(kernel.handle());
  if (!capture::any()) {
    kernel.share()->bind(stream);
    return queue(function, stream, config, kernel, prepared);
  }
  std::vector<capture::Use> uses;
  uses.reserve(arguments.size() + 1);
  uses.push_back({kernel.share(), capture::Use::Role::kernel});
  collect_uses(arguments, uses);
  queue(function, stream, config, kernel, prepared);
  capture::keep(stream.handle, uses);
}

}  // namespace

void check_argument_count(const Signature& signature, std::size_t count) {
  if (count != signature.parameters().size()) refuse_count(signature, count);
}

PreparedLaunch::PreparedLaunch(const StreamRef& target, const LaunchConfig& config, const Kernel& kernel,
                               std::span<const Argument> arguments)
    : config_(config, target.handle), slots_(arguments.size()), parameters_(arguments.size()) {
  const Signature* known = kernel.share()->signature.load(std::memory_order_acquire);
  const Signature& signature = known ? *known : kernel.signature(target.context);
  check_argument_count(signature, arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    parameters_[i] = encode(signature, i, arguments[i], target, slots_[i]);
  }
  // Not left to a refusal and a second try: a refused launch would spoil a capture.
  if (config.shmem_size > 0) kernel.share()->allow_shared_memory(config.shmem_size, target.device);
}

// Flattened: the driver's own work empties the instruction cache between launches, so every line of code counts.
[[gnu::flatten]] void launch_with(const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
                                  std::span<const Argument> arguments) {
  const bool may_be_bound = !capture::any() && last_seen_current == stream.context;
  CUfunction function = may_be_bound ? kernel.share()->bound_function(stream) : nullptr;
  if (!function) return launch_unbound(stream, config, kernel, arguments);
  PreparedLaunch prepared(stream, config, kernel, arguments);
  queue(function, stream, config, kernel, prepared);
}

}  // namespace cupola
