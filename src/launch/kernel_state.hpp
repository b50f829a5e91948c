#pragma once

#include <cuda.h>

#include <atomic>

#include "cupola/launch/kernel.hpp"

namespace cupola {

struct KernelState {
  KernelState(CUkernel handle, std::string symbol, std::optional<ObjectCode> code);
  KernelState(const KernelState&) = delete;
  KernelState& operator=(const KernelState&) = delete;
  ~KernelState() { delete signature.load(); }

  /// An attribute of the kernel on one GPU.
  int attribute(CUfunction_attribute which, int device) const;
  /// Opts in to `size` bytes of dynamic shared memory where that is needed, or says why the GPU cannot give them.
  void allow_shared_memory(std::size_t size, int device) {
    if (size > shared_memory_allowed_[device].load(std::memory_order_acquire)) raise_shared_memory(size, device);
  }
  /// Throws for a status from `call`. Where the code does not suit the GPU, says what it was built for.
  [[noreturn]] void fail(CUresult status, const char* call, int device) const;

  CUkernel handle;
  std::string symbol;
  std::string name;
  std::optional<ObjectCode> code;
  std::atomic<const Signature*> signature{nullptr};

 private:
  void raise_shared_memory(std::size_t size, int device);

  /// By device.
  std::vector<std::atomic<std::size_t>> shared_memory_allowed_;
};

}  // namespace cupola
