#pragma once

#include "memory/buffer_state.hpp"

namespace cupola {

/// If the allocation is a mapped OpenGL buffer, unmaps it. OpenGL needs it back at `close()`, whatever views remain.
void end_mapping(BufferState& state) noexcept;

}  // namespace cupola
