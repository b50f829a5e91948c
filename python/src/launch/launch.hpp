#pragma once

#include <span>

#include "cupola/launch/launch.hpp"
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

/// Launches on `stream`, or where the arguments choose if there is none.
void launch_objects(const std::optional<Stream>& stream, const LaunchConfig& config, const Kernel& kernel,
                    std::span<PyObject* const> objects);

void bind_launch_config(nb::module_& module);
void bind_kernel(nb::module_& module);
void bind_short_form(nb::module_& module);

}  // namespace cupola::python
