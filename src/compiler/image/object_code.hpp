#pragma once

#include "compiler/cache/dependencies.hpp"
#include "compiler/image/image.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// Checks the image, once, and gives what it holds. Throws CudaError if it is damaged.
const ImageFacts& facts_of(const ObjectCode& code);

/// The name expressions and signatures of all of `parts`.
CodeInfo merge_info(const std::vector<ObjectCode>& parts, std::string name = {});

/// Notes the files that a compile of the code read, or null where they could not be watched.
void set_dependencies(const ObjectCode& code, std::shared_ptr<const Dependencies> dependencies);
std::shared_ptr<const Dependencies> dependencies_of(const ObjectCode& code);

/// Replaces what is known of a kernel with what a later compile of the same source told.
void set_kernel_types(const ObjectCode& code, const std::string& symbol, KernelTypes types);

/// Lets `code_of_handle` find the code by one of its kernels.
void note_kernel(const ObjectCode& code, CUkernel kernel);

/// `the cubin "saxpy.cu"`, for messages.
std::string describe(const ObjectCode& code);

}  // namespace cupola::compiler
