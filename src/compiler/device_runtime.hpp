#pragma once

#include <vector>

#include "cupola/compiler/object_code.hpp"
#include "cupola/compiler/options.hpp"

namespace cupola::compiler {

/// Whether the code calls NVIDIA's device runtime, as a kernel that launches kernels does.
bool calls_device_runtime(const ObjectCode& code);

/// Links into a cubin, with the device runtime if a part calls it.
ObjectCode link_with_device_runtime(std::vector<ObjectCode> parts, const ProgramOptions& options);

}  // namespace cupola::compiler
