#include "cupola/launch/launch.hpp"

#include "api/driver.hpp"
#include "api/recent_launches.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "launch/debug_launch.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_variables.hpp"
#include "launch/prepared_launch.hpp"
#include "memory/submission.hpp"
#include "runtime/context_state.hpp"
#include "runtime/recording_sink.hpp"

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

void call_driver(CUfunction function, const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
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
  if (!plain) native.give_results(config);
}

void queue(CUfunction function, const Target& target, const LaunchConfig& config, const Kernel& kernel,
           std::span<const Argument> arguments) {
  PreparedLaunch prepared(target.ref, config, kernel, arguments);
  // A launch blocks while the queue is full, perhaps behind a host callback that needs the GIL.
  std::optional<Blocking> blocking(std::in_place);
  Submission submission(target, prepared.operands());
  const bool is_debugged = kernel.share()->is_debugged && !submission.is_captured();
  if (is_debugged) wait_before_debugged_launch(target.ref);
  call_driver(function, target.ref, config, kernel, prepared);
  api::note_launch(kernel.share()->lasting_name);
  submission.keep_operands();
  blocking.reset();
  submission.note_writes();
  if (is_debugged) check_debugged_launch(target.ref, config, kernel, arguments);
}

/// A kernel's first launch, or one in a context that is not current.
[[gnu::noinline]] void launch_unbound(const Target& target, const LaunchConfig& config, const Kernel& kernel,
                                      std::span<const Argument> arguments) {
  last_seen_current = current_context_handle();
  const ContextScope scope(target.ref.context);
  queue(reinterpret_cast<CUfunction>(kernel.handle()), target, config, kernel, arguments);
  kernel.share()->bind(target.ref);
}

// Flattened: the driver's own work empties the instruction cache between launches, so every line of code counts.
[[gnu::flatten]] void launch_on(const Target& target, const LaunchConfig& config, const Kernel& kernel,
                                std::span<const Argument> arguments) {
  if (recording::Sink* sink = recording::current()) [[unlikely]] {
    return sink->add_launch(target, config, kernel, arguments);
  }
  const KernelState& state = *kernel.share();
  const StreamHome* home = target.stream ? target.stream->share()->direct() : nullptr;
  CUfunction function = home ? state.bound_function(*home) : nullptr;
  if (!function && last_seen_current == target.ref.context) function = state.bound_function(target.ref);
  if (!function) [[unlikely]] {
    return launch_unbound(target, config, kernel, arguments);
  }
  queue(function, target, config, kernel, arguments);
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_write(const Signature& signature, std::size_t index,
                                                         const ValueError& cause) {
  const Parameter& parameter = signature.parameters()[index];
  const bool is_known = parameter.access == Parameter::Access::write;
  std::string advice = is_known ? "declare the parameter const" : "declare it const or pass cupola.unchecked(x)";
  if (parameter.view) advice = "make the view's elements const";
  advice = parameter.spelling.ends_with(" const*") ? "" : ". If the kernel only reads it, " + advice;
  throw ValueError(
      concat(signature, is_known ? " writes" : " may write", " argument ", index + 1, ", and ", cause.what(), advice));
}

const Signature& signature_of(const Kernel& kernel, const StreamRef& target) {
  const Signature* known = kernel.share()->signature.load(std::memory_order_acquire);
  return known ? *known : kernel.signature(target.context);
}

/// Marks an operand as the kernel uses it.
void mark_access(const Signature& signature, std::size_t index, const Argument& argument, Operand& operand) {
  const Parameter::Access access = signature.parameters()[index].access;
  // An integer with an operand is a texture, whose memory is only read.
  operand.is_written = access != Parameter::Access::read && argument.kind != Argument::Kind::integer;
  if (!operand.is_written) return;
  try {
    check_write(operand);
  } catch (const ValueError& error) {
    // Where the code does not tell, `unchecked` is the caller's word that it only reads.
    if (access == Parameter::Access::write || !argument.is_unchecked) refuse_write(signature, index, error);
    operand.is_written = false;
  }
}

}  // namespace

void check_argument_count(const Signature& signature, std::size_t count) {
  if (count != signature.parameters().size()) refuse_count(signature, count);
}

PreparedLaunch::PreparedLaunch(const StreamRef& target, const LaunchConfig& config, const Kernel& kernel,
                               std::span<const Argument> arguments)
    : signature_(signature_of(kernel, target)),
      config_(config, target.handle),
      slots_(arguments.size() + signature_.view_bytes() / sizeof(Slot)),
      parameters_(arguments.size()),
      operands_(arguments.size() + 2) {
  check_argument_count(signature_, arguments.size());
  Slot* slot = slots_.data();
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    parameters_[i] = encode(signature_, i, arguments[i], target, *slot);
    slot += signature_.view_bytes() == 0 ? 1 : slots_for(signature_.parameters()[i]);
    if (!arguments[i].operand) continue;
    mark_access(signature_, i, arguments[i], operands_[operand_count_++] = arguments[i].operand);
  }
  operands_[operand_count_++] = Operand{.role = capture::Use::Role::kernel}.keep(kernel);
  const KernelState& state = *kernel.share();
  if (state.variables) operands_[operand_count_++] = {.array = &state.variables->prepare(target), .is_written = true};
  if (state.prints) printing_devices |= std::uint64_t{1} << target.device % 64;
  // Not left to a refusal and a second try: a refused launch would spoil a capture.
  if (config.shmem_size > 0 && !config.shared_memory_mode)
    kernel.share()->allow_shared_memory(config.shmem_size, target.device);
}

void launch_with(const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
                 std::span<const Argument> arguments) {
  launch_on(Target(stream), config, kernel, arguments);
}

void launch_with(const Stream& stream, const LaunchConfig& config, const Kernel& kernel,
                 std::span<const Argument> arguments) {
  const StreamHome* home = stream.share()->direct();
  launch_on(Target(home ? home->ref : stream.ref(), &stream), config, kernel, arguments);
}

void launch_with(const ChosenStream& stream, const LaunchConfig& config, const Kernel& kernel,
                 std::span<const Argument> arguments) {
  launch_on(stream, config, kernel, arguments);
}

ChosenStream choose_stream(std::span<const Argument> arguments) {
  SmallArray<Operand> operands(arguments.size());
  std::size_t count = 0;
  for (const Argument& argument : arguments) {
    if (argument.is_array()) operands[count++] = argument.operand;
  }
  return choose_stream(operands.span().first(count));
}

}  // namespace cupola
