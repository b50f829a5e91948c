#pragma once

#include <span>

#include "cupola/launch/work_size.hpp"
#include "runtime/runtime.hpp"

/// Takes an int or a tuple of up to three, and gives a tuple of three.
template <>
struct nanobind::detail::type_caster<cupola::Dim3> : cupola::python::Caster<cupola::Dim3> {
  static constexpr auto Name = io_name("int | tuple[int, ...]", "tuple[int, int, int]");
  static cupola::Dim3 read(handle source, const char* what);
  static object write(const cupola::Dim3& size) { return nb::make_tuple(size.x, size.y, size.z); }
};

namespace cupola::python {

using SharedMemorySize = Arg<"shmem_size", std::optional<unsigned>>;
using AnyKernel = Typed<"Kernel | ModuleKernel">;

/// All of a launch but its arguments and its stream.
struct LaunchShape {
  LaunchConfig config;
  std::optional<WorkSize> over;
};

struct LauncherParts {
  nb::handle kernel;
  LaunchShape shape;
  /// Or None.
  nb::handle stream;
};

/// Takes apart what `kernel[grid, block]` or `kernel.over(size)` gave. Throws TypeError for anything else.
LauncherParts parts_of_launcher(nb::handle launcher);

/// Launches a Kernel or a ModuleKernel on `stream`, or where the arguments choose if there is none. `over` replaces the
/// grid and the block.
void launch_objects(const std::optional<Stream>& stream, const LaunchConfig& config, nb::handle kernel,
                    std::span<PyObject* const> objects, const WorkSize* over = nullptr);

/// A Kernel itself, or the instance of a ModuleKernel that takes these arguments.
Kernel kernel_for(nb::handle kernel, std::span<PyObject* const> objects);

/// The one Python object of a module, so that a pickle of several of its kernels holds it once.
nb::object module_object(const Module& module);

void bind_launch_config(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_module(nb::module_& module);
void bind_short_form(nb::module_& module);
void bind_kernel_report(nb::module_& module);
void bind_tracing(nb::module_& module);

}  // namespace cupola::python
