#include <nanobind/nanobind.h>

#include "interpreter/interpreter.hpp"

namespace nb = nanobind;

// In the order of the layers, since later ones add methods to the classes of earlier ones.
// clang-format off
#define CUPOLA_AREAS(X) \
  X(errors) X(runtime) X(memory) X(array) X(textures) X(compiler) X(launch) X(demo) X(graph) X(graphed) X(tune) X(io) \
  X(extension)
// clang-format on

namespace cupola::python {
#define CUPOLA_DECLARE(area) void bind_##area(nb::module_& module);
CUPOLA_AREAS(CUPOLA_DECLARE)
}  // namespace cupola::python

NB_MODULE(_core, module) {
  if (!cupola::python::attach_interpreter()) throw nb::python_error();
  // Devices and cached classes are kept until exit on purpose.
  nb::set_leak_warnings(false);
#define CUPOLA_BIND(area) cupola::python::bind_##area(module);
  CUPOLA_AREAS(CUPOLA_BIND)
  cupola::python::lock_functions(module.ptr());
}
