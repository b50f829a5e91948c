#pragma once

#include "compiler/emulation/ptx_store.hpp"

namespace cupola::compiler {

/// If `archive` is NVIDIA's libcudadevrt.a, which has no PTX to read, Cupola's own PTX for its two functions that
/// synchronise a grid. numba-cuda calls those.
PtxSources device_runtime_ptx(std::string_view archive);

}  // namespace cupola::compiler
