#include "cupola/launch/launch.hpp"

#include "api/driver.hpp"
#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/prepared_launch.hpp"
#include "memory/allocation.hpp"
#include "runtime/context_state.hpp"
#include "runtime/loan.hpp"

namespace cupola {
namespace {

/// What was current when this thread last looked. Asking for a context's number where none is current is an error,
/// which is slow and which compute-sanitizer reports.
thread_local CUcontext last_seen_current = nullptr;

[[noreturn, gnu::cold, gnu::noinline]] void refuse_count(const Signature& signature, std::size_t count) {
  const std::size_t wanted = signature.parameters().size();
  throw TypeError(concat(signature, " takes ", wanted, wanted == 1 ? " argument" : " arguments", ", got ", count));
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_launch(CUresult status, const char* call, const StreamRef& stream,
                                                          const LaunchConfig& config, const Kernel& kernel) {
  const ContextScope scope(stream.context, std::nothrow);
  explain_launch(status, call, stream, config, kernel);
}

void submit(CUfunction function, const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
            PreparedLaunch& prepared) {
  const NativeConfig& native = prepared.config();
  const bool plain = native.numAttrs == 0;
  const CUresult status =
      plain ? api::cuLaunchKernel.unchecked(function, native.gridDimX, native.gridDimY, native.gridDimZ,
                                            native.blockDimX, native.blockDimY, native.blockDimZ, native.sharedMemBytes,
                                            stream.handle, prepared.parameters(), nullptr)
            : api::cuLaunchKernelEx.unchecked(&native, function, prepared.parameters(), nullptr);
  if (status != CUDA_SUCCESS) [[unlikely]] {
    refuse_launch(status, plain ? "cuLaunchKernel" : "cuLaunchKernelEx", stream, config, kernel);
  }
}

void queue(CUfunction function, const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
           PreparedLaunch& prepared) {
  // A launch blocks while the queue is full, perhaps behind a host callback that needs the GIL.
  const Blocking blocking;
  submit(function, stream, config, kernel, prepared);
}

/// A launch of a loaded function into a capture only adds a node, and so blocks only as MayQueue describes.
[[gnu::noinline, gnu::flatten]] void capture_bound(CUfunction function, const StreamRef& stream,
                                                   const LaunchConfig& config, const Kernel& kernel,
                                                   std::span<const Argument> arguments) {
  using capture::Use;
  PreparedLaunch prepared(stream, config, kernel, arguments);
  SmallArray<capture::Loan> loans(arguments.size() + 1);
  std::size_t count = 0;
  loans[count++] = {kernel.share().get(), Use::Role::kernel, &kernel, [](const void* source) {
                      return Use{static_cast<const Kernel*>(source)->share(), Use::Role::kernel};
                    }};
  for (const Argument& argument : arguments) {
    if (!argument.share) continue;
    const void* owner = argument.source;
    if (argument.source_is_buffer) owner = static_cast<const Buffer*>(owner)->share().get();
    loans[count++] = {owner, Use::Role::other, &argument,
                      [](const void* source) { return use_of(*static_cast<const Argument*>(source)); }};
  }
  submit(function, stream, config, kernel, prepared);
  capture::keep_loans(stream.handle, loans.span().first(count));
}

/// A kernel's first launch, or one in a context that is not current, perhaps into a graph.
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
  kernel.share()->bind(stream);
}

void launch_bound(CUfunction function, const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
                  std::span<const Argument> arguments, bool is_recorded = false) {
  if (is_recorded || (capture::any() && touches_capture(stream.handle))) [[unlikely]] {
    if (HostCallback::is_expected()) return launch_unbound(stream, config, kernel, arguments);
    return capture_bound(function, stream, config, kernel, arguments);
  }
  PreparedLaunch prepared(stream, config, kernel, arguments);
  queue(function, stream, config, kernel, prepared);
}

[[gnu::noinline]] void launch_in_context(const Stream& stream, const LaunchConfig& config, const Kernel& kernel,
                                         std::span<const Argument> arguments) {
  launch_with(stream.ref(), config, kernel, arguments);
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
  CUfunction function = last_seen_current == stream.context ? kernel.share()->bound_function(stream) : nullptr;
  if (!function) return launch_unbound(stream, config, kernel, arguments);
  launch_bound(function, stream, config, kernel, arguments);
}

[[gnu::flatten]] void launch_with(const Stream& stream, const LaunchConfig& config, const Kernel& kernel,
                                  std::span<const Argument> arguments) {
  const StreamHome* home = stream.share()->direct();
  CUfunction function = home ? kernel.share()->bound_function(*home) : nullptr;
  if (!function) [[unlikely]] {
    return launch_in_context(stream, config, kernel, arguments);
  }
  launch_bound(function, home->ref, config, kernel, arguments,
               stream.share()->is_recorded.load(std::memory_order_relaxed));
}

}  // namespace cupola
