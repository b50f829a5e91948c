#pragma once

// The symbol of an extern "C" kernel says nothing of its parameters. So the compile that builds it also asks NVRTC to
// mangle `probe<decltype(kernel)>`, a template that is never defined and so never reaches the image.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/source/kernel_guesses.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// The name of the generated header, which is also part of every name in it.
constexpr const char* kProbeName = "__cupola_probe";

/// The questions that one compile puts to NVRTC about its kernels.
class Probes {
 public:
  Probes() = default;
  /// For what `guess_kernels` gave, and for the user's name expressions.
  Probes(const std::vector<KernelGuess>& guesses, const std::vector<std::string>& name_expressions);

  bool empty() const noexcept { return probes_.empty(); }
  /// To be included after the source.
  std::string header() const;
  /// To be added to the user's.
  std::vector<std::string> name_expressions() const;

  /// After a failed compile, leaves out the probes that `log` blames. Returns false if it blames none.
  bool drop_failed(std::string_view log);

  /// The kernels' types, from the compile's `ptx`, which LTO-IR lacks, and from NVRTC's mangling of name expressions.
  decltype(CodeInfo::kernel_types) kernel_types(std::string_view ptx,
                                                const std::function<std::string(const std::string&)>& mangle) const;

 private:
  struct Probe {
    /// The name of its typedef.
    std::string id;
    /// The user's name expression, or a guess's qualified name.
    std::string name;
    bool is_guess = false;
    bool is_marked_c = false;
    bool has_fallback = false;
  };

  std::vector<Probe> probes_;
  bool reads_members_ = true;
  int failures_ = 0;
};

}  // namespace cupola::compiler
