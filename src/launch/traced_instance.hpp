#pragma once

// How a traced launch finds its kernel.

#include "cupola/launch/kernel_registry.hpp"

namespace cupola {

inline StreamRef default_stream_of(const Device& device) {
  return {CU_STREAM_LEGACY, device.context().handle(), device.id()};
}

inline const Kernel& instance_for(const RegisteredKernel& kernel, std::span<const Argument> arguments,
                                  const StreamRef& target) {
  const auto* all = std::get_if<ModuleKernel>(&kernel);
  return all ? all->resolve(arguments, target) : std::get<Kernel>(kernel);
}

}  // namespace cupola
