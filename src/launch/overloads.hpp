#pragma once

#include "cupola/launch/launch.hpp"

namespace cupola {

/// The kernel that suits each argument at least as well as every other one does. Otherwise it throws a TypeError that
/// lists them, with `refusals`, which say why other candidates were left out.
Kernel best_overload(const std::string& name, std::span<const Kernel> kernels, std::span<const Argument> arguments,
                     const StreamRef& target, std::vector<std::string> refusals);

/// Whether the choice of this kernel can depend on an array's very shape and strides.
bool is_particular_about_shapes(const Kernel& kernel);

}  // namespace cupola
