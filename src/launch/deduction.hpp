#pragma once

// Deduces a kernel template's arguments from its declaration's text. C++'s own rules cannot serve: an array may be
// meant for a pointer or for a view, and Python's numbers have no type. The launch is checked against the instance that
// the compiler then makes, so a wrong reading of the text gives an error and never a wrong type.

#include "compiler/module_source.hpp"
#include "cupola/launch/argument.hpp"

namespace cupola {

/// The name expression for the instance that takes `arguments`. `given` are its leading template arguments. With
/// `is_overloaded`, it is cast to its type. Throws TypeError for what cannot be deduced.
std::string deduce_instance(const compiler::KernelDeclaration& kernel, const std::vector<compiler::Words>& given,
                            std::span<const Argument> arguments, const compiler::ModuleSource& source,
                            bool is_overloaded);

}  // namespace cupola
