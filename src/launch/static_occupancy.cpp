#include "launch/static_occupancy.hpp"

#include <cuda_occupancy.h>

#include <algorithm>

#include "compiler/architecture.hpp"

namespace cupola {
namespace {

/// What one multiprocessor holds.
struct Multiprocessor {
  int architecture;
  int threads;
  std::size_t shared_kib;
};

constexpr Multiprocessor kMultiprocessors[] = {
    {50, 2048, 64},   {52, 2048, 96},   {53, 2048, 64},   {60, 2048, 64},   {61, 2048, 96},
    {62, 2048, 64},   {70, 2048, 96},   {72, 2048, 96},   {75, 1024, 64},   {80, 2048, 164},
    {86, 1536, 100},  {87, 1536, 164},  {89, 1536, 100},  {90, 2048, 228},  {100, 2048, 228},
    {103, 2048, 228}, {110, 1536, 228}, {120, 1536, 100}, {121, 1536, 100},
};

constexpr int kWarpSize = 32;

}  // namespace

std::optional<double> static_occupancy(const KernelReport& report) {
  const int number = compiler::Architecture::parse(report.architecture).value_or(compiler::Architecture()).number;
  const auto* known = std::ranges::find(kMultiprocessors, number, &Multiprocessor::architecture);
  if (known == std::end(kMultiprocessors)) return std::nullopt;

  cudaOccDeviceProp gpu;
  gpu.computeMajor = number / 10;
  gpu.computeMinor = number % 10;
  gpu.maxThreadsPerBlock = 1024;
  gpu.maxThreadsPerMultiprocessor = known->threads;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
  gpu.warpSize = kWarpSize;
  gpu.numSms = 1;
  gpu.reservedSharedMemPerBlock = number >= 80 ? 1024 : 0;
  gpu.sharedMemPerBlock = std::size_t{48} * 1024;
  gpu.sharedMemPerMultiprocessor = known->shared_kib * 1024;
  gpu.sharedMemPerBlockOptin = gpu.sharedMemPerMultiprocessor - gpu.reservedSharedMemPerBlock;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = report.block_size;
  kernel.numRegs = report.registers;
  kernel.sharedSizeBytes = report.shared_memory;
  const cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, report.block_size, 0) !=
      CUDA_OCC_SUCCESS) {
    return std::nullopt;
  }
  const int warps = result.activeBlocksPerMultiprocessor * ((report.block_size + kWarpSize - 1) / kWarpSize);
  return static_cast<double>(warps * kWarpSize) / known->threads;
}

}  // namespace cupola
