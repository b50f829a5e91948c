#pragma once

#include <string>

namespace cupola {

/// Waits for each GPU that has been given a kernel with a `printf`, and gives what reached the process's standard
/// output meanwhile, in place of showing it. That is for programs such as notebooks, whose output goes elsewhere.
std::string take_kernel_output();

}  // namespace cupola
