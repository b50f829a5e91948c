#pragma once

// Stand-ins for the functions of NVRTC, nvJitLink and nvFatbin that make binary images, for programs that call those
// libraries themselves. Each calls the real one, and keeps the image's PTX for the emulated GPU.

#include <string_view>

namespace cupola::compiler {

/// The stand-in for the C function `name`, or null if it needs none.
void* recording_function(std::string_view name);

}  // namespace cupola::compiler
