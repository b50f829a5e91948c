#pragma once

// Finds kernels in source text without compiling it. A wrong guess is harmless.

#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// What looks like the definition of a kernel.
struct KernelGuess {
  /// With its namespaces.
  std::string name;
  /// Whether the text says that it is extern "C". A macro may say so too.
  bool is_marked_c = false;
};

/// The kernels in `text`, less templates and overloads.
std::vector<KernelGuess> guess_kernels(std::string_view text);

/// The qualified names of the kernel templates in `text`.
std::vector<std::string> guess_kernel_templates(std::string_view text);

}  // namespace cupola::compiler
