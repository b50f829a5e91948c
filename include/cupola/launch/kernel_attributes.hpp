#pragma once

#include <optional>
#include <utility>

#include "cupola/launch/kernel.hpp"
#include "cupola/runtime/device.hpp"

namespace cupola {

/// What a kernel uses and allows on one GPU. kernel_attributes.inc lists and describes the methods.
class KernelAttributes {
 public:
  /// Without `device`, each method answers for the GPU that is current when it is called.
  explicit KernelAttributes(Kernel kernel, std::optional<Device> device = std::nullopt)
      : kernel_(std::move(kernel)), device_(device) {}

  /// The same kernel's attributes on another GPU.
  KernelAttributes on(const Device& device) const { return KernelAttributes(kernel_, device); }

#define CUPOLA_KERNEL_ATTRIBUTE(type, name, ...) type name() const;
#include "cupola/launch/kernel_attributes.inc"
#undef CUPOLA_KERNEL_ATTRIBUTE

 private:
  int get(int attribute) const;

  Kernel kernel_;
  std::optional<Device> device_;
};

}  // namespace cupola
