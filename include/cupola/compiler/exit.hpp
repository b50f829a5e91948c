#pragma once

namespace cupola {

/// Waits for the compiles and links on other threads, and lets none start there again. Call it last before an exit that
/// leaves such threads running: NVRTC crashes if its statics are destroyed under it. It gives up after 30 seconds.
void stop_compilers() noexcept;

}  // namespace cupola
