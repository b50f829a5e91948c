#pragma once

#include <string_view>

namespace cupola::emulator::driver {

/// The newest signature of a function that is no newer than `version`, or null.
void* look_up(std::string_view name, int version, bool per_thread_stream);

}  // namespace cupola::emulator::driver
