// Checkpoints. No process is touched: each number is a process that starts out running, and 1 is one without CUDA.

#include <map>

#include "test_driver/layer.hpp"

namespace cupola::emulator::driver {
namespace {

auto& states = *new std::map<int, CUprocessState>;
const bool resets = on_reset([] { states.clear(); });

CUprocessState& state_of(int pid) {
  require(pid != 1, CUDA_ERROR_NOT_INITIALIZED);
  return states[pid];
}

void move(int pid, CUprocessState from, CUprocessState to) {
  require(state_of(pid) == from, CUDA_ERROR_ILLEGAL_STATE);
  state_of(pid) = to;
}

}  // namespace

DRIVER_FUNCTION(cuCheckpointProcessGetState, 12080, int pid, CUprocessState* state) { *state = state_of(pid); }

DRIVER_FUNCTION(cuCheckpointProcessGetRestoreThreadId, 12080, int pid, int* thread) { *thread = pid + 1; }

DRIVER_FUNCTION(cuCheckpointProcessLock, 12080, int pid, CUcheckpointLockArgs* args) {
  trace(std::to_string(args ? args->timeoutMs : 0));
  move(pid, CU_PROCESS_STATE_RUNNING, CU_PROCESS_STATE_LOCKED);
}

DRIVER_FUNCTION(cuCheckpointProcessCheckpoint, 12080, int pid, CUcheckpointCheckpointArgs* /*args*/) {
  move(pid, CU_PROCESS_STATE_LOCKED, CU_PROCESS_STATE_CHECKPOINTED);
}

DRIVER_FUNCTION(cuCheckpointProcessRestore, 12080, int pid, CUcheckpointRestoreArgs* args) {
  for (unsigned i = 0; args && i < args->gpuPairsCount; ++i) {
    const auto last = [](const CUuuid& uuid) { return std::to_string(static_cast<unsigned char>(uuid.bytes[15])); };
    trace(last(args->gpuPairs[i].oldUuid) + ">" + last(args->gpuPairs[i].newUuid));
  }
  move(pid, CU_PROCESS_STATE_CHECKPOINTED, CU_PROCESS_STATE_LOCKED);
}

DRIVER_FUNCTION(cuCheckpointProcessUnlock, 12080, int pid, CUcheckpointUnlockArgs* /*args*/) {
  move(pid, CU_PROCESS_STATE_LOCKED, CU_PROCESS_STATE_RUNNING);
}

}  // namespace cupola::emulator::driver
