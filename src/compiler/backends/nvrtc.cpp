#include "api/nvrtc.hpp"

#include <array>
#include <csignal>
#include <mutex>
#include <utility>

#include "compiler/architecture.hpp"
#include "compiler/backends/compile_task.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/nvcc.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/source/fixups.hpp"
#include "compiler/source/probe.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "pathfinder/emulator.hpp"

namespace cupola::compiler {
namespace {

using Native = std::shared_ptr<_nvrtcProgram>;

constexpr Version kFirstWithHeaders{13, 3};
constexpr Version kFirstToLeaveSignals{13, 3};

Native create(const std::string& source, const std::string& name, const HeaderTexts& headers) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [header, text] : headers) {
    names.push_back(header.c_str());
    texts.push_back(text.c_str());
  }
  nvrtcProgram program = nullptr;
  api::nvrtcCreateProgram(&program, source.c_str(), name.c_str(), static_cast<int>(names.size()), texts.data(),
                          names.data());
  return {program, [](nvrtcProgram done) { api::nvrtcDestroyProgram.release(&done); }};
}

/// Settles the options for which NVRTC would give no bytes and no error, and those that depend on its version.
void derive_options(Job& job) {
  ProgramOptions& options = job.options;
  if (job.target == CodeType::cubin && options.arch.value().starts_with("compute_")) options.arch->replace(0, 7, "sm");
  options.link_time_optimization = job.target == CodeType::ltoir;
  if (job.target != CodeType::ltoir) options.gen_opt_lto.reset();
  if (job.target == CodeType::ltoir && options.relocatable_device_code == false)
    options.relocatable_device_code.reset();

  const pathfinder::Toolkit& toolkit = pathfinder::toolkit();
  if (options.use_bundled_headers == true && toolkit.version < kFirstWithHeaders) {
    throw StateError(
        concat("use_bundled_headers needs NVRTC ", kFirstWithHeaders, " or later, and this is ", toolkit.version));
  }
  options.no_cache = toolkit.version >= kFirstCompilerWithCache;
}

/// Has NVRTC give up, between two of its passes, once nobody waits for the result.
void stop_with(nvrtcProgram program, const CompileTask::State* task) {
  if (!api::nvrtcSetFlowCallback.available()) return;
  const auto should_stop = [](void* watched, void* /*reserved*/) {
    return is_abandoned(static_cast<const CompileTask::State*>(watched)) || tools_must_stop() ? 1 : 0;
  };
  api::nvrtcSetFlowCallback(program, should_stop, const_cast<CompileTask::State*>(task));
}

/// Throughout its first compile NVRTC has signal handlers of its own, and it puts the program's back with other flags,
/// after which Ctrl-C no longer ends a wait. So that compile is an empty one, and the handlers are then restored.
void keep_signal_handlers(const Version& version) {
  if (version >= kFirstToLeaveSignals) return;
  constexpr std::array kSignals{SIGINT, SIGTERM, SIGXFSZ};
  const Native empty = create("", kDefaultName, {});
  const char* no_cache = "-no-cache";
  std::array<struct sigaction, kSignals.size()> saved{};
  for (std::size_t i = 0; i < saved.size(); ++i) sigaction(kSignals[i], nullptr, &saved[i]);
  api::nvrtcCompileProgram.unchecked(empty.get(), version >= kFirstCompilerWithCache ? 1 : 0, &no_cache);
  for (std::size_t i = 0; i < saved.size(); ++i) sigaction(kSignals[i], &saved[i], nullptr);
}

struct Attempt {
  Native native;
  nvrtcResult status;
  std::string log;
};

Attempt attempt(const Job& job, const TranslationUnit& unit, const Probes& probes) {
  std::string source = unit.source;
  HeaderTexts headers = unit.headers;
  if (!probes.empty()) {
    source += concat("\n\n#include <", kProbeName, ">\n");
    headers.emplace(kProbeName, probes.header());
  }
  Native native = create(source, unit.name, headers);
  for (const std::string& name : job.name_expressions) api::nvrtcAddNameExpression(native.get(), name.c_str());
  for (const std::string& name : probes.name_expressions()) api::nvrtcAddNameExpression(native.get(), name.c_str());
  const std::vector<std::string> flags = option_flags(unit.options);
  stop_with(native.get(), current_task());
  const nvrtcResult status =
      api::nvrtcCompileProgram.unchecked(native.get(), static_cast<int>(flags.size()), c_strings(flags).data());
  // The program outlives the task.
  stop_with(native.get(), nullptr);
  std::string log = fetch_text(api::nvrtcGetProgramLogSize, api::nvrtcGetProgramLog, native.get());
  return {std::move(native), status, std::move(log)};
}

[[noreturn]] void fail(const Job& job, Attempt failed, std::string advice) {
  if (advice.empty()) advice = architecture_hint(failed.log, job.options.arch.value());
  const std::string what =
      unknown_architecture(job.options.arch.value())
          .value_or(failed.status == NVRTC_ERROR_INVALID_OPTION ? "the compiler refuses an option"
                                                                : job.options.name.value() + " does not compile");
  throw_compile_error(failed.status, "nvrtcCompileProgram", advice.empty() ? what : concat(advice, "\n", what),
                      std::move(failed.log));
}

