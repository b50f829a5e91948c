#pragma once

#include <filesystem>

#include "binding/binding.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola::python {

/// From None, a dict or the dataclass.
ProgramOptions program_options(nb::handle options);
LinkerOptions linker_options(nb::handle options);

void bind_options(nb::module_& module);

}  // namespace cupola::python
