#pragma once

#include "cupola/api/handles.hpp"

namespace cupola {

/// Counts the captures of conditionals' bodies that run in a context, by `change`.
void count_body_capture(CUcontext context, int change);

/// Throws while there is one. Waiting for the context would fail anyway, and spoil that capture together with the one
/// around it, from which the driver cannot recover.
void refuse_during_body_capture(CUcontext context);

}  // namespace cupola
