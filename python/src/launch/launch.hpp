#pragma once

#include <span>

#include "cupola/launch/launch.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {

/// From an int or a tuple of up to three. `what` names it in errors.
Dim3 to_dim3(nb::handle value, const char* what);
std::size_t to_shmem_size(nb::handle value);

/// Launches on `stream`, or where the arguments choose if that is null.
void launch_objects(nb::handle stream, const LaunchConfig& config, const Kernel& kernel,
                    std::span<PyObject* const> objects);

void bind_launch_config(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_kernel_queries(nb::module_& module);
void bind_short_form(nb::module_& module);

}  // namespace cupola::python
