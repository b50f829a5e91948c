#include "cupola/api/symbols.hpp"

#include <dlfcn.h>

#include <map>

#include "api/driver.hpp"
#include "cupola/pathfinder/libraries.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "cupola/support/version.hpp"
#include "support/starting.hpp"

namespace cupola::api {
namespace {

constexpr int kOldestDriver = 12040;

auto& given_libraries = *new std::map<Library, void*>;

const char* catalogue_name(Library library) {
  switch (library) {
    case Library::driver: return "cuda";
    case Library::runtime: return "cudart";
    case Library::nvrtc: return "nvrtc";
    case Library::nvjitlink: return "nvJitLink";
    case Library::nvvm: return "nvvm";
    case Library::nvfatbin: return "nvfatbin";
    case Library::cufile: return "cufile";
    case Library::nvml: return "nvml";
    case Library::cudla: return "cudla";
    case Library::cupola: break;
  }
  throw ValueError("Cupola is not one of NVIDIA's libraries");
}

template <class Pointer>
Pointer driver_export(const char* name) {
  void* address = library_symbol(Library::driver, name);
  if (!address) {
    throw_status(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, name,
                 concat(pathfinder::load_library("cuda").path, " lacks ", name, "; Cupola needs a driver for CUDA ",
                        Version::from_cuda(kOldestDriver), " or later"));
  }
  return reinterpret_cast<Pointer>(address);
}

}  // namespace

void use_library(Library library, void* handle) { given_libraries[library] = handle; }

void* library_symbol(Library library, const char* name) {
  if (const auto given = given_libraries.find(library); given != given_libraries.end())
    return dlsym(given->second, name);
  return dlsym(pathfinder::load_library(catalogue_name(library)).handle, name);
}

int driver_version() {
  static std::atomic<int> known;
  int version = known.load(std::memory_order_relaxed);
  if (version == 0) {
    const CUresult status = driver_export<PFN_cuDriverGetVersion_v2020>("cuDriverGetVersion")(&version);
    if (status != CUDA_SUCCESS) throw_status(status, "cuDriverGetVersion");
    known.store(version, std::memory_order_relaxed);
  }
  return version;
}

void* driver_symbol(const char* name, int version, bool per_thread_stream) {
  // Asking for a version above the driver's own is an error rather than a miss.
  if (version > driver_version()) return nullptr;
  const auto flags = per_thread_stream ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_DEFAULT;
  void* address = nullptr;
  const CUresult status =
      driver_export<PFN_cuGetProcAddress_v12000>("cuGetProcAddress_v2")(name, &address, version, flags, nullptr);
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_FOUND) throw_status(status, "cuGetProcAddress");
  return address;
}

void start_driver() {
  static std::atomic<bool> started;
  if (started.load(std::memory_order_acquire)) return;
  if (process::forked()) throw_status(CUDA_ERROR_NOT_INITIALIZED, "cuInit");
  const Blocking blocking;
  if (const int version = driver_version(); version < kOldestDriver) {
    throw_status(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, "cuInit",
                 concat("the driver runs CUDA ", Version::from_cuda(version), ", and Cupola needs ",
                        Version::from_cuda(kOldestDriver), " or later; upgrade the NVIDIA driver"));
  }
  const process::Starting starting;
  // cuInit may be called again and from many threads, so no lock is needed.
  const CUresult status = driver_export<PFN_cuInit_v2000>("cuInit")(0);
  if (status != CUDA_SUCCESS) throw_status(status, "cuInit");
  process::note_cuda_started();
  started.store(true, std::memory_order_release);
}

void* Symbol::find() const {
  if (library_ == Library::driver) start_driver();
  void* address = library_ == Library::driver ? driver_symbol(name_, version_) : library_symbol(library_, name_);
  address_.store(address, std::memory_order_release);
  return address;
}

void* Symbol::require() const {
  if (void* address = find()) return address;
  const std::string needs = concat(name_, " needs CUDA ", Version::from_cuda(version_), " or later");
  if (library_ == Library::driver) {
    throw_status(CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER, name_,
                 concat(needs, ", and this driver, for CUDA ", Version::from_cuda(driver_version()), ", lacks it"));
  }
  throw Error(concat(needs, ", and ", pathfinder::load_library(catalogue_name(library_)).path, " lacks it"), library_,
              0, name_);
}

}  // namespace cupola::api
