#include "api/nvrtc.hpp"

#include <algorithm>
#include <utility>

#include "compiler/architecture.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/nvcc.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/source/fixups.hpp"
#include "compiler/source/probe.hpp"
#include "compiler/workers/pool.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "pathfinder/emulator.hpp"

namespace cupola::compiler {
namespace {

constexpr Version kFirstWithHeaders{13, 3};
constexpr Version kFirstWithTiles{13, 3};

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
  if (job.target == CodeType::tileir) {
    if (toolkit.version < kFirstWithTiles)
      throw StateError(concat("tile code needs NVRTC ", kFirstWithTiles, " or later, and this is ", toolkit.version));
    options.enable_tile = true;
    // With it NVRTC tells no symbols, and the tile code is the same without.
    options.tile_only.reset();
    if (!options.std) options.std = "c++20";
  }
  if (options.tile_only == true)
    throw ValueError(concat("tile_only leaves nothing for a ", to_string(job.target), "; compile to tileir"));
  options.no_cache = toolkit.version >= kFirstCompilerWithCache;
}

/// The job's, and then the probes'.
std::vector<std::string> name_expressions(const Job& job, const Probes& probes) {
  std::vector<std::string> names = job.name_expressions;
  std::ranges::move(probes.name_expressions(), std::back_inserter(names));
  return names;
}

ToolResult attempt(const Job& job, const TranslationUnit& unit, const Probes& probes) {
  ToolCall call{Backend::nvrtc, option_flags(unit.options),    {{unit.name, unit.source}},
                job.target,     name_expressions(job, probes), unit.prefix};
  if (job.target == CodeType::optixir) call.flags.emplace_back("--optix-ir");
  // An option that is not known could include a file, which a precompiled header would then hide.
  if (!job.options.extra_options.empty()) call.prefix = {};
  for (const auto& [name, text] : unit.headers) call.inputs.push_back({name, text});
  if (!probes.empty()) {
    call.inputs.front().bytes += concat("\n\n#include <", kProbeName, ">\n");
    call.inputs.push_back({kProbeName, probes.header()});
  }
  // The program's own precompiled headers must be used in the process that made them.
  const bool has_own_headers = job.options.pch == true || job.options.create_pch || job.options.use_pch;
  return has_own_headers ? call_tool_here(call) : call_tool(call);
}

[[noreturn]] void fail(const Job& job, ToolResult failed, std::string advice) {
  if (advice.empty()) advice = architecture_hint(failed.log, job.options.arch.value());
  const std::string what =
      unknown_architecture(job.options.arch.value())
          .value_or(failed.status == NVRTC_ERROR_INVALID_OPTION ? "the compiler refuses an option"
                                                                : job.options.name.value() + " does not compile");
  throw_compile_error(static_cast<nvrtcResult>(failed.status), "nvrtcCompileProgram",
                      advice.empty() ? what : concat(advice, "\n", what), std::move(failed.log));
}

/// Has nvcc compile what NVRTC cannot. Otherwise it throws the error that tells more.
ObjectCode fall_back(const Job& job, ToolResult failed, const TranslationUnit& unit, const Fixups& fixups,
                     Dependencies* dependencies) {
  const bool has_host_code =
      shows_host_code(failed.log) || (fixups.defaults_to_device && failed.log.find(kNameMap) == std::string::npos);
  // It may be one of the system's, which NVRTC does not search.
  const std::string header = missing_header(failed.log);
  const bool is_for_nvrtc = job.options.device_as_default_execution_space == true ||
                            job.options.use_bundled_headers == true || job.options.enable_tile == true ||
                            job.target == CodeType::optixir || !job.options.extra_options.empty();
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

ObjectCode collect(const Job& job, ToolResult done, const Probes& probes) {
  const std::vector<std::string> names = name_expressions(job, probes);
  const auto mangle = [&](const std::string& name) {
    return done.lowered_names.at(std::ranges::find(names, name) - names.begin());
  };
  CodeInfo info{.name = job.options.name.value(), .log = without_diagnostics(done.log, kProbeName)};
  for (const std::string& name : job.name_expressions) info.symbol_mapping[name] = mangle(name);
  // Beside tile code, the PTX is that of the other kernels.
  info.kernel_types = probes.kernel_types(job.target == CodeType::tileir ? "" : done.ptx, mangle);

  if (job.target == CodeType::cubin && !done.image.empty() && pathfinder::emulator_is_loaded()) {
    keep_ptx(done.image, {{info.name, without_nuls(std::move(done.ptx))}});
  }
  std::string bytes = std::move(job.target == CodeType::ptx ? done.ptx : done.image);
  if (bytes.size() <= 1 && job.options.fdevice_syntax_only != true) {
    throw ValueError(concat("with these options NVRTC gives no ", to_string(job.target), " for ", info.name));
  }
  return {job.target, std::move(bytes), std::move(info)};
}

std::optional<PchStatus> pch_status(std::optional<int> result) {
  if (!result) return std::nullopt;
  if (result == NVRTC_ERROR_NO_PCH_CREATE_ATTEMPTED) return PchStatus::not_attempted;
  return result == NVRTC_SUCCESS ? PchStatus::created : PchStatus::failed;
}

}  // namespace

Outcome run_nvrtc(Job job, Dependencies* dependencies) {
  derive_options(job);
  const Dependencies of_tool = dependencies ? *dependencies : Dependencies();
  Fixups fixups;
  TranslationUnit unit;
  Probes probes;
  ToolResult result;
  do {
    if (dependencies) *dependencies = of_tool;
    unit = read_translation_unit(job, fixups, dependencies);
    probes = Probes(unit.declarations, job.name_expressions);
    result = attempt(job, unit, probes);
  } while (result.status != NVRTC_SUCCESS && fixups.learn(without_diagnostics(result.log, kProbeName), unit));
  while (result.status != NVRTC_SUCCESS && probes.drop_failed(result.log)) result = attempt(job, unit, probes);
  if (result.status != NVRTC_SUCCESS) return {fall_back(job, std::move(result), unit, fixups, dependencies)};
  const std::optional<PchStatus> status = pch_status(result.pch_status);
  const bool was_precompiled = result.used_precompiled_header;
  return {collect(job, std::move(result), probes), status, was_precompiled};
}

}  // namespace cupola::compiler
