// Finds the code behind each function.
#include <algorithm>
#include <cstdlib>

#include "call.hpp"
#include "compiler/emulation/recording.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/io/cufile_symbols.hpp"
#include "cupola/pathfinder/emulator.hpp"

namespace cupola::bindings {
namespace {

/// Whether stream 0 is each thread's own default stream. The variable is cuda-bindings', read once as it does.
bool per_thread_stream() {
  static const bool enabled = [] {
    const char* setting = std::getenv("CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM");
    return setting && std::strtol(setting, nullptr, 10) != 0;
  }();
  return enabled;
}

void* runtime_symbol(const Function& function) {
  int version = 0;
  if (void* get_version = function.version ? api::library_symbol(Library::runtime, "cudaRuntimeGetVersion") : nullptr) {
    reinterpret_cast<int (*)(int*)>(get_version)(&version);
    if (version < function.version) return nullptr;
  }
  for (const char* suffix : {"_ptsz", "_ptds"}) {
    const std::string name = std::string(function.symbol) + suffix;
    if (void* address = per_thread_stream() ? api::library_symbol(Library::runtime, name.c_str()) : nullptr)
      return address;
  }
  return api::library_symbol(Library::runtime, function.symbol);
}

void* tool_symbol(Library library, const Function& function) {
  void* address = api::library_symbol(library, function.symbol);
  void* recording = address ? compiler::recording_function(function.symbol) : nullptr;
  return recording && is_emulated() ? recording : address;
}

void* look_up(Library library, const Function& function) {
  if (function.implementation) return function.implementation();
  if (library == Library::runtime) return runtime_symbol(function);
  if (library == Library::cufile) return io::cufile::guarded_symbol(function.symbol);
  if (library != Library::driver) return tool_symbol(library, function);
  int version = std::clamp(api::driver_version(), function.version, function.newest_version);
  // The per-thread forms came with CUDA 7.0, and asking for an older version would miss them.
  if (per_thread_stream()) version = std::max(version, 7000);
  return api::driver_symbol(function.symbol, version, per_thread_stream());
}

}  // namespace

void* find_address(const Module& module, const Function& function) {
  if (!function.address) function.address = look_up(module.library, function);
  return function.address;
}

void* resolve(const Module& module, const Function& function) {
  if (void* address = find_address(module, function)) return address;
  std::string problem = std::string("is not in the ") + module.name + " library that is installed";
  if (const int version = function.version) {
    problem +=
        ": it needs CUDA " + std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10) + " or later";
  }
  throw ArgumentError{package_attribute("_base", "FunctionNotFoundError").get(), problem};
}

}  // namespace cupola::bindings
