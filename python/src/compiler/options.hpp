#pragma once

#include <filesystem>

#include "cupola/compiler/options.hpp"
#include "runtime/runtime.hpp"

namespace cupola::python {

/// From None, a dict or the dataclass.
ProgramOptions program_options(nb::handle options);
LinkerOptions linker_options(nb::handle options);

void bind_options(nb::module_& module);

}  // namespace cupola::python
