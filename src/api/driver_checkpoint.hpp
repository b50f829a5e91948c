#pragma once

#include "api/driver.hpp"

namespace cupola::api {

CUPOLA_DRIVER_FUNCTION(cuCheckpointProcessGetState, 12080);
CUPOLA_DRIVER_FUNCTION(cuCheckpointProcessGetRestoreThreadId, 12080);
CUPOLA_DRIVER_FUNCTION(cuCheckpointProcessLock, 12080);
CUPOLA_DRIVER_FUNCTION(cuCheckpointProcessCheckpoint, 12080);
CUPOLA_DRIVER_FUNCTION(cuCheckpointProcessRestore, 12080);
CUPOLA_DRIVER_FUNCTION(cuCheckpointProcessUnlock, 12080);

}  // namespace cupola::api