/// Has nvcc compile what NVRTC cannot. Otherwise it throws the error that tells more.
ObjectCode fall_back(const Job& job, Attempt failed, const TranslationUnit& unit, const Fixups& fixups,
                     Dependencies* dependencies) {
  const bool has_host_code =
      shows_host_code(failed.log) || (fixups.defaults_to_device && failed.log.find(kNameMap) == std::string::npos);
  // It may be one of the system's, which NVRTC does not search.
  const std::string header = missing_header(failed.log);
  const bool is_for_nvrtc =
      job.options.device_as_default_execution_space == true || job.options.use_bundled_headers == true;
  if (failed.status != NVRTC_ERROR_COMPILATION || is_for_nvrtc || (!has_host_code && header.empty())) {
    fail(job, std::move(failed), fixups.advice);
  }
  if (const std::optional<std::string> advice = nvcc_is_missing()) {
    fail(job, std::move(failed), has_host_code && fixups.advice.empty() ? *advice : fixups.advice);
  }
  try {
    return run_nvcc(job, unit, fixups, dependencies);
  } catch (const CompileError& error) {
    const bool lacks_header =
        error.log().find("No such file") != std::string::npos || error.log().find("not found") != std::string::npos;
    if (header.empty() || !lacks_header) throw;
  }
  fail(job, std::move(failed), fixups.advice);
}

std::string lowered_name(nvrtcProgram program, const std::string& expression) {
  const char* name = nullptr;
  api::nvrtcGetLoweredName(program, expression.c_str(), &name);
  return name;
}

ObjectCode collect(const Job& job, const Attempt& done, const Probes& probes) {
  nvrtcProgram program = done.native.get();
  CodeInfo info{.name = job.options.name.value(), .log = without_diagnostics(done.log, kProbeName)};
  for (const std::string& name : job.name_expressions) info.symbol_mapping[name] = lowered_name(program, name);

  // NVRTC keeps the PTX on the way to a cubin.
  std::string bytes = fetch(api::nvrtcGetPTXSize, api::nvrtcGetPTX, program);
  info.kernel_types = probes.kernel_types(bytes, [&](const std::string& name) { return lowered_name(program, name); });

  if (job.target == CodeType::cubin) {
    std::string ptx = std::exchange(bytes, fetch(api::nvrtcGetCUBINSize, api::nvrtcGetCUBIN, program));
    if (!bytes.empty() && pathfinder::emulator_is_loaded())
      keep_ptx(bytes, {{info.name, without_nuls(std::move(ptx))}});
  }
  if (job.target == CodeType::ltoir) bytes = fetch(api::nvrtcGetLTOIRSize, api::nvrtcGetLTOIR, program);
  if (bytes.size() <= 1 && job.options.fdevice_syntax_only != true) {
    throw ValueError(concat("with these options NVRTC gives no ", to_string(job.target), " for ", info.name));
  }
  return {job.target, std::move(bytes), std::move(info)};
}

nvrtcResult pch_result(const Job& job, const Attempt& done) {
  const bool is_wanted = job.options.pch == true || job.options.create_pch;
  if (!is_wanted || !api::nvrtcGetPCHCreateStatus.available()) return NVRTC_ERROR_INVALID_OPTION;
  return api::nvrtcGetPCHCreateStatus.unchecked(done.native.get());
}

std::optional<PchStatus> pch_status(nvrtcResult result) {
  switch (result) {
    case NVRTC_ERROR_INVALID_OPTION: return std::nullopt;
    case NVRTC_SUCCESS: return PchStatus::created;
    case NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED: return PchStatus::not_attempted;
    default: return PchStatus::failed;
  }
}

}  // namespace

std::shared_ptr<void> create_nvrtc_program(const std::string& source, const std::string& name) {
  return create(source, name, {});
}

Outcome run_nvrtc(Job job, Dependencies* dependencies) {
  static std::once_flag first;
  std::call_once(first, keep_signal_handlers, pathfinder::toolkit().version);
  derive_options(job);
  const Dependencies of_tool = dependencies ? *dependencies : Dependencies();
  Fixups fixups;
  TranslationUnit unit;
  Probes probes;
  Attempt result{};
  do {
    if (dependencies) *dependencies = of_tool;
    unit = read_translation_unit(job, fixups, dependencies);
    probes = Probes(unit.declarations, job.name_expressions);
    result = attempt(job, unit, probes);
  } while (result.status != NVRTC_SUCCESS && fixups.learn(without_diagnostics(result.log, kProbeName), unit));
  while (result.status != NVRTC_SUCCESS && probes.drop_failed(result.log)) result = attempt(job, unit, probes);
  if (pch_result(job, result) == NVRTC_ERROR_PCH_CREATE_HEAP_EXHAUSTED) {
    std::size_t size = 0;
    api::nvrtcGetPCHHeapSizeRequired(result.native.get(), &size);
    api::nvrtcSetPCHHeapSize(size);
    result = attempt(job, unit, probes);
  }
  if (result.status != NVRTC_SUCCESS) return {fall_back(job, std::move(result), unit, fixups, dependencies)};
  return {collect(job, result, probes), result.native, pch_status(pch_result(job, result))};
}

}  // namespace cupola::compiler
