#pragma once

// The plain names, which every nvJitLink from 12.3 on exports, rather than those of the header's own version.
#define NVJITLINK_NO_INLINE
#include <nvJitLink.h>

#include "api/function.hpp"

namespace cupola::api {

template <>
[[noreturn]] void throw_status(nvJitLinkResult status, const char* call, std::string_view detail);

CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkVersion, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkCreate, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkDestroy, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkAddData, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkComplete, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedCubinSize, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedCubin, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedPtxSize, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedPtx, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedLTOIRSize, 13030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetLinkedLTOIR, 13030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetErrorLogSize, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetErrorLog, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetInfoLogSize, 12030);
CUPOLA_LIBRARY_FUNCTION(nvjitlink, nvJitLinkGetInfoLog, 12030);

}  // namespace cupola::api
