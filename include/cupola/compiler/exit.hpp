#pragma once

namespace cupola {

/// Parks the other threads that compile or link, once they are in none of NVIDIA's tools. Call it last before an exit
/// that leaves such threads running: a tool crashes if its statics are destroyed under it. It gives up after 30
/// seconds.
void stop_compilers() noexcept;

}  // namespace cupola
