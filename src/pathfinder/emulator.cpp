#include "pathfinder/emulator.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>

#include "cupola/pathfinder/libraries.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "pathfinder/loader.hpp"
#include "pathfinder/loader_scope.hpp"
#include "pathfinder/state.hpp"
#include "support/variables.hpp"

namespace cupola {
namespace pathfinder {
namespace {

constexpr const char* kSoname = "libcuda.so.1";
constexpr const char* kEmulated = "emulated";
constexpr int kMostDevices = 16;

constinit FindPtx ptx_finder = nullptr;

/// What the emulated GPU exports beside the driver's API.
struct Exports {
  const char* (*explain)(int status);
  const char* (*finish)();
  void (*clear_fault)();
  decltype(&cuDeviceGetCount) count_devices;
};

template <class Pointer>
Pointer symbol(void* handle, const char* name) {
  return reinterpret_cast<Pointer>(dlsym(handle, name));
}

const Exports* loaded_emulator() {
  static std::atomic<const Exports*> known;
  if (const Exports* exports = known.load(std::memory_order_acquire)) return exports;
  const LoaderScope scope;
  void* handle = dlopen(kSoname, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) return nullptr;
  const auto set_finder = symbol<void (*)(FindPtx)>(handle, "cupola_emulator_set_ptx_finder");
  if (!set_finder) {
    dlclose(handle);
    return nullptr;
  }
  set_finder(ptx_finder);
  return &publish(known, Exports{symbol<decltype(Exports::explain)>(handle, "cupola_emulator_explain"),
                                 symbol<decltype(Exports::finish)>(handle, "cupola_emulator_finish"),
                                 symbol<decltype(Exports::clear_fault)>(handle, "cupola_emulator_clear_fault"),
                                 symbol<decltype(Exports::count_devices)>(handle, "cuDeviceGetCount")});
}

bool names_emulator(std::string_view value) {
  if (value.empty() || value == kEmulated) return !value.empty();
  throw ValueError(
      concat(kDriverVariable, " must be \"", kEmulated, "\", or unset for NVIDIA's driver, not \"", value, '"'));
}

bool has_started() {
  const Exports* exports = loaded_emulator();
  int count = 0;
  return exports && exports->count_devices(&count) != CUDA_ERROR_NOT_INITIALIZED;
}

/// An option, as the variable from which the emulated GPU reads it when it starts.
struct Setting {
  const char* variable;
  const char* by_default;
  std::string value;
};

std::vector<Setting> settings_of(const EmulatorOptions& options) {
  std::vector<Setting> settings;
  if (options.devices) {
    if (*options.devices < 0 || *options.devices > kMostDevices) {
      throw ValueError(concat("devices must be from 0 to ", kMostDevices, ", not ", *options.devices));
    }
    settings.push_back({"CUPOLA_EMULATOR_DEVICES", "1", concat(*options.devices)});
  }
  if (options.checks) settings.push_back({"CUPOLA_EMULATOR_CHECKS", "on", *options.checks ? "on" : "off"});
  return settings;
}

/// For children that load libcuda.so.1 by themselves.
void put_on_loader_path(const Path& folder) {
  const std::string path = get_variable("LD_LIBRARY_PATH").value_or("");
  if (split(path, ':').front() == folder.native()) return;
  set_variable("LD_LIBRARY_PATH", path.empty() ? folder.native() : concat(folder, ':', path));
}

}  // namespace

bool emulator_is_chosen(const Environment& environment) {
  const auto found = environment.variables.find(std::string(kDriverVariable));
  return found != environment.variables.end() && names_emulator(found->second);
}

bool emulator_is_chosen() { return names_emulator(get_variable(kDriverVariable).value_or("")); }

bool emulator_is_loaded() { return loaded_emulator() != nullptr; }

Path emulator_folder() { return installed_path("emulator"); }

void set_ptx_finder(FindPtx find) noexcept { ptx_finder = find; }

}  // namespace pathfinder

void emulate(const EmulatorOptions& options) {
  using namespace pathfinder;
  const std::vector<Setting> settings = settings_of(options);
  const std::map<std::string, Path> loaded = loaded_libraries();
  if (const auto driver = loaded.find(kSoname); driver != loaded.end() && !emulator_is_loaded()) {
    throw StateError(concat("the driver ", driver->second,
                            " is already loaded, so the emulated GPU cannot take its place. Call emulate() before the "
                            "first CUDA call, or start the program with ",
                            kDriverVariable, '=', kEmulated));
  }
  for (const Setting& setting : settings) {
    const std::string present = get_variable(setting.variable).value_or(setting.by_default);
    if (present != setting.value && has_started()) {
      throw StateError(concat("the emulated GPU has already started with ", setting.variable, '=', present, ", not ",
                              setting.value, "; call emulate() before the first CUDA call"));
    }
  }
  for (const Setting& setting : settings) set_variable(setting.variable, setting.value);
  set_variable(std::string(kDriverVariable), kEmulated);
  put_on_loader_path(load_library("cuda").path.parent_path());
}

bool is_emulated() {
  if (!pathfinder::emulator_is_loaded() && pathfinder::emulator_is_chosen()) pathfinder::load_library("cuda");
  return pathfinder::emulator_is_loaded();
}

std::string finish_emulated_work() {
  const auto* exports = pathfinder::loaded_emulator();
  const Blocking blocking;
  return exports ? exports->finish() : "";
}

void clear_emulator_fault() {
  const auto* exports = pathfinder::loaded_emulator();
  const Blocking blocking;
  if (exports) exports->clear_fault();
}

std::string explain_emulator_status(int code) {
  const auto* exports = pathfinder::loaded_emulator();
  return exports ? exports->explain(code) : "";
}

}  // namespace cupola
