#pragma once

// nvcc compiles the sources that NVRTC cannot, which are those with host code. It runs only as far as PTX, so none of
// the host code is built.

#include "compiler/job.hpp"
#include "compiler/source/fixups.hpp"

namespace cupola::compiler {

/// The variables through which the user can change what nvcc does.
constexpr const char* kNvccVariables[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH",
                                          "CPLUS_INCLUDE_PATH"};

/// What to say where there is no nvcc, or nothing.
std::optional<std::string> nvcc_is_missing();

/// Compiles a job that NVRTC has refused as `unit`. Throws CompileError.
ObjectCode run_nvcc(const Job& job, const TranslationUnit& unit, const Fixups& fixups, Dependencies* dependencies);

}  // namespace cupola::compiler
