#pragma once

#include <nvvm.h>

#include "api/function.hpp"

namespace cupola::api {

template <>
[[noreturn]] void throw_status(nvvmResult status, const char* call, std::string_view detail);

CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmCreateProgram, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmDestroyProgram, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmAddModuleToProgram, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmLazyAddModuleToProgram, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmVerifyProgram, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmCompileProgram, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmGetCompiledResultSize, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmGetCompiledResult, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmGetProgramLogSize, 10000);
CUPOLA_LIBRARY_FUNCTION(nvvm, nvvmGetProgramLog, 10000);

}  // namespace cupola::api
