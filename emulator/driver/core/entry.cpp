#include "driver/core/entry.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <initializer_list>
#include <map>
#include <string_view>
#include <utility>

#include "cupola/support/error.hpp"
#include "driver/core/interrupts.hpp"
#include "driver/core/look_up.hpp"
#include "driver/core/queue.hpp"

namespace cupola::emulator::driver {
namespace {

using Signatures = std::map<int, Function>;

std::atomic<bool> forked;
std::atomic<bool> shut_down;
bool started = false;
thread_local bool per_thread = false;

/// Leaked, like all of the driver's state: a program's statics may call in while the process exits.
std::map<std::string_view, Signatures>& functions() {
  static auto& instance = *new std::map<std::string_view, Signatures>;
  return instance;
}

/// Checked before the lock, which a forked child may have inherited from a thread that it lacks.
bool admit() {
  require(!forked, CUDA_ERROR_NOT_INITIALIZED);
  require(!shut_down, CUDA_ERROR_DEINITIALIZED);
  return true;
}

bool has_any(std::string_view name, std::initializer_list<std::string_view> words) {
  for (const std::string_view word : words) {
    if (name.find(word) != std::string_view::npos) return true;
  }
  return false;
}

/// What needs no context, or only finds, binds or destroys one.
bool survives_fault(std::string_view name) {
  return has_any(name,
                 {"cuInit", "cuDevice", "cuGetError", "Current", "cuCtxGetDevice", "cuCtxDestroy", "ThreadExchange"});
}

CUresult refuse_function(const char* name) {
  try {
    const Call call(name, false);
    unsupported(name);
  } catch (const Failure& failure) {
    return note_failure(failure);
  }
}

/// Every signature in NVIDIA's header. One that is not defined is refused by name when it is called.
struct Declared {
  const char* name;
  int version;
  CUresult (*refusal)();
};

constexpr Declared kDeclared[] = {
#define CUPOLA_FUNCTION(name, version) {name, version, [] { return refuse_function(name); }},
#include "functions.inc"
};

void shut_down_driver() {
  if (forked) return;
  shut_down = true;
  const Locked locked;
  stop_kernels();
}

}  // namespace

void* look_up(std::string_view name, int version, bool per_thread_stream) {
  const Declared* newest = nullptr;
  for (const Declared& each : kDeclared) {
    if (each.version <= version && (!newest || each.version > newest->version) && each.name == name) newest = &each;
  }
  void* address = newest ? reinterpret_cast<void*>(newest->refusal) : nullptr;
  if (const auto known = functions().find(name); known != functions().end()) {
    for (const auto& [since, record] : known->second) {
      if (since > version || (newest && since < newest->version) || !record.entries[0]) continue;
      address = record.entries[per_thread_stream];
    }
  }
  return address;
}

Function& function(const char* name, int version) {
  return functions()[name].try_emplace(version, Function{name}).first->second;
}

Call::Call(const char* name, bool per_thread_stream) : admitted_(admit()) {
  per_thread = per_thread_stream;
  layer().enter(name);
  if (!started) require(has_any(name, {"cuInit", "cuGetError"}), CUDA_ERROR_NOT_INITIALIZED);
  if (in_host_function() && !has_any(name, {"cuGetError"})) {
    misuse(std::string(name) + " was called from a host function", CUDA_ERROR_NOT_PERMITTED);
  }
  if (has_faulted() && !survives_fault(name)) require_no_revealed_fault();
}

Call::~Call() {
  layer().leave();
  dispatch();
}

bool uses_per_thread_stream() { return per_thread; }
bool is_forked() { return forked; }
bool has_shut_down() { return shut_down; }

CUresult status_of_exception() noexcept {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return note_failure({CUDA_ERROR_OUT_OF_MEMORY});
  } catch (const ValueError& error) {
    return note_failure({CUDA_ERROR_INVALID_VALUE, error.what()});
  } catch (const std::exception& error) {
    return note_failure({CUDA_ERROR_UNKNOWN, error.what()});
  }
}

DRIVER_FUNCTION(cuInit, 2000, unsigned flags) {
  require(flags == 0);
  require(layer().device_count() > 0, CUDA_ERROR_NO_DEVICE);
  try {
    checks_enabled();
  } catch (const ValueError& error) {
    refuse(CUDA_ERROR_INVALID_VALUE, error.what());
  }
  if (std::exchange(started, true)) return;
  pthread_atfork(nullptr, nullptr, [] { forked = true; });
  std::atexit(shut_down_driver);
}

}  // namespace cupola::emulator::driver

namespace driver = cupola::emulator::driver;

DRIVER_EXPORT CUresult cuDriverGetVersion(int* version) {
  if (!version) return CUDA_ERROR_INVALID_VALUE;
  *version = driver::layer().version();
  return CUDA_SUCCESS;
}

#undef cuGetProcAddress
DRIVER_EXPORT CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t flags) {
  const CUresult status = cuGetProcAddress_v2(name, address, version, flags, nullptr);
  return status == CUDA_SUCCESS && !*address ? CUDA_ERROR_NOT_FOUND : status;
}

DRIVER_EXPORT CUresult cuGetProcAddress_v2(const char* name, void** address, int version, cuuint64_t flags,
                                           CUdriverProcAddressQueryResult* result) {
  if (!name || !address || version > driver::layer().version()) return CUDA_ERROR_INVALID_VALUE;
  *address = driver::look_up(name, version, flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  // These work before cuInit, and without the lock.
  if (name == std::string_view("cuDriverGetVersion")) *address = reinterpret_cast<void*>(cuDriverGetVersion);
  if (name == std::string_view("cuGetProcAddress")) {
    *address =
        version >= 12000 ? reinterpret_cast<void*>(cuGetProcAddress_v2) : reinterpret_cast<void*>(cuGetProcAddress);
  }
  if (name == std::string_view("cuGetExportTable")) *address = reinterpret_cast<void*>(cuGetExportTable);
  if (result) *result = *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

/// The private tables that NVIDIA's runtime needs. Its compilers and libcufile ask too, and do without.
DRIVER_EXPORT CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  static std::atomic<bool> is_explained;
  const char* reason =
      "programs that use NVIDIA's runtime (cudart), such as PyTorch, CuPy and cuda.bindings.runtime, do not run on the "
      "emulated GPU";
  // The runtime is often linked statically, so it cannot be known by its file.
  Dl_info caller{};
  const bool does_without = dladdr(__builtin_return_address(0), &caller) && caller.dli_fname &&
                            driver::has_any(caller.dli_fname, {"libnvrtc", "libnvJitLink", "libnvvm", "libcufile"});
  if (!does_without && !is_explained.exchange(true)) driver::layer().print(reason);
  if (table) *table = nullptr;
  return driver::note_failure({CUDA_ERROR_NOT_SUPPORTED, reason});
}
