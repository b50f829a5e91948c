#include "compiler/source/fixups.hpp"

#include <algorithm>
#include <utility>

#include "compiler/source/implicit_names.hpp"
#include "compiler/source/source_text.hpp"
#include "compiler/source/standard_headers.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

/// Each costs a start of the compiler.
constexpr std::size_t kMissingHeaderLimit = 1000;

/// An error in NVRTC's log.
struct Diagnostic {
  std::string_view file;
  std::string_view message;

  /// What stands in quotes after `words`, or "".
  std::string name_after(std::string_view words) const {
    const std::size_t at = message.find(concat(words, '"'));
    if (at == std::string_view::npos) return "";
    const std::string_view rest = message.substr(at + words.size() + 1);
    return std::string(rest.substr(0, rest.find('"')));
  }

  std::string missing_from_std() const { return name_after("namespace \"std\" has no member "); }
  std::string missing_globally() const {
    return message.ends_with(" is undefined") ? name_after("identifier ") : name_after("the global scope has no ");
  }
};

std::vector<Diagnostic> errors_in(std::string_view log) {
  std::vector<Diagnostic> errors;
  for (const std::string_view line : split(log, '\n')) {
    const std::size_t at = line.find(" error: ");
    // Quoted source is indented.
    if (at == std::string_view::npos || line.starts_with("  ")) continue;
    errors.push_back({line.substr(0, line.rfind('(', at)), trim(line.substr(at + 8))});
  }
  return errors;
}

/// Looks for a header such as curand_kernel.h in the toolkit's component of that name.
void find_component(Fixups& fixups, std::string_view header) {
  for (const auto& component : pathfinder::known_components(pathfinder::Kind::headers)) {
    if (!component.in_toolkit || !header.starts_with(component.name)) continue;
    const pathfinder::Search search = pathfinder::search(pathfinder::Kind::headers, component.name);
    if (!search.problems.empty()) fixups.advice = search.problems.front().string();
    if (!search.found) continue;
    const std::filesystem::path& folder = fixups.folders.emplace_back(search.found->path);
    const pathfinder::Toolkit& toolkit = pathfinder::toolkit();
    if (std::error_code ignored;
        exists(folder / "cuda_runtime.h", ignored) && std::ranges::count(toolkit.include_dirs, folder) == 0) {
      fixups.advice = concat(header, " is from another toolkit, in ", folder, "; if that is the cause, install nvidia-",
                             component.name, toolkit.version.major == 12 ? "-cu12" : "");
    }
  }
}

bool learn_header(Fixups& fixups, const Diagnostic& error, const TranslationUnit& unit) {
  const std::string name = missing_header(error.message);
  if (name.empty() || !fixups.missing_headers.insert(name).second) return false;
  if (fixups.missing_headers.size() > kMissingHeaderLimit) {
    throw ValueError(concat(unit.name, " names more than ", kMissingHeaderLimit, " headers through macros"));
  }
  find_component(fixups, name);
  return true;
}

/// Takes the first of the ways to declare a name that had not been tried before this compile.
void learn_name(std::vector<std::string>& prelude, std::size_t tried, const std::vector<std::string>& ways) {
  for (const std::string& way : ways) {
    const auto known = std::ranges::find(prelude, way);
    if (known < prelude.begin() + static_cast<std::ptrdiff_t>(tried)) continue;
    if (known == prelude.end()) prelude.push_back(way);
    return;
  }
}

bool learn_names(Fixups& fixups, const std::vector<Diagnostic>& errors) {
  const std::size_t tried = fixups.prelude.size();
  for (const Diagnostic& error : errors) {
    learn_name(fixups.prelude, tried, global_declarations(error.missing_globally()));
    learn_name(fixups.prelude, tried, std_declarations(error.missing_from_std()));
    // CCCL 2.8 has some math functions only for the 16-bit types.
    if (const std::string name = error.name_after("overloaded function ");
        name.starts_with("std::") && is_math_function(name.substr(5))) {
      learn_name(fixups.prelude, tried, {std_declarations(name.substr(5)).back()});
    }
  }
  return fixups.prelude.size() > tried;
}

