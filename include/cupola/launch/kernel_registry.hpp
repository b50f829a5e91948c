#pragma once

// Names for kernels that a framework's compiled graph can hold as text.

#include <string>
#include <string_view>
#include <variant>

#include "cupola/launch/module.hpp"

namespace cupola {

/// What a key stands for.
using RegisteredKernel = std::variant<Kernel, ModuleKernel>;

/// A module's key, which holds while the module lives. The key, a slash and a kernel's name make that kernel's key.
/// Keys differ for different sources, and a program that registers the same modules in the same order gets the same
/// ones.
std::string register_module(const Module& module);
/// Throws ValueError for a key that this process did not give.
Module registered_module(std::string_view key);
/// A kernel's key.
std::string register_kernel(const ModuleKernel& kernel);
/// The same for one that is settled.
std::string register_kernel(const Kernel& kernel);
/// From now on the kernel is kept until the process ends. Throws as `registered_module` does.
const RegisteredKernel& registered_kernel(std::string_view key);

}  // namespace cupola
