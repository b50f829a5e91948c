#pragma once

#include "compiler/image.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// Checks the image, once, and gives what it holds. Throws CudaError if it is damaged.
const ImageFacts& facts_of(const ObjectCode& code);

/// The name expressions and signatures of all of `parts`.
CodeInfo merge_info(const std::vector<ObjectCode>& parts);

/// `the cubin "saxpy.cu"`, for messages.
std::string describe(const ObjectCode& code);

}  // namespace cupola::compiler
