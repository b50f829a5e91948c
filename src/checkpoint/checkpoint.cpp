#include "cupola/system/checkpoint.hpp"

#include <charconv>
#include <climits>
#include <optional>

#include "api/driver_checkpoint.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"

namespace cupola::checkpoint {
namespace {

CUuuid to_uuid(const std::string& text) {
  std::string digits = text.substr(text.starts_with("GPU-") ? 4 : 0);
  std::erase(digits, '-');
  CUuuid uuid{};
  if (digits.size() != 2 * sizeof uuid || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
    throw ValueError(concat("a GPU UUID has 32 hex characters, hyphens aside; \"", text, "\" is not one"));
  }
  for (std::size_t i = 0; i < sizeof uuid; ++i) {
    std::from_chars(&digits[2 * i], &digits[2 * i + 2], reinterpret_cast<unsigned char&>(uuid.bytes[i]), 16);
  }
  return uuid;
}

/// Calls, and explains a refusal. The driver has one status for every step out of order.
template <class Function, class Argument>
Argument run(const Function& function, int pid, Argument argument, std::optional<ProcessState> needed = {}) {
  const Blocking blocking;
  const CUresult status = function.available() ? function.unchecked(pid, &argument) : CUDA_ERROR_NOT_SUPPORTED;
  if (status == CUDA_SUCCESS) return argument;
  if (status == CUDA_ERROR_NOT_SUPPORTED) {
    throw Error("checkpoints are not supported by this driver or GPU; they need a driver for CUDA 12.8 or later",
                Library::driver, status, function.name());
  }
  if (status == CUDA_ERROR_NOT_INITIALIZED) {
    function.fail(status, concat("process ", pid, " has not started CUDA, or is not within this user's reach"));
  }
  if (status == CUDA_ERROR_NOT_READY)
    function.fail(status, concat("process ", pid, " did not finish its work in time"));
  CUprocessState found{};
  if (needed && api::cuCheckpointProcessGetState.unchecked(pid, &found) == CUDA_SUCCESS) {
    if (const auto state = static_cast<ProcessState>(found); state != needed) {
      function.fail(status, concat("process ", pid, " is ", name_of(state), ", and must be ", name_of(*needed),
                                   "; the order is lock, checkpoint, restore, unlock"));
    }
  }
  function.fail(status);
}

}  // namespace

const char* name_of(ProcessState state) noexcept {
  switch (state) {
    case ProcessState::running: return "running";
    case ProcessState::locked: return "locked";
    case ProcessState::checkpointed: return "checkpointed";
    default: return "failed";
  }
}

Process::Process(int pid) : pid_(pid) {
  if (pid <= 0) throw ValueError(concat("pid must be positive, not ", pid));
}

ProcessState Process::state() const {
  return static_cast<ProcessState>(run(api::cuCheckpointProcessGetState, pid_, CUprocessState{}));
}

int Process::restore_thread_id() const { return run(api::cuCheckpointProcessGetRestoreThreadId, pid_, 0); }

void Process::lock(std::chrono::milliseconds timeout) const {
  if (timeout.count() < 0 || timeout.count() > UINT_MAX) {
    throw ValueError(concat("timeout_ms must be from 0 to ", UINT_MAX, ", not ", timeout.count()));
  }
  const CUcheckpointLockArgs arguments{static_cast<unsigned>(timeout.count())};
  run(api::cuCheckpointProcessLock, pid_, arguments, ProcessState::running);
}

void Process::checkpoint() const {
  run(api::cuCheckpointProcessCheckpoint, pid_, CUcheckpointCheckpointArgs{}, ProcessState::locked);
}

void Process::restore(const std::vector<std::pair<std::string, std::string>>& gpu_mapping) const {
  std::vector<CUcheckpointGpuPair> pairs;
  pairs.reserve(gpu_mapping.size());
  for (const auto& [from, to] : gpu_mapping) pairs.push_back({to_uuid(from), to_uuid(to)});
  // An older driver takes the mapping's bytes for padding.
  if (!pairs.empty() && api::driver_version() < 13000) {
    throw Error("restoring onto other GPUs needs a driver for CUDA 13.0 or later");
  }
  const CUcheckpointRestoreArgs arguments{pairs.data(), static_cast<unsigned>(pairs.size())};
  run(api::cuCheckpointProcessRestore, pid_, arguments, ProcessState::checkpointed);
}

void Process::unlock() const {
  run(api::cuCheckpointProcessUnlock, pid_, CUcheckpointUnlockArgs{}, ProcessState::locked);
}

}  // namespace cupola::checkpoint
