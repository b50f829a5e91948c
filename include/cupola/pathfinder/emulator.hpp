#pragma once

// Choosing the emulated GPU, a libcuda.so.1 of Cupola's own that runs kernels on the CPU and checks them.

#include <optional>
#include <string>

namespace cupola {

/// How the emulated GPU is set up. What is left out follows its environment variable.
struct EmulatorOptions {
  /// How many GPUs there are, from 0 to 16. By default CUPOLA_EMULATOR_DEVICES, or 1.
  std::optional<int> devices;
  /// Whether kernels are checked as they run. By default CUPOLA_EMULATOR_CHECKS, or on.
  std::optional<bool> checks;
};

/// Makes the emulated GPU the driver of this process, and sets the environment variables that make it the driver of
/// its children. Call it before the first CUDA call; calling it again does nothing. Throws StateError if NVIDIA's
/// driver is loaded, or if the emulated GPU has started with other options.
void emulate(const EmulatorOptions& options = {});

/// Whether the emulated GPU is this process's driver. It never loads NVIDIA's.
bool is_emulated();

/// For the end of a test: waits for all work on the emulated GPU, and gives the report of a fault that no call has
/// thrown yet, or "".
std::string finish_emulated_work();

/// For the end of a test: lets the emulated GPU run again after a fault, as no real one does. Queued work is dropped,
/// and contexts and memory stay.
void clear_emulator_fault();

/// The emulated GPU's report or reason for the CUresult that the driver has just given this thread, or "". Cupola's
/// own errors already hold it.
std::string explain_emulator_status(int code);

}  // namespace cupola
