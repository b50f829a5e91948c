#pragma once

#include <nvFatbin.h>

#include "api/function.hpp"

namespace cupola::api {

template <>
[[noreturn]] void throw_status(nvFatbinResult status, const char* call, std::string_view detail);

CUPOLA_LIBRARY_FUNCTION(nvfatbin, nvFatbinCreate, 12040);
CUPOLA_LIBRARY_FUNCTION(nvfatbin, nvFatbinDestroy, 12040);
CUPOLA_LIBRARY_FUNCTION(nvfatbin, nvFatbinAddPTX, 12040);
CUPOLA_LIBRARY_FUNCTION(nvfatbin, nvFatbinAddCubin, 12040);
CUPOLA_LIBRARY_FUNCTION(nvfatbin, nvFatbinSize, 12040);
CUPOLA_LIBRARY_FUNCTION(nvfatbin, nvFatbinGet, 12040);

}  // namespace cupola::api
