#include "cupola/compiler/program.hpp"

#include <algorithm>
#include <mutex>

#include "compiler/architecture.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/cache/automatic.hpp"
#include "compiler/device_runtime.hpp"
#include "compiler/emulation/image_ptx.hpp"
#include "compiler/image/image.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/job.hpp"
#include "compiler/options.hpp"
#include "compiler/source/debug_source.hpp"
#include "compiler/source/source_text.hpp"
#include "compiler/workers/pool.hpp"
#include "cupola/compiler/linker.hpp"
#include "cupola/compiler/program_cache.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/files.hpp"
#include "support/parallel.hpp"

namespace cupola {

struct ProgramState {
  std::string source;
  SourceType type = SourceType::cuda;
  ProgramOptions options;
  compiler::Origin origin;
  std::shared_ptr<const std::filesystem::path> debug_source;

  /// Guards the members below.
  std::mutex mutex;
  std::shared_ptr<void> native;
  std::optional<PchStatus> pch_status;
};

namespace {

using compiler::Job;

std::shared_ptr<ProgramState> make_state(std::string source, SourceType type, ProgramOptions options) {
  compiler::check_options(type, options);
  if (!options.name) options.name = compiler::kDefaultName;
  if (options.name->find('\0') != std::string::npos)
    throw ValueError("a program's name cannot contain a NUL character");
  const bool is_text = type != SourceType::nvvm || !compiler::is_bitcode(source);
  auto state = std::make_shared<ProgramState>();
  state->source = is_text ? compiler::clean_text(std::move(source), *options.name) : std::move(source);
  state->type = type;
  if (type == SourceType::cuda && options.debug == true && options.name == compiler::kDefaultName) {
    state->debug_source = compiler::write_debug_source(state->source);
  }
  state->origin = compiler::Origin::of(*options.name);
  state->options = std::move(options);
  return state;
}

ObjectCode compile_with(ProgramState& state, ProgramOptions options, CodeType target,
                        const std::vector<std::string>& name_expressions, bool use_cache = true) {
  compiler::check_target(state.type, target);
  for (const std::string& name : name_expressions) {
    if (name.find_first_of(std::string_view("\0\n\r", 3)) != std::string::npos) {
      throw ValueError("a name expression cannot contain a NUL character or a line break");
    }
  }
  if (state.debug_source) {
    options.name = *state.debug_source;
    use_cache = false;  // The file's name is in the code, and never comes again.
  }
  options = compiler::with_defaults(std::move(options));
  compiler::Outcome outcome =
      compiler::run(Job{state.source, state.type, options, target, name_expressions, state.origin}, use_cache);
  // The compiler made it relocatable by itself, because its kernels launch kernels.
  if (!options.relocatable_device_code && options.extensible_whole_program != true &&
      compiler::is_relocatable_cubin(outcome.code.code()) && compiler::calls_device_runtime(outcome.code)) {
    const auto dependencies = compiler::dependencies_of(outcome.code);
    const std::string log = outcome.code.info().log;
    const ObjectCode linked = compiler::link_with_device_runtime({outcome.code}, options);
    CodeInfo info = linked.info();
    info.log.insert(0, log);
    outcome.code = ObjectCode(CodeType::cubin, linked.code(), std::move(info));
    compiler::set_dependencies(outcome.code, dependencies);
  }
  const std::lock_guard lock(state.mutex);
  state.pch_status = outcome.pch_status;
  return std::move(outcome.code);
}

/// The format that the driver can load for `arch`.
CodeType loadable(SourceType type, std::string_view arch) {
  return type == SourceType::nvvm || arch.starts_with("compute_") ? CodeType::ptx : CodeType::cubin;
}

}  // namespace

Program::Program(const std::shared_ptr<ProgramState>& state) noexcept
    : Handle(state, state.get()), type_(state->type) {}

Program::Program(std::string source, ProgramOptions options)
    : Program(std::move(source), SourceType::cuda, std::move(options)) {}

Program::Program(std::string source, SourceType type, ProgramOptions options)
    : Program(make_state(std::move(source), type, std::move(options))) {}

Program Program::from_file(const std::filesystem::path& path, ProgramOptions options) {
  std::string source = read_file(path, compiler::kSourceLimit);
  if (!options.name || options.name == compiler::kDefaultName) options.name = path;
  const auto state = make_state(std::move(source), compiler::source_type_of(path), std::move(options));
  state->origin = compiler::Origin::of(path, true);
  return Program(state);
}

ObjectCode Program::compile(CodeType target, const std::vector<std::string>& name_expressions) const {
  const auto state = share();
  return compile_with(*state, state->options, target, name_expressions);
}

ObjectCode Program::compile_for(const Device& device, const std::vector<std::string>& name_expressions) const {
  const auto state = share();
  ProgramOptions options = state->options;
  if (!options.arch || options.arch_is_default) {
    options.arch = compiler::own_architecture(device);
    options.arch_is_default = true;
  }
  const CodeType target = loadable(type_, *options.arch);
  return compile_with(*state, std::move(options), target, name_expressions);
}

ObjectCode Program::compile(CodeType target, ProgramCache& cache) const {
  const auto state = share();
  const std::string key = compiler::explicit_key_of(
      {state->source, type_, compiler::with_defaults(state->options), target, {}, state->origin});
  // Such a cache holds bare images. Their kernels' types go to the automatic one, so that launches stay checked.
  const auto types_of = [](const std::string& bytes) {
    return compiler::CacheSlot(compiler::RecordWriter().text("types").text(bytes));
  };
  if (std::optional<std::string> bytes = cache.get(key); bytes && !compiler::lacks_ptx(*bytes)) {
    CodeInfo info{.name = state->options.name.value()};
    std::optional<ObjectCode> known = types_of(*bytes).find();
    if (auto older = known ? std::nullopt : types_of(*bytes).find(1)) {
      known = std::move(older);
      // An earlier release noted less than launches now check. The same compile tells the rest.
      const ObjectCode again = compile_with(*state, state->options, target, {}, false);
      if (again.code() == *bytes) known = ObjectCode(again.type(), "", again.info());
      types_of(*bytes).keep(*known, {});
    }
    if (known) {
      info.kernel_types = known->info().kernel_types;
      target = known->type();
    }
    return {target, std::move(*bytes), std::move(info)};
  }
  ObjectCode code = compile_with(*state, state->options, target, {}, false);
  types_of(code.code()).keep(ObjectCode(code.type(), "", code.info()), {});
  cache.put(key, code);
  return code;
}

ObjectCode Program::compile_fatbin(const std::vector<std::string>& architectures,
                                   const std::vector<std::string>& name_expressions) const {
  const auto state = share();
  std::vector<std::string> distinct;
  for (const std::string& arch : architectures) {
    if (std::ranges::count(distinct, arch) == 0) distinct.push_back(arch);
  }
  if (distinct.empty()) throw ValueError("a fatbin needs at least one architecture");

  std::vector<std::optional<ObjectCode>> results(distinct.size());
  run_in_parallel(distinct.size(), compiler::worker_limit(), [&](std::size_t index) {
    ProgramOptions options = state->options;
    options.arch = distinct[index];
    options.arch_is_default = false;
    results[index] = compile_with(*state, std::move(options), loadable(state->type, distinct[index]), name_expressions);
  });
  std::vector<ObjectCode> images;
  images.reserve(results.size());
  for (const std::optional<ObjectCode>& result : results) images.push_back(result.value());
  return compiler::bundle(images, distinct);
}

void compiler::set_origin(const Program& program, Origin origin) { program.share()->origin = std::move(origin); }

Backend Program::backend() const { return compiler::backend_of(type_); }
const std::string& Program::source() const { return share()->source; }
const ProgramOptions& Program::options() const { return share()->options; }

std::optional<PchStatus> Program::pch_status() const noexcept {
  if (is_closed()) return std::nullopt;
  const std::lock_guard lock(share()->mutex);
  return share()->pch_status;
}

void* Program::handle() const {
  if (is_closed()) return nullptr;
  const auto state = share();
  const Blocking blocking;
  std::unique_lock lock(state->mutex);
  if (!state->native) {
    lock.unlock();
    std::shared_ptr<void> fresh;
    if (state->type == SourceType::ptx) {
      const auto linker = std::make_shared<Linker>(std::vector{ObjectCode(CodeType::ptx, state->source)},
                                                   compiler::linker_options(state->options));
      fresh = {linker, linker->handle()};
    } else {
      compiler::load_tool(compiler::backend_of(state->type));
      const compiler::ToolScope scope;
      fresh = state->type == SourceType::cuda
                  ? compiler::create_nvrtc_program(state->source, state->options.name.value())
                  : compiler::create_nvvm_program(state->source, state->options);
    }
    lock.lock();
    if (!state->native) state->native = std::move(fresh);
  }
  return state->native.get();
}

}  // namespace cupola
