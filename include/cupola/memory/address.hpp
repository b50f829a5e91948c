#pragma once

#include "cupola/memory/buffer.hpp"

namespace cupola {

/// For a caller that gives a buffer's address out. While a graphed function is recorded, it throws RecordingError for
/// memory that is another on each call.
void forbid_address(const Buffer& buffer);

}  // namespace cupola
