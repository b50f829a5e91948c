#include "compiler/job.hpp"

#include <algorithm>

#include "api/nvtx.hpp"
#include "compiler/architecture.hpp"
#include "compiler/backends/nvcc.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/cache/automatic.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/options.hpp"
#include "compiler/source/standard_headers.hpp"
#include "compiler/source/translation_unit.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "pathfinder/emulator.hpp"
#include "support/debugging.hpp"
#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

/// Whether the compile does more than turn what the cache can see into code.
bool must_run(const ProgramOptions& options) {
  return options.no_cache == true || options.pch == true || options.use_pch || options.use_bundled_headers == true ||
         !options_with(OptionInfo::Effect::writes_files, options).empty() || may_touch_files(options.ptxas_options);
}

const std::string& standard_headers_digest() {
  static const auto* const digest = [] {
    RecordWriter all;
    for (const auto& [name, text] : standard_headers()) all.text(name).text(text);
    return new std::string(sha256(all.bytes()));
  }();
  return *digest;
}

/// With the folders that its includes start from, where those matter.
RecordWriter identity_with_origin(const Job& job) {
  RecordWriter identity = identity_of(job);
  if (job.type != SourceType::cuda || !depends_on_folders(job)) return identity;
  return identity.text(job.origin.working_folder.native()).text(job.origin.folder.native()).number(job.origin.is_file);
}

CacheSlot slot_of(const Job& job) {
  if (must_run(job.options)) return {};
  RecordWriter identity = identity_with_origin(job);
  identity.text(tool_of(backend_of(job.type)).files.front().native()).number(job.options.arch_is_default);
  if (job.type == SourceType::cuda) {
    for (const auto& folder : pathfinder::toolkit().include_dirs) identity.text(folder.native());
    identity.text(standard_headers_digest());
    for (const char* name : kNvccVariables) identity.text(get_variable(name).value_or(""));
  }
  if (job.type == SourceType::nvvm && job.options.use_libdevice == true) identity.text(find_libdevice().native());
  // Line information holds full paths.
  if (job.options.debug == true || job.options.lineinfo == true) {
    std::error_code ignored;
    identity.text(std::filesystem::current_path(ignored).native()).text(job.origin.folder.native());
  }
  return CacheSlot(std::move(identity));
}

Outcome run_linker(const Job& job, bool use_cache) {
  const ObjectCode ptx(CodeType::ptx, std::string(job.source), {.name = job.options.name.value()});
  if (job.target == CodeType::ptx)
    return {ObjectCode(CodeType::ptx, ptx.image() + '\0', merge_info({ptx}, ptx.name()))};
  LinkerOptions options = linker_options(job.options);
  options.extra_options = job.options.extra_options;
  if (!use_cache) options.no_cache = true;
  return {Linker({ptx}, std::move(options)).link()};
}

Outcome run_tool(const Job& job, bool use_cache, Dependencies* dependencies) {
  if (job.type == SourceType::ptx) return run_linker(job, use_cache);
  return job.type == SourceType::cuda ? run_nvrtc(job, dependencies) : run_nvvm(job, dependencies);
}

Outcome run_or_fall_back(Job& job, bool use_cache, Dependencies* dependencies) {
  try {
    return run_tool(job, use_cache, dependencies);
  } catch (const CompileError&) {
    // The driver can compile an older GPU's PTX for a GPU that the toolkit has never heard of.
    const auto older = job.options.arch_is_default ? fallback_architecture(job.options.arch.value()) : std::nullopt;
    if (!older) throw;
    job.options.arch = older;
    if (job.target == CodeType::cubin) job.target = CodeType::ptx;
    return run_tool(job, use_cache, dependencies);
  }
}

}  // namespace

Origin Origin::of(const std::filesystem::path& path, bool is_file) {
  std::error_code error;
  std::filesystem::path working = std::filesystem::current_path(error);
  if (error) working = "/proc/self/cwd";  // It has been removed, and holds nothing.
  return {working, (working / path).parent_path(), is_file};
}

