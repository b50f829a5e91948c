#include "compiler/backends/nvcc.hpp"

#include <algorithm>

#include "api/nvrtc.hpp"
#include "compiler/architecture.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/source/header_files.hpp"
#include "compiler/source/probe.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/support/files.hpp"
#include "pathfinder/emulator.hpp"
#include "support/strings.hpp"
#include "support/subprocess.hpp"

namespace cupola::compiler {
namespace {

/// The flags that nvcc spells as NVRTC does. NVRTC has accepted their values, so none holds a character that the shell
/// would read, through which nvcc runs its tools.
constexpr std::string_view kSharedFlags =
    "--relocatable-device-code --extensible-whole-program --device-debug --generate-line-info --dopt --ftz --prec-sqrt "
    "--prec-div --fmad --use_fast_math --extra-device-vectorization --std --disable-warnings --restrict "
    "--no-display-error-number --diag-error --diag-suppress --diag-warn --jump-table-density "
    "--device-stack-protector";

/// An include of "../name" is first looked for above the source, which must still be inside the private folder.
const std::string& source_path() {
  static const auto& path = *new std::string(join(std::vector<std::string>(64, "_"), "/") + "/__cupola.cu");
  return path;
}

/// One word of a response file, which the host's preprocessor reads with no shell in between.
std::string response_word(std::string_view text) {
  std::string word;
  for (const char letter : text) word += is_word(letter) ? std::string{letter} : std::string{'\\', letter};
  return word + '\n';
}

/// The files in a rule that the preprocessor wrote for make.
std::vector<std::string> files_in_rule(std::string_view rule) {
  std::vector<std::string> files(1);
  for (std::size_t at = rule.find(':') + 1; at < rule.size(); ++at) {
    const std::string_view pair = rule.substr(at, 2);
    if (pair == "\\ " || pair == "\\#" || pair == "$$") {
      files.back() += rule[++at];
    } else if (pair == "\\\n" || is_space(rule[at])) {
      files.emplace_back();
    } else {
      files.back() += rule[at];
    }
  }
  return files;
}

/// The symbol in `.global .u64 name = generic(symbol);`.
std::string initial_symbol(std::string_view ptx, const std::string& name) {
  const std::size_t at = ptx.find(concat(' ', name, " = "));
  if (at == std::string_view::npos) return "";
  std::string_view value = ptx.substr(at + name.size() + 4);
  if (value.starts_with("generic(")) value.remove_prefix(8);
  return {value.begin(), std::ranges::find_if_not(value, is_word)};
}

std::string without_probes(std::string_view ptx) {
  std::string kept;
  for (const std::string_view line : split(ptx, '\n')) {
    if (line.find(kProbeName) == std::string_view::npos || line.find(".global ") == std::string_view::npos)
      kept.append(line);
    kept += '\n';
  }
  return kept;
}

class Nvcc {
 public:
  Nvcc(const Job& job, const TranslationUnit& unit, const Fixups& fixups)
      : job_(job),
        options_(job.options),
        path_(pathfinder::search(pathfinder::Kind::binary, "nvcc").found.value().path),
        probes_(unit.declarations, job.name_expressions, Probes::Form::variable),
        advice_(fixups.advice) {
    if (!options_.std) options_.std = "c++17";
    folder_.write("__cupola_include/cupola/kernel.cuh", standard_headers().at("cupola/kernel.cuh"));
    folder_.write("__cupola_flags", preprocessor_flags(fixups));
  }

  ObjectCode run(Dependencies* dependencies) {
    ProcessResult result = attempt();
    while (!result.succeeded && (learn_relocatable(result.output) || probes_.drop_failed(result.output))) {
      result = attempt();
    }
    check(result);
    if (dependencies) watch(*dependencies);

    const std::string probed = read_file(folder_.path() / "__cupola.out");
    // Debug information refers to every variable.
    std::string ptx = options_.debug == true ? probed : without_probes(probed);
    const std::vector<std::string> names = expressions();
    const auto mangle = [&](const std::string& expression) {
      return initial_symbol(probed, holder(std::ranges::find(names, expression) - names.begin()));
    };
    CodeInfo info{.name = options_.name.value(), .log = without_diagnostics(result.output, kProbeName)};
    for (const std::string& name : job_.name_expressions) info.symbol_mapping[name] = mangle(name);
    info.kernel_types = probes_.kernel_types(ptx, mangle);

    if (job_.target == CodeType::ptx) return {CodeType::ptx, ptx + '\0', std::move(info)};
    if (job_.target == CodeType::ltoir) return {CodeType::ltoir, to_ltoir(), std::move(info)};
    std::string cubin = assemble(ptx, info.log);
    if (pathfinder::emulator_is_loaded()) keep_ptx(cubin, {{info.name, std::move(ptx)}});
    return {CodeType::cubin, std::move(cubin), std::move(info)};
  }

