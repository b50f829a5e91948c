#pragma once

// NVRTC cannot show what its preprocessor makes of a source. This one is good enough to read declarations from, and
// nothing is ever compiled from its result. It knows the user's macros and headers, and guesses at the toolkit's.

#include <string>

#include "compiler/source/translation_unit.hpp"

namespace cupola::compiler {

/// The source with the user's headers in it, its conditions decided and its macros expanded. Past 4 million tokens or
/// 200 levels of nesting, the rest is left out.
std::string preprocess(const TranslationUnit& unit);

}  // namespace cupola::compiler