bool learn_undeclared(Fixups& fixups, const std::vector<Diagnostic>& errors) {
  const std::size_t known = fixups.undeclared.size();
  for (const Diagnostic& error : errors) {
    const std::string name = error.missing_from_std();
    if (!error.file.starts_with(kOwnHeaders) || !fixups.std_names.contains(name)) continue;
    fixups.undeclared.emplace(error.file, name);
  }
  return fixups.undeclared.size() > known;
}

bool learn_std_names(Fixups& fixups, const std::vector<Diagnostic>& errors) {
  const std::size_t known = fixups.std_names.size();
  for (const Diagnostic& error : errors) {
    for (std::string name : {error.missing_globally(), error.name_after("no instance of overloaded function ")}) {
      if (name.empty() || !std::ranges::all_of(name, is_word) || is_math_function(name)) continue;
      fixups.std_names.insert(std::move(name));
    }
  }
  return fixups.std_names.size() > known;
}

bool learn_global_usings(Fixups& fixups, const std::vector<Diagnostic>& errors) {
  const std::size_t known = fixups.global_usings.size();
  for (const Diagnostic& error : errors) {
    if (!error.message.starts_with("using-declaration of function")) continue;
    const std::string function = error.name_after("conflicts with function ");
    if (!function.empty()) fixups.global_usings.insert(function.substr(0, function.find('(')));
  }
  return fixups.global_usings.size() > known;
}

/// Whether NVRTC has refused host code in a header of NVIDIA's, such as the functions that <cuda.h> declares.
bool is_toolkits_host_code(const Diagnostic& error, const TranslationUnit& unit) {
  if (error.message.find("-default-device") == std::string_view::npos) return false;
  return error.file.ends_with("/cuda.h") ||
         (error.file.starts_with('/') && error.file != unit.options.name && !unit.headers.contains(error.file));
}

bool is_ambiguity(const Diagnostic& error) {
  return error.message.starts_with("more than one instance") || error.message.ends_with("is ambiguous");
}

}  // namespace

bool needs_device_runtime(std::string_view log) {
  const auto mentions = [&](std::string_view text) { return log.find(text) != std::string_view::npos; };
  return mentions("device-side kernel launch") || mentions("requires separate compilation mode") ||
         mentions("Unresolved extern function '__cudaCDP") || mentions("Unresolved extern function 'cudaCG");
}

bool shows_host_code(std::string_view log) {
  return std::ranges::any_of(errors_in(log), [](const Diagnostic& error) {
    const auto mentions = [&](std::string_view text) { return error.message.find(text) != std::string_view::npos; };
    return mentions("in JIT mode") || mentions("NVRTC") || !error.missing_from_std().empty();
  });
}

std::string missing_header(std::string_view log) {
  constexpr std::string_view kWords = "open source file \"";
  const std::size_t at = log.find(kWords);
  if (at == std::string_view::npos) return "";
  const std::string_view rest = log.substr(at + kWords.size(), log.find('\n', at) - at - kWords.size());
  return std::string(rest.substr(0, rest.rfind('"')));
}

bool Fixups::learn(std::string_view log, const TranslationUnit& unit) {
  const std::vector<Diagnostic> errors = errors_in(log);
  for (const Diagnostic& error : errors) {
    if (learn_header(*this, error, unit)) return true;
    if (is_toolkits_host_code(error, unit) && !std::exchange(defaults_to_device, true)) return true;
  }
  // A launch from host code gives the same error.
  if (!unit.options.relocatable_device_code && needs_device_runtime(log) && !defaults_to_device &&
      !shows_host_code(log)) {
    is_relocatable = true;
    return true;
  }
  if (learn_undeclared(*this, errors) || learn_global_usings(*this, errors)) return true;
  const bool starts_narrowing = !narrows_std && unit.uses_namespace_std && std::ranges::any_of(errors, is_ambiguity);
  narrows_std |= starts_narrowing;
  return learn_names(*this, errors) || starts_narrowing || (narrows_std && learn_std_names(*this, errors));
}

}  // namespace cupola::compiler
