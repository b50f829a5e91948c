#pragma once

#include <span>
#include <string>

namespace cupola::compiler {

/// Whether the expression of an #if holds, once its macros are expanded. Any name that is left counts as 0.
bool evaluate_condition(std::span<const std::string> tokens);

}  // namespace cupola::compiler