 private:
  static std::string holder(std::ptrdiff_t index) { return concat(kProbeName, "_name_", index); }

  std::vector<std::string> expressions() const {
    std::vector<std::string> all = job_.name_expressions;
    std::ranges::move(probes_.name_expressions(), std::back_inserter(all));
    return all;
  }

  /// All of the user's text that is not source goes through here, and so stays off nvcc's command line.
  std::string preprocessor_flags(const Fixups& fixups) const {
    std::string text = "-MD -MF __cupola.d -idirafter __cupola_include\n";
    const auto add = [&](std::string_view flag, std::string_view value) {
      text += concat(flag, ' ', response_word(trim(value)));
    };
    const Path& working = job_.origin.working_folder;
    if (options_.no_source_include != true) add("-iquote", job_.origin.folder.native());
    for (const Path& folder : options_.include_path) add("-I", (working / folder).native());
    // For components that are installed apart from nvcc, such as cuBLAS. Naming its own folders would move them last.
    const Path own = resolve(path_).parent_path().parent_path() / "include";
    for (const auto* folders : {&fixups.folders, &pathfinder::toolkit().include_dirs}) {
      for (const Path& folder : *folders) {
        if (!same_file(folder, own) && !same_file(folder, own / "cccl")) add("-idirafter", folder.native());
      }
    }
    if (job_.origin.is_file && options_.no_source_include != true) add("-idirafter", job_.origin.folder.native());
    for (const std::string& macro : options_.define_macro) add("-D", macro);
    for (const std::string& macro : options_.undefine_macro) add("-U", macro);
    return text;
  }

  /// The address in a variable's initial value shows in the PTX, which tells a name expression's symbol.
  std::string source(std::string_view space) const {
    std::string text;
    for (const Path& given : options_.pre_include) {
      const Path beside = job_.origin.working_folder / trim(given.native());
      const std::string header(is_present(beside) ? beside.native() : trim(given.native()));
      if (header.find_first_of("\"\n") != std::string_view::npos)
        throw ValueError(concat("nvcc cannot include ", header));
      text += concat("#include \"", header, "\"\n");
    }
    // nvcc would copy these into the PTX with no escape.
    std::string name = options_.name.value();
    std::ranges::replace_if(name, [](char letter) { return letter == '"' || letter == '\\' || letter == '\n'; }, '_');
    text += concat("#line 1 ", string_literal(name), "\n", job_.source, "\n\n");
    text += concat("#line 1 \"", kProbeName, "\"\n", probes_.header());
    const std::vector<std::string> names = expressions();
    for (std::ptrdiff_t index = 0; index < std::ssize(names); ++index) {
      // NVRTC blames a file of that name for a wrong expression, and callers look for it.
      const bool is_users = index < std::ssize(job_.name_expressions);
      text += concat("#line 1 \"", is_users ? kNameMap : kProbeName, "\"\n", space, " const void* ", holder(index),
                     " = (const void*)(", names[index], ");\n");
    }
    return text;
  }

  ProcessResult run_tool(const std::vector<std::string>& command) const {
    const ToolScope::Pause pause;
    return run_process(command, folder_);
  }

  ProcessResult compile(std::string_view space, std::vector<std::string> command) const {
    folder_.write(source_path(), source(space));
    command.insert(command.begin(), path_);
    for (std::string& flag : option_flags(options_)) {
      if (has_word(kSharedFlags, flag.substr(0, flag.find('=')))) command.push_back(std::move(flag));
    }
    // The first two give what NVRTC's standard headers allow. The host's compiler only preprocesses.
    for (const std::string_view flag :
         words("--expt-relaxed-constexpr --extended-lambda --allow-unsupported-compiler -Wno-deprecated-gpu-targets "
               "-Xcompiler @__cupola_flags -o __cupola.out")) {
      command.emplace_back(flag);
    }
    command.push_back(source_path());
    ProcessResult result = run_tool(command);
    // nvcc names what it compiles by its own file.
    result.output = replace_all(result.output, source_path(), options_.name.value());
    return result;
  }

