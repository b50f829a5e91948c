#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cupola/launch/module.hpp"

namespace cupola {

/// What a compiled kernel takes and uses.
struct KernelReport {
  std::string signature;
  /// Such as "sm_90".
  std::string architecture;
  /// For each thread.
  int registers = 0;
  /// The bytes that each thread stores and loads for want of registers, where the assembler's log is at hand.
  std::optional<int> spill_stores;
  std::optional<int> spill_loads;
  /// In bytes a thread, spills included.
  int local_memory = 0;
  /// In bytes a block, without the dynamic part.
  int shared_memory = 0;
  /// 256 threads, or the kernel's own limit.
  int block_size = 0;
  /// The share of a multiprocessor's warps that such blocks can use, unless the architecture is not known.
  std::optional<double> occupancy;

  /// Labels with their values, for a table.
  std::vector<std::pair<std::string, std::string>> rows() const;
  /// The signature, and then a line for each row.
  std::string string() const;
};

/// For a GPU that the kernel can run on.
KernelReport report(const Kernel& kernel, const Device& device = Device::current());

/// Its PTX, without the other kernels of its source. Throws StateError for a cubin that Cupola has no source for.
std::string ptx_of(const Kernel& kernel);
/// Its machine code for a GPU. That needs nvdisasm.
std::string sass_of(const Kernel& kernel, const Device& device = Device::current());

/// What `inspect` finds out about a kernel.
struct InspectedKernel {
  KernelReport report;
  std::string ptx;
  /// Empty unless it was asked for.
  std::string sass;
};

/// Compiles a module for `arch`, with no GPU, and reports on each of its plain kernels and `instances`.
std::vector<InspectedKernel> inspect(const Module& module, const std::string& arch, bool with_sass = false);

}  // namespace cupola
