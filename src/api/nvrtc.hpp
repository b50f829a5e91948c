#pragma once

#include <nvrtc.h>

#include "api/function.hpp"

namespace cupola::api {

template <>
[[noreturn]] void throw_status(nvrtcResult status, const char* call, std::string_view detail);

CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcVersion, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetNumSupportedArchs, 11020);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetSupportedArchs, 11020);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcCreateProgram, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcDestroyProgram, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcAddNameExpression, 8000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcCompileProgram, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetLoweredName, 8000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetProgramLogSize, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetProgramLog, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetPTXSize, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetPTX, 7000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetCUBINSize, 11010);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetCUBIN, 11010);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetLTOIRSize, 12000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetLTOIR, 12000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetOptiXIRSize, 12000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetOptiXIR, 12000);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetTileIRSize, 13030);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetTileIR, 13030);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetPCHCreateStatus, 12080);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcGetPCHHeapSizeRequired, 12080);
CUPOLA_LIBRARY_FUNCTION(nvrtc, nvrtcSetPCHHeapSize, 12080);

}  // namespace cupola::api
