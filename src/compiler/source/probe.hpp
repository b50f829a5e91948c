#pragma once

// The symbol of an extern "C" kernel says nothing of its parameters. So the compile that builds it also asks NVRTC to
// mangle `probe<decltype(kernel)>`, a template that is never defined and so never reaches the image.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/source/declarations.hpp"
#include "cupola/compiler/object_code.hpp"

namespace cupola::compiler {

/// The name of the generated header, which is also part of every name in it.
constexpr const char* kProbeName = "__cupola_probe";

/// The file that NVRTC blames for a name expression that resolves to nothing.
constexpr const char* kNameMap = "__nv_name_map";

/// The questions that one compile puts to the compiler about its kernels and variables.
class Probes {
 public:
  /// NVRTC mangles a kernel that is never defined. nvcc shows a symbol only if it is in the PTX, from which a variable
  /// is easy to remove.
  enum class Form { kernel, variable };

  Probes() = default;
  /// For what the text seems to declare, and for the user's name expressions.
  Probes(const Declarations& declarations, const std::vector<std::string>& name_expressions, Form form = Form::kernel);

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
    bool is_variable = false;
  };

  std::string probe_of(std::string_view type) const;

  std::vector<Probe> probes_;
  Form form_ = Form::kernel;
  bool reads_members_ = true;
  int failures_ = 0;
};

}  // namespace cupola::compiler