  std::string arch(std::string_view kind) const {
    const std::string& given = options_.arch.value();
    return concat("-arch=", kind, given.substr(given.find('_')));
  }

  ProcessResult attempt() const { return compile("__device__", {"-ptx", arch("compute")}); }

  bool learn_relocatable(std::string_view log) {
    if (options_.relocatable_device_code || !needs_device_runtime(log)) return false;
    options_.relocatable_device_code = true;
    return true;
  }

  std::string to_ltoir() {
    probes_ = {};
    options_.relocatable_device_code = true;
    // A reference from the host instantiates a kernel too, and leaves nothing in the result.
    check(compile("", {"-ltoir", "-dlto", arch("sm")}));
    return read_file(folder_.path() / "__cupola.out");
  }

  std::string assemble(std::string_view ptx, std::string& log) const {
    folder_.write("__cupola.ptx", ptx);
    const Path beside = resolve(path_).parent_path() / "ptxas";
    std::vector<std::string> command{is_present(beside) ? beside : "ptxas", arch("sm"), "__cupola.ptx", "-o",
                                     "__cupola.cubin"};
    if (options_.debug == true) command.emplace_back("--device-debug");
    if (options_.lineinfo == true && options_.debug != true) command.emplace_back("--generate-line-info");
    if (options_.relocatable_device_code == true) command.emplace_back("--compile-only");
    if (options_.extensible_whole_program == true) command.emplace_back("--extensible-whole-program");
    if (options_.max_register_count) command.push_back(concat("--maxrregcount=", *options_.max_register_count));
    for (const std::string& given : options_.ptxas_options) {
      const std::string spaced = replace_all(given, ",", " ");
      for (const std::string_view word : words(spaced)) command.emplace_back(word);
    }
    const ProcessResult result = run_tool(command);
    check(result);
    log += result.output;
    return read_file(folder_.path() / "__cupola.cubin");
  }

  void check(const ProcessResult& result) const {
    if (result.succeeded) return;
    std::string what = options_.name.value() + " does not compile with nvcc, which its host code needs";
    const auto mentions = [&](std::string_view text) { return result.output.find(text) != std::string_view::npos; };
    if (mentions("host compiler properties") || mentions("cc1plus")) {
      what += "; nvcc needs a host compiler, so install g++, or name one in NVCC_CCBIN";
    } else if (const std::string hint = architecture_hint(result.output, options_.arch.value()); !hint.empty()) {
      what = concat(hint, "\n", what);
    } else if (!advice_.empty()) {
      what = concat(advice_, "\n", what);
    }
    throw_compile_error(NVRTC_ERROR_COMPILATION, "nvcc", what, result.output);
  }

  void watch(Dependencies& dependencies) const {
    dependencies.watch_tool(path_);
    for (const Path file : files_in_rule(read_file(folder_.path() / "__cupola.d"))) {
      if (!file.is_absolute()) continue;
      // The user's headers were noted before the compile, so that an edit during it shows.
      const std::string folder = file.parent_path() / "";
      const auto known = dependencies.states.find(folder);
      if (known == dependencies.states.end() || !known->second.contains(file.filename())) {
        dependencies.read(folder, file.filename());
      }
    }
  }

  const Job& job_;
  ProgramOptions options_;
  Path path_;
  Probes probes_;
  std::string advice_;
  TemporaryFolder folder_;
};

}  // namespace

std::optional<std::string> nvcc_is_missing() {
  if (pathfinder::search(pathfinder::Kind::binary, "nvcc").found) return std::nullopt;
  const Version& version = pathfinder::toolkit().version;
  return concat("host code needs nvcc and a host compiler such as g++, and there is no nvcc; ",
                version.major >= 13
                    ? concat("pip install \"nvidia-cuda-nvcc==", version.major, ".", version.minor, ".*\", or install")
                    : "install",
                " the CUDA Toolkit");
}

ObjectCode run_nvcc(const Job& job, const TranslationUnit& unit, const Fixups& fixups, Dependencies* dependencies) {
  return Nvcc(job, unit, fixups).run(dependencies);
}

}  // namespace cupola::compiler
