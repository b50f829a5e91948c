#include "api/driver.hpp"
#include "api/driver_log.hpp"
#include "api/lost_context.hpp"
#include "api/recent_launches.hpp"
#include "api/status_table.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/support/text.hpp"

namespace cupola::api {
namespace {

constexpr StatusRow kDriverStatuses[] = {
    CUPOLA_STATUS(CUDA_SUCCESS, "no error"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_VALUE, "an argument is out of range or does not fit the others"),
    CUPOLA_STATUS(CUDA_ERROR_OUT_OF_MEMORY, "there is not enough free memory"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_INITIALIZED,
                  "the driver has not started; in a forked child it cannot, so start children with spawn"),
    CUPOLA_STATUS(CUDA_ERROR_DEINITIALIZED, "the driver has shut down because the process is ending"),
    CUPOLA_STATUS(CUDA_ERROR_PROFILER_DISABLED, "profiling is off for this run"),
    CUPOLA_STATUS(CUDA_ERROR_PROFILER_NOT_INITIALIZED, "the profiler has not started"),
    CUPOLA_STATUS(CUDA_ERROR_PROFILER_ALREADY_STARTED, "the profiler is running already"),
    CUPOLA_STATUS(CUDA_ERROR_PROFILER_ALREADY_STOPPED, "the profiler has stopped already"),
    CUPOLA_STATUS(CUDA_ERROR_STUB_LIBRARY,
                  "libcuda is the toolkit's link-time stub; take its stubs folder off LD_LIBRARY_PATH"),
    CUPOLA_STATUS(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, "the driver is too old for this call; upgrade it"),
    CUPOLA_STATUS(CUDA_ERROR_DEVICE_UNAVAILABLE, "the GPU is busy, perhaps held by another process in exclusive mode"),
    CUPOLA_STATUS(CUDA_ERROR_NO_DEVICE,
                  "the driver sees no GPU; check nvidia-smi, CUDA_VISIBLE_DEVICES and the container's GPUs, or set "
                  "CUPOLA_DRIVER=emulated to run on the emulated one"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_DEVICE, "there is no such GPU, or it cannot do this"),
    CUPOLA_STATUS(CUDA_ERROR_DEVICE_NOT_LICENSED, "this virtual GPU has no licence for CUDA"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_IMAGE, "the code is damaged, or not a format that this driver reads"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread, or the one given is not valid"),
    CUPOLA_STATUS(CUDA_ERROR_CONTEXT_ALREADY_CURRENT, "the context is current already"),
    CUPOLA_STATUS(CUDA_ERROR_MAP_FAILED, "the resource could not be mapped"),
    CUPOLA_STATUS(CUDA_ERROR_UNMAP_FAILED, "the resource could not be unmapped"),
    CUPOLA_STATUS(CUDA_ERROR_ARRAY_IS_MAPPED, "the array is mapped; unmap it first"),
    CUPOLA_STATUS(CUDA_ERROR_ALREADY_MAPPED, "the resource is mapped already"),
    CUPOLA_STATUS(CUDA_ERROR_NO_BINARY_FOR_GPU,
                  "the code was built for another GPU; compile it for this one, or to PTX"),
    CUPOLA_STATUS(CUDA_ERROR_ALREADY_ACQUIRED, "the resource is held already"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_MAPPED, "the resource is not mapped"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_MAPPED_AS_ARRAY, "the resource is mapped, but not as an array"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_MAPPED_AS_POINTER, "the resource is mapped, but not as a buffer"),
    CUPOLA_STATUS(CUDA_ERROR_ECC_UNCORRECTABLE, "the GPU's memory has a fault that ECC could not mend"),
    CUPOLA_STATUS(CUDA_ERROR_UNSUPPORTED_LIMIT, "this GPU has no such limit"),
    CUPOLA_STATUS(CUDA_ERROR_CONTEXT_ALREADY_IN_USE, "another thread holds the context"),
    CUPOLA_STATUS(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "these two GPUs cannot reach each other's memory"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_PTX, "the driver could not compile the PTX"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_GRAPHICS_CONTEXT, "no usable graphics context is current on this thread"),
    CUPOLA_STATUS(CUDA_ERROR_NVLINK_UNCORRECTABLE, "an NVLink transfer failed beyond repair"),
    CUPOLA_STATUS(CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                  "the driver's PTX compiler, libnvidia-ptxjitcompiler, is not installed"),
    CUPOLA_STATUS(CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                  "the PTX is newer than the driver; compile to a cubin, or upgrade the driver"),
    CUPOLA_STATUS(CUDA_ERROR_JIT_COMPILATION_DISABLED, "compiling PTX is turned off, as by CUDA_DISABLE_PTX_JIT"),
    CUPOLA_STATUS(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "this GPU lacks the execution affinity asked for"),
    CUPOLA_STATUS(CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC,
                  "the code calls cudaDeviceSynchronize on the GPU, which is no longer allowed"),
    CUPOLA_STATUS(CUDA_ERROR_CONTAINED, "the GPU contained a hardware fault, often in an access to a peer"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_SOURCE, "the kernel's source is not valid"),
    CUPOLA_STATUS(CUDA_ERROR_FILE_NOT_FOUND, "the file does not exist"),
    CUPOLA_STATUS(CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, "the code refers to a symbol that is not defined"),
    CUPOLA_STATUS(CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, "the code could not be initialised"),
    CUPOLA_STATUS(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed inside the driver"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_HANDLE, "a handle is stale, of the wrong kind, or from another context"),
    CUPOLA_STATUS(CUDA_ERROR_ILLEGAL_STATE, "the object is not in a state that allows this"),
    CUPOLA_STATUS(CUDA_ERROR_LOSSY_QUERY, "the answer would leave information out"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_FOUND, "nothing has that name"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_READY, "the work has not finished yet"),
    CUPOLA_STATUS(CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel read or wrote outside its memory"),
    CUPOLA_STATUS(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                  "the block needs more registers than the GPU has; use fewer threads"),
    CUPOLA_STATUS(CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel ran past the display watchdog's limit"),
    CUPOLA_STATUS(CUDA_ERROR_LAUNCH_INCOMPATIBLE_TEXTURING, "the kernel's texturing mode does not fit the launch"),
    CUPOLA_STATUS(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is on already"),
    CUPOLA_STATUS(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is off"),
    CUPOLA_STATUS(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, "the GPU's primary context has started already"),
    CUPOLA_STATUS(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context has been destroyed"),
    CUPOLA_STATUS(CUDA_ERROR_ASSERT, "an assert failed in a kernel"),
    CUPOLA_STATUS(CUDA_ERROR_TOO_MANY_PEERS, "the GPU has no room for another peer"),
    CUPOLA_STATUS(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the host memory is registered already"),
    CUPOLA_STATUS(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the host memory is not registered"),
    CUPOLA_STATUS(CUDA_ERROR_HARDWARE_STACK_ERROR, "a kernel overran or damaged its stack"),
    CUPOLA_STATUS(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a kernel ran an illegal instruction"),
    CUPOLA_STATUS(CUDA_ERROR_MISALIGNED_ADDRESS, "a kernel used a misaligned address"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_ADDRESS_SPACE, "a kernel used an address in the wrong memory space"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_PC, "a kernel jumped to an invalid address"),
    CUPOLA_STATUS(CUDA_ERROR_LAUNCH_FAILED, "a kernel trapped or faulted"),
    CUPOLA_STATUS(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "the grid has more blocks than can run at once"),
    CUPOLA_STATUS(CUDA_ERROR_TENSOR_MEMORY_LEAK, "a kernel ended without freeing its tensor memory"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_PERMITTED, "this is not allowed here, for example inside a host callback"),
    CUPOLA_STATUS(CUDA_ERROR_NOT_SUPPORTED, "this GPU, driver or platform cannot do this"),
    CUPOLA_STATUS(CUDA_ERROR_SYSTEM_NOT_READY,
                  "the system is not ready; on NVSwitch machines start the fabric manager"),
    CUPOLA_STATUS(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
                  "libcuda and the kernel module differ in version; reboot after an upgrade"),
    CUPOLA_STATUS(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE,
                  "this GPU cannot use the forward-compatibility driver; remove cuda-compat"),
    CUPOLA_STATUS(CUDA_ERROR_MPS_CONNECTION_FAILED, "the MPS daemon or server could not be reached"),
    CUPOLA_STATUS(CUDA_ERROR_MPS_RPC_FAILURE, "a call to the MPS server failed"),
    CUPOLA_STATUS(CUDA_ERROR_MPS_SERVER_NOT_READY, "the MPS server takes no new clients yet"),
    CUPOLA_STATUS(CUDA_ERROR_MPS_MAX_CLIENTS_REACHED, "the MPS server has no room for another client"),
    CUPOLA_STATUS(CUDA_ERROR_MPS_MAX_CONNECTIONS_REACHED, "the MPS server has no room for another connection"),
    CUPOLA_STATUS(CUDA_ERROR_MPS_CLIENT_TERMINATED, "the MPS server ended this client"),
    CUPOLA_STATUS(CUDA_ERROR_CDP_NOT_SUPPORTED, "launching kernels from the GPU is not supported in this set-up"),
    CUPOLA_STATUS(CUDA_ERROR_CDP_VERSION_MISMATCH, "the code mixes two versions of dynamic parallelism"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this cannot be done while a stream is being captured"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier error has spoilt this capture"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_MERGE, "this would merge two separate captures"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "the capture did not begin on this stream"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream that split from the capture was not joined back"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "captured work cannot wait for work outside the capture"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                  "the legacy default stream would wait for a stream being captured"),
    CUPOLA_STATUS(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded inside a capture"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "the capture must end on the thread that began it"),
    CUPOLA_STATUS(CUDA_ERROR_TIMEOUT, "the wait ran out of time"),
    CUPOLA_STATUS(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the new graph differs in a way that an update cannot apply"),
    CUPOLA_STATUS(CUDA_ERROR_EXTERNAL_DEVICE, "a device outside CUDA reported an error"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_CLUSTER_SIZE, "the cluster does not fit the grid, the kernel or the GPU"),
    CUPOLA_STATUS(CUDA_ERROR_FUNCTION_NOT_LOADED, "the function has not been loaded"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_RESOURCE_TYPE, "the resource is of the wrong type"),
    CUPOLA_STATUS(CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION, "the resources cannot be divided or combined that way"),
    CUPOLA_STATUS(CUDA_ERROR_KEY_ROTATION, "rotating the confidential-computing keys failed"),
    CUPOLA_STATUS(CUDA_ERROR_STREAM_DETACHED, "the stream's context has been destroyed"),
    CUPOLA_STATUS(CUDA_ERROR_GRAPH_RECAPTURE_FAILURE, "the work differs from the graph being captured again"),
    CUPOLA_STATUS(CUDA_ERROR_UNKNOWN, "the driver failed without saying why; look for Xid lines in the kernel log"),
};

bool is_kernels_fault(int code) {
  switch (code) {
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK: return true;
    default: return false;
  }
}

/// The emulated GPU knows the cause of a fault, and of a failure to load code, better than the caller does.
std::string emulators_message(CUresult status, const char* call, std::string_view detail, const std::string& reason) {
  const StatusText text = describe_driver_status(status);
  if (loses_context(status)) return status_message(text, call, reason);
  const bool is_refusal = status == CUDA_ERROR_NO_BINARY_FOR_GPU || status == CUDA_ERROR_INVALID_PTX ||
                          status == CUDA_ERROR_NOT_SUPPORTED || status == CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND;
  if (detail.empty() && is_refusal) return status_message(text, call, concat(call, ": ", reason));
  return concat(status_message(text, call, detail), detail.empty() || is_refusal ? "\n" + reason : "");
}

}  // namespace

bool loses_context(int code) {
  return is_kernels_fault(code) || code == CUDA_ERROR_ECC_UNCORRECTABLE || code == CUDA_ERROR_MPS_CLIENT_TERMINATED ||
         code == CUDA_ERROR_EXTERNAL_DEVICE;
}

StatusText describe_driver_status(int code) {
  StatusText text = look_up_status(kDriverStatuses, code, "CUDA_ERROR_");
  if (is_kernels_fault(code)) {
    const std::string recent = recent_launches();
    text.meaning += concat(". The fault may lie in any earlier launch",
                           recent.empty() ? "" : "; Cupola's last were, the latest first: " + recent,
                           ". The context is lost, so restart the process; `cupola debug` finds the line");
  } else if (loses_context(code)) {
    text.meaning += ". The context is lost, so restart the process";
  }
  return text;
}

std::string explain_driver_status(int code) {
  std::string reason = explain_emulator_status(code);
  if (!reason.empty() && loses_context(code)) return reason;
  return concat(describe_driver_status(code).meaning, reason.empty() ? "" : "\n", reason);
}

template <>
void throw_status(CUresult status, const char* call, std::string_view detail) {
  if (process::forked()) {
    detail =
        "this process was forked after its parent had started CUDA, which does not survive a fork; start children "
        "with spawn, as in multiprocessing.get_context(\"spawn\")";
  } else if (const std::string reason = *call ? explain_emulator_status(status) : ""; !reason.empty()) {
    throw CudaError(emulators_message(status, call, detail, reason), Library::driver, status, call);
  } else if (loses_context(status)) {
    // The call that reports a sticky error did not cause it, so its values would mislead.
    detail = {};
  }
  std::string message = status_message(describe_driver_status(status), call, detail);
  if (const std::string log = driver_log_of(status, call); !log.empty()) message += "\nThe driver's log: " + log;
  throw CudaError(message, Library::driver, status, call);
}

}  // namespace cupola::api
