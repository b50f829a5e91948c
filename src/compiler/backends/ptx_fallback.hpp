#pragma once

#include <optional>

#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// A driver refuses PTX from a later minor release, but runs that release's cubins. So this assembles such PTX with
/// nvJitLink, for each kind of GPU present. It gives nothing for other code, or where nvJitLink cannot help.
std::optional<ObjectCode> assemble_if_too_new(const ObjectCode& code);

}  // namespace cupola::compiler
