#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace cupola {

/// The tool that does a job.
enum class Backend { nvrtc, nvvm, nvjitlink, driver };

/// "NVRTC", "NVVM", "nvJitLink" or "driver".
const char* to_string(Backend backend) noexcept;

/// The kinds of option. One that is unset or empty leaves the tool's default.
namespace option {
using Flag = std::optional<bool>;
using Number = std::optional<int>;
using Text = std::optional<std::string>;
using Path = std::optional<std::filesystem::path>;
using Numbers = std::vector<int>;
using Texts = std::vector<std::string>;
using Macros = Texts;
using Paths = std::vector<std::filesystem::path>;
using Sources = std::vector<std::pair<std::string, std::string>>;
}  // namespace option

#define CUPOLA_OPTION(name, kind, ...) option::kind name{};

/// How to compile. program_options.inc lists and describes the fields, in the order that initialisers must follow.
struct ProgramOptions {
#include "cupola/compiler/program_options.inc"
  /// Whether `arch` only stands for the GPU at hand, so that a compiler too old for it may give PTX instead.
  bool arch_is_default = false;
};

/// How to link. linker_options.inc lists and describes the fields, in the order that initialisers must follow.
struct LinkerOptions {
#include "cupola/compiler/linker_options.inc"
  /// Backend::nvjitlink or Backend::driver, in place of `Linker::default_backend()`.
  std::optional<Backend> backend{};
};

#undef CUPOLA_OPTION

/// One row of a table of options.
struct OptionInfo {
  /// What an option does besides shaping the result, which decides whether the result can be cached.
  enum class Effect { none, reads_files, writes_files };

  const char* name;
  const char* kind;
  /// For NVRTC or nvJitLink: the text ahead of the value. A Flag has "when true" or "when true|when false".
  const char* flag;
  /// The same for NVVM or the driver's linker, or null if that tool refuses the option.
  const char* other_flag;
  Effect effect;
  const char* description;
};

/// A row, with the field that it describes.
struct OptionField {
  const OptionInfo* info;
  std::variant<option::Flag*, option::Number*, option::Text*, option::Path*, option::Numbers*, option::Texts*,
               option::Paths*, option::Sources*>
      value;
};

/// The fields of `options`, for code that fills or documents them all.
std::vector<OptionField> option_fields(ProgramOptions& options);
std::vector<OptionField> option_fields(LinkerOptions& options);

/// The command line that `options` means to NVRTC or NVVM. Throws CudaError if that tool lacks one of them.
std::vector<std::string> option_flags(const ProgramOptions& options, Backend backend = Backend::nvrtc);
/// The command line that `options` means to nvJitLink.
std::vector<std::string> option_flags(const LinkerOptions& options);

}  // namespace cupola
