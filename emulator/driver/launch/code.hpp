#pragma once

#include <map>

#include "driver/runtime/context.hpp"
#include "program/module.hpp"

namespace cupola::emulator::driver {

/// A module in one context, with its variables.
struct Instance {
  ~Instance();

  Module module;
  /// The driver's records of the variables.
  std::vector<void*> allocations;
};

/// What an image holds.
struct Code {
  /// Parses and links. It releases the lock.
  static std::shared_ptr<Code> from(std::vector<PtxSource> sources);

  /// Fails unless the device can run it.
  void require_for(int device) const;
  /// Null if there are no sources. Each context has its own.
  std::shared_ptr<const Instance> instance(CUcontext context);

  std::vector<PtxSource> sources;
  std::vector<Kernel> kernels;
  /// 80 for sm_80.
  int target = 0;
  /// It is machine code, for one major version.
  bool is_binary = false;
  /// What `from` made, for the first context on device 0.
  std::optional<Module> spare;
  std::map<CUcontext, std::shared_ptr<const Instance>> instances;
};

/// It serves as a CUlibrary and as a CUmodule.
struct Library : Object {
  ~Library() override;
  void forget(CUcontext gone) override { code->instances.erase(gone); }

  std::shared_ptr<Code> code;
  std::vector<CUkernel> kernels;
};

/// It serves as a CUkernel and as a CUfunction. The context is null for a library's, which any context may launch.
struct LoadedKernel : Object {
  const Kernel& kernel() const { return code->kernels[index]; }
  int attribute(CUfunction_attribute which, int device) const;
  /// How many blocks a multiprocessor holds at once.
  int resident_blocks(int device, int threads, std::size_t dynamic_shared_bytes) const;

  std::shared_ptr<Code> code;
  std::size_t index = 0;
  CUlibrary library = nullptr;
  /// Those that have been set, by device.
  std::map<std::pair<int, CUfunction_attribute>, int> attributes;
};

}  // namespace cupola::emulator::driver
