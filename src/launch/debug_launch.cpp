#include "launch/debug_launch.hpp"

#include <cstdio>

#include "api/driver.hpp"
#include "api/lost_context.hpp"
#include "cupola/api/status.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/text.hpp"
#include "memory/guard_zones.hpp"
#include "runtime/captures.hpp"

namespace cupola {
namespace {

void wait_for(const StreamRef& stream) {
  const ContextScope scope(stream.context);
  const RelaxedCapture relaxed;
  Stream::borrow(stream.handle, Device(stream.device)).sync();
}

std::string describe(const guard_zones::Damage& damage, std::span<const Argument> arguments) {
  std::string buffer = concat("the buffer of ", damage.size, " bytes at ", hex(damage.address));
  for (std::size_t index = arguments.size(); index-- > 0;) {
    if (arguments[index].kind != Argument::Kind::pointer) continue;
    if (arguments[index].address - damage.address >= damage.size) continue;
    buffer = concat("argument ", index + 1, ", whose buffer has ", damage.size, " bytes");
  }
  return concat(damage.offset < 0 ? "before the start of " : "past the end of ", buffer, ", at byte ", damage.offset);
}

}  // namespace

void wait_before_debugged_launch(const StreamRef& stream) { wait_for(stream); }

void check_debugged_launch(const StreamRef& stream, const LaunchConfig& config, const Kernel& kernel,
                           std::span<const Argument> arguments) {
  const std::string launch =
      concat(kernel.signature(), ", launched with grid ", config.grid, " and block ", config.block);
  try {
    wait_for(stream);
    std::fflush(stdout);
  } catch (const CudaError& error) {
    std::fflush(stdout);
    // The emulator's own report names the kernel, and its line too.
    if (!api::loses_context(error.code()) || is_emulated()) throw;
    const api::StatusText text = api::describe_driver_status(error.code());
    throw CudaError(concat(text.name, ": ", text.meaning.substr(0, text.meaning.find('.')), ": ", launch),
                    error.library(), error.code(), error.call());
  }
  if (guard_zones::size() == 0) return;
  std::vector<CUdeviceptr> addresses;
  for (const Argument& argument : arguments) {
    if (argument.kind == Argument::Kind::pointer) addresses.push_back(argument.address);
  }
  const ContextScope scope(stream.context);
  const RelaxedCapture relaxed;
  if (const std::optional<guard_zones::Damage> damage = guard_zones::find_damage(stream, addresses)) {
    throw CudaError(concat("CUDA_ERROR_ILLEGAL_ADDRESS: ", launch, ", wrote ", describe(*damage, arguments)),
                    Library::driver, CUDA_ERROR_ILLEGAL_ADDRESS, "cuLaunchKernel");
  }
}

}  // namespace cupola