SourceType source_type_of(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().native());
  if (extension == ".ll" || extension == ".bc") return SourceType::nvvm;
  return extension == ".ptx" ? SourceType::ptx : SourceType::cuda;
}

Backend backend_of(SourceType type) {
  if (type == SourceType::ptx) return Linker::default_backend();
  return type == SourceType::cuda ? Backend::nvrtc : Backend::nvvm;
}

void check_options(SourceType type, const ProgramOptions& options) {
  if (type != SourceType::nvvm && !options.extra_sources.empty()) {
    throw ValueError("extra_sources is not supported for C++ or PTX, only for NVVM IR; link the parts with a Linker");
  }
}

void check_target(SourceType type, CodeType target) {
  std::vector<std::string> targets{"ptx"};
  if (type != SourceType::nvvm) targets.emplace_back("cubin");
  if (type != SourceType::ptx) targets.emplace_back("ltoir");
  if (type == SourceType::cuda) targets.insert(targets.end(), {"tileir", "optixir"});
  if (std::ranges::count(targets, to_string(target)) == 0) {
    throw ValueError(concat("Unsupported target_type \"", to_string(target), "\": ", to_string(backend_of(type)),
                            " makes only ", join(targets)));
  }
}

ProgramOptions with_defaults(ProgramOptions options) {
  if (!options.name) options.name = kDefaultName;
  if (!options.arch) {
    options.arch = current_architecture();
    options.arch_is_default = true;
  }
  return options;
}

RecordWriter identity_of(const Job& job) {
  RecordWriter identity;
  identity.number(static_cast<int>(job.type))
      .text(job.source)
      .text(to_string(job.target))
      .text(job.options.name.value());
  if (job.type == SourceType::ptx) return identity.texts(option_flags(linker_options(job.options)));
  identity.texts(option_flags(job.options, backend_of(job.type)));
  if (job.type == SourceType::cuda) return identity.texts(job.name_expressions);
  identity.number(job.options.use_libdevice == true).number(job.options.extra_sources.size());
  for (const auto& [name, source] : job.options.extra_sources) identity.text(name).text(source);
  return identity;
}

void add_debugging_options(Job& job) {
  // With the driver loaded now, the compile keeps its PTX.
  const bool is_for_emulator = pathfinder::emulator_is_chosen() && is_emulated();
  if (!is_for_emulator && !is_debugging()) return;
  if (job.type == SourceType::cuda && job.options.debug != true) job.options.lineinfo = true;
  // An index that is outside a view but inside its allocation is seen by nothing else.
  if (job.type == SourceType::cuda && is_debugging()) job.options.define_macro.emplace_back("CCCL_ENABLE_ASSERTIONS");
}

Outcome run(Job job, bool use_cache) {
  const api::ProfilerRange range([&] { return "compile " + job.options.name.value(); });
  check_target(job.type, job.target);
  add_debugging_options(job);
  // The linker does its own caching.
  if (job.type == SourceType::ptx) return run_or_fall_back(job, use_cache, nullptr);

  tool_of(backend_of(job.type));  // Before the scope, since finding it can warn.
  const ToolScope scope;
  const CacheSlot slot = use_cache ? slot_of(job) : CacheSlot();
  const auto find = [&] {
    std::optional<ObjectCode> code = slot.find();
    return code && !lacks_ptx(code->code()) ? code : std::nullopt;
  };
  std::optional<ObjectCode> code = find();
  const CacheSlot::Claim claim = code ? CacheSlot::Claim() : slot.claim();
  if (!code && slot) code = find();
  if (code) {
    note_hit();
    return {std::move(*code)};
  }
  note_miss();
  Dependencies dependencies;
  const bool watches = !must_run(job.options);
  if (watches) watch_tool(backend_of(job.type), dependencies);
  Outcome done = run_or_fall_back(job, true, watches ? &dependencies : nullptr);
  if (watches && !dependencies.in_doubt) set_dependencies(done.code, std::make_shared<Dependencies>(dependencies));
  slot.keep(done.code, std::move(dependencies));
  return done;
}

}  // namespace cupola::compiler
