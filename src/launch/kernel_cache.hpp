#pragma once

// The code that `kernel` has loaded. A `source` is a digest of the text, the options and the GPU's architecture.

#include <optional>
#include <string>

#include "cupola/launch/kernel.hpp"

namespace cupola::kernel_cache {

/// The kernel that `add` gave for this source and name, unless a header has changed since.
std::optional<Kernel> find(const std::string& source, const std::string& name);

/// The kernel `name` of `code`, which was just compiled from `source`. It comes from code that is loaded already, if
/// any is as good. `context` is the GPU's, and must be current.
Kernel add(const std::string& source, const std::string& name, const ObjectCode& code, CUcontext context);

void clear();

}  // namespace cupola::kernel_cache
