#pragma once

#include <span>

#include "binding/binding.hpp"
#include "cupola/launch/launch.hpp"

namespace cupola::python {

[[noreturn, gnu::cold]] void refuse_class(nb::handle object, nb::handle wanted, const char* name);

/// The T in `object`. Anything else raises TypeError, naming the parameter `name`.
template <class T>
[[gnu::always_inline]] inline const T& expect(nb::handle object, const char* name) {
  static const nb::handle type = nb::type<T>();
  if (object.type().is(type) && nb::inst_ready(object)) return *nb::inst_ptr<T>(object);
  if (const T* value = instance_of<T>(object)) return *value;
  refuse_class(object, type, name);
}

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
