#pragma once

#include <filesystem>
#include <string>

#include "cupola/compiler/program.hpp"
#include "cupola/launch/kernel.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola {

/// Compiles CUDA C++ for `device`, or takes it from the cache, and returns the kernel `name`. That may name an instance
/// of a template, such as "saxpy<float>".
///
/// A source is loaded once for each set of options, so its kernels share its __device__ variables, and a repeated call
/// only checks the headers for changes. See `Module::shared`.
Kernel kernel(const Device& device, std::string source, const std::string& name, ProgramOptions options = {});

/// The same for the current GPU.
inline Kernel kernel(std::string source, const std::string& name, ProgramOptions options = {}) {
  return kernel(Device::current(), std::move(source), name, std::move(options));
}

/// The same for a file, whose folder is searched for includes.
Kernel kernel_from_file(const Device& device, const std::filesystem::path& path, const std::string& name,
                        ProgramOptions options = {});

/// Lets go of the code that `kernel` keeps loaded. Existing kernels go on working; later calls load anew.
void clear_loaded_kernels();

}  // namespace cupola
