#pragma once

#include "api/driver.hpp"

namespace cupola::api {

CUPOLA_DRIVER_FUNCTION(cuDeviceGetDevResource, 12040);
CUPOLA_DRIVER_FUNCTION(cuGreenCtxGetDevResource, 12040);
CUPOLA_DRIVER_FUNCTION(cuCtxGetDevResource, 12040);
CUPOLA_DRIVER_FUNCTION(cuDevSmResourceSplitByCount, 12040);
CUPOLA_DRIVER_FUNCTION(cuDevSmResourceSplit, 13010);
CUPOLA_DRIVER_FUNCTION(cuDevResourceGenerateDesc, 12040);
CUPOLA_DRIVER_FUNCTION(cuGreenCtxCreate, 12040);
CUPOLA_DRIVER_FUNCTION(cuGreenCtxDestroy, 12040);
CUPOLA_DRIVER_FUNCTION(cuCtxFromGreenCtx, 12040);
CUPOLA_DRIVER_FUNCTION(cuStreamGetGreenCtx, 12040);

}  // namespace cupola::api
