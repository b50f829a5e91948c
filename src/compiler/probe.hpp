#pragma once

// The symbol of an extern "C" kernel says nothing of its parameters. So the compile that builds it also asks NVRTC to
// mangle `probe<decltype(kernel)>`, a template that is never defined and so never reaches the image.

#include <string>
#include <string_view>
#include <vector>

namespace cupola::compiler {

/// The name of the generated header, which is also part of every name in it.
constexpr const char* kProbeName = "__cupola_probe";

/// The qualified names of what look like kernels in `text`, less templates and overloads. A wrong guess is harmless.
std::vector<std::string> guess_kernels(std::string_view text);

/// The qualified names of what look like kernel templates in `text`.
std::vector<std::string> guess_kernel_templates(std::string_view text);

struct Probes {
  struct Probe {
    std::string symbol;
    std::string name_expression;
  };

  /// To be included after the source.
  std::string header;
  std::vector<Probe> probes;
};

/// Probes for the guesses, and for the user's name expressions that are plain names.
Probes make_probes(const std::vector<std::string>& guesses, const std::vector<std::string>& name_expressions);

/// "void (float*, int)" from a probe's mangled name, or "" if it found no function.
std::string probed_declaration(const std::string& mangled);

}  // namespace cupola::compiler
