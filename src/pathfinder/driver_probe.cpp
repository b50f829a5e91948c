#include "pathfinder/driver_probe.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <memory>

#include "pathfinder/loader_scope.hpp"

namespace cupola::pathfinder {
namespace {

constexpr int kStubStatus = 34;

/// The first release of the driver that runs each CUDA major.
struct FirstRelease {
  int release;
  int cuda_major;
};
constexpr std::array kFirstReleases{FirstRelease{580, 13}, FirstRelease{525, 12}, FirstRelease{450, 11}};
static_assert(kFirstReleases[0].cuda_major == kNewestMajor);

/// The function tables lie above the pathfinder, so this one call is made directly.
int ask_version(void* handle, int& version) {
  const auto call = reinterpret_cast<decltype(&cuDriverGetVersion)>(dlsym(handle, "cuDriverGetVersion"));
  return call ? static_cast<int>(call(&version)) : -1;
}

}  // namespace

bool is_stub_driver(void* handle) {
  int version = 0;
  return ask_version(handle, version) == kStubStatus;
}

std::optional<int> major_of_driver(const Entry& driver) {
  // Loading the driver takes tens of milliseconds. Except on WSL and Jetson, its real name is libcuda.so.580.65.06.
  for (const Numbered& file : numbered({resolve(driver.file).filename()}, "libcuda.so.#")) {
    for (const FirstRelease& first : kFirstReleases) {
      if (file.version.major >= first.release) return first.cuda_major;
    }
  }
  const LoaderScope scope;
  const std::unique_ptr<void, int (*)(void*)> handle(dlopen(driver.file.c_str(), RTLD_LAZY), dlclose);
  int version = 0;
  if (!handle || ask_version(handle.get(), version) != 0 || version == 0) return std::nullopt;
  return Version::from_cuda(version).major;
}

}  // namespace cupola::pathfinder
