#pragma once

// nvcc gives a program more than NVRTC does: the host's standard library, and many names with no include. Giving all
// that to every program would be slow, and would clash with the programs that declare such names themselves. So each
// thing is added only once the compiler has said that it is missing.

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/source/translation_unit.hpp"

namespace cupola::compiler {

/// What a compile has been found to need.
struct Fixups {
  /// The headers that NVRTC could not open, as it spelt them.
  std::set<std::string> missing_headers;
  /// The folders of toolkit components that are installed apart, such as cuRAND.
  std::vector<std::filesystem::path> folders;
  /// What goes ahead of the source.
  std::vector<std::string> prelude;
  /// Whether unmarked functions count as the device's. NVRTC refuses even the declaration of a host function.
  bool defaults_to_device = false;
  /// Whether its kernels launch kernels, which only relocatable code can.
  bool is_relocatable = false;

  /// `using namespace std` would bring in all of cuda::std, whose math functions clash with the global ones. With
  /// this set, it brings in only `std_names`.
  bool narrows_std = false;
  std::set<std::string> std_names;
  /// The pairs of a header and one of `std_names` that it turned out not to declare.
  std::set<std::pair<std::string, std::string>> undeclared;

  /// The functions that cuda::std has apart from the global ones, so that `using std::name` must mean `using ::name`.
  std::set<std::string> global_usings;

  /// What to say of a header that is in a package which is not installed.
  std::string advice;

  /// Adds what `log` shows `unit` to lack. Returns whether there is anything new to try.
  bool learn(std::string_view log, const TranslationUnit& unit);
};

/// Whether a compiler's log shows kernels that launch kernels, or call the device runtime in another way.
bool needs_device_runtime(std::string_view log);
/// Whether NVRTC's log shows host code, or a header that is only for the host.
bool shows_host_code(std::string_view log);
/// The header that NVRTC's log says is missing, or "".
std::string missing_header(std::string_view log);

/// The namespace that a narrowed `using namespace std` names.
constexpr std::string_view kNarrowStd = "__cupola_std";

}  // namespace cupola::compiler
