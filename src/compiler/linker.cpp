#include "cupola/compiler/linker.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "api/driver.hpp"
#include "api/nvjitlink.hpp"
#include "api/nvtx.hpp"
#include "compiler/architecture.hpp"
#include "compiler/backends/compile_task.hpp"
#include "compiler/backends/link_session.hpp"
#include "compiler/backends/log.hpp"
#include "compiler/backends/tool_scope.hpp"
#include "compiler/backends/tools.hpp"
#include "compiler/cache/automatic.hpp"
#include "compiler/cache/digest.hpp"
#include "compiler/image/object_code.hpp"
#include "compiler/options.hpp"
#include "cupola/pathfinder/emulator.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/runtime/context.hpp"

namespace cupola {

using namespace compiler;

/// The link to one target format.
struct TargetLink {
  LinkerOptions options;
  CacheSlot slot;
  Dependencies dependencies;
  std::unique_ptr<LinkSession> session;
  std::optional<ObjectCode> result;
  std::string duplicate;
  std::exception_ptr failure;
};

struct LinkLogs {
  /// Take it only inside a ToolScope, so that a fork does not find it taken.
  std::mutex mutex;
  std::string errors;
  std::string info;
  std::atomic<bool> has_linked = false;
};

struct LinkerState {
  std::vector<ObjectCode> inputs;
  /// With a name, an architecture and a backend.
  LinkerOptions options;
  std::atomic<bool> handle_given_out = false;
  const std::shared_ptr<LinkLogs> logs = std::make_shared<LinkLogs>();

  /// Guards the members below. It is held while linking, so take it only inside a ToolScope.
  std::mutex mutex;
  std::map<CodeType, TargetLink> links;
};

namespace {

constexpr Version kOldestNvJitLink{12, 3};
constexpr std::size_t kLongLinkBytes = 4096;

/// Refuses as the backend would have, had it noticed.
[[noreturn]] void refuse(const LinkerOptions& options, const std::string& cause) {
  const std::string what = options.name.value() + " does not link";
  if (options.backend == Backend::driver) throw_compile_error(CUDA_ERROR_INVALID_IMAGE, "", what, cause);
  throw_compile_error(NVJITLINK_ERROR_INVALID_INPUT, "", what, cause);
}

void check_input(const LinkerState& state, const ObjectCode& input) {
  try {
    facts_of(input);
  } catch (const CudaError& error) {
    const std::string_view text = error.what();
    refuse(state.options, std::string(text.substr(text.find(": ") + 2)));
  }
  // nvJitLink drops such a cubin in silence.
  if (input.type() == CodeType::cubin && facts_of(input).is_linked && state.inputs.size() > 1) {
    refuse(state.options, describe(input) + " is already linked; compile it with relocatable_device_code");
  }
}

/// The symbols of compressed images show only once they are linked, so such an input is linked by itself first.
std::set<std::string> definitions_in(const LinkerOptions& options, const ObjectCode& input) {
  const ImageFacts& facts = facts_of(input);
  if (!facts.has_compressed || options.backend != Backend::nvjitlink) return facts.definitions;
  try {
    const auto session = start_nvjitlink({.name = options.name, .arch = options.arch}, {"-r"});
    session->add(input);
    return facts_of(ObjectCode(CodeType::cubin, session->complete())).definitions;
  } catch (const CudaError&) {
    return facts.definitions;  // The real link says what is wrong, if anything is.
  }
}

/// Says what is defined twice, if anything is. nvJitLink must not even be given such inputs: it keeps one of the two
/// and reports success or, after earlier links, ends the process.
std::string find_duplicate(const LinkerState& state) {
  if (state.inputs.size() < 2) return "";
  std::map<std::string, const ObjectCode*> homes;
  for (const ObjectCode& input : state.inputs) {
    for (const std::string& symbol : definitions_in(state.options, input)) {
      if (const auto [home, is_new] = homes.emplace(symbol, &input); !is_new) {
        return concat(symbol, " is defined twice: in ", describe(*home->second), " and in ", describe(input));
      }
    }
  }
  return "";
}

CacheSlot slot_of(const LinkerState& state, const LinkerOptions& options) {
  if (options.no_cache == true || options.time == true || may_touch_files(options.ptxas_options)) return {};
  RecordWriter identity;
  identity.text("link").text(tool_of(options.backend.value()).files.front().native()).texts(option_flags(options));
  for (const ObjectCode& input : state.inputs) {
    identity.text(to_string(input.type())).text(input_name(input)).text(sha256(input.image()));
  }
  return CacheSlot(std::move(identity));
}

/// Names and signatures come from the inputs at hand: the same images may come with others next time.
ObjectCode result_of(const LinkerState& state, CodeType target, std::string image, std::string log) {
  CodeInfo info = merge_info(state.inputs);
  info.name = state.options.name.value();
  info.log = std::move(log);
  return {target, std::move(image), std::move(info)};
}

void start(const LinkerState& state, TargetLink& link) {
  auto session =
      link.options.backend == Backend::driver ? start_driver_link(link.options) : start_nvjitlink(link.options);
  link.duplicate = find_duplicate(state);
  if (link.duplicate.empty()) {
    for (const ObjectCode& input : state.inputs) session->add(input);
  }
  link.session = std::move(session);
}

/// A new link has its result if the cache does.
TargetLink& link_for(LinkerState& state, CodeType target) {
  if (const auto known = state.links.find(target); known != state.links.end()) return known->second;
  TargetLink link{.options = state.options};
  LinkerOptions& options = link.options;
  options.ptx = target == CodeType::ptx;
  const bool has_ltoir = std::ranges::count(state.inputs, CodeType::ltoir, &ObjectCode::type) > 0;
  if (!options.link_time_optimization) options.link_time_optimization = has_ltoir || target == CodeType::ptx;
  if (target == CodeType::cubin && options.arch.value().starts_with("compute_")) options.arch->replace(0, 7, "sm");
  // Given only a list of variables, nvJitLink drops every kernel.
  if (options.kernels_used.empty() && !options.variables_used.empty()) options.kernels_used = {"*"};

  link.slot = slot_of(state, options);
  if (const std::optional<ObjectCode> found = link.slot.find(1)) {
    note_hit();
    link.result = result_of(state, target, found->code(), found->info().log);
  } else if (link.slot) {
    watch_tool(options.backend.value(), link.dependencies);
  }
  return state.links.emplace(target, std::move(link)).first->second;
}

CodeType likely_target(const LinkerOptions& options) { return options.ptx == true ? CodeType::ptx : CodeType::cubin; }

void set_log(const LinkerState& state, std::string LinkLogs::* log, std::string text) {
  const std::lock_guard lock(state.logs->mutex);
  *state.logs.*log = std::move(text);
}

std::string get_log(const Linker& linker, const std::shared_ptr<LinkLogs>& logs, std::string LinkLogs::* log) {
  if (linker.is_closed() && !(logs && logs->has_linked)) throw_closed(Linker::kName);
  const ToolScope scope;
  const std::lock_guard lock(logs->mutex);
  return *logs.*log;
}

void complete(LinkerState& state, TargetLink& link, CodeType target) {
  note_miss();
  const ObjectCode& first = state.inputs.front();
  try {
    if (!link.duplicate.empty()) refuse(state.options, link.duplicate);
    std::string image =
        first.type() == CodeType::cubin && facts_of(first).is_linked ? first.image() : link.session->complete();
    set_log(state, &LinkLogs::errors, link.session->error_log());
    link.result = result_of(state, target, std::move(image), link.session->info_log());
    link.slot.keep(*link.result, std::move(link.dependencies));
  } catch (const CompileError& error) {
    set_log(state, &LinkLogs::errors, error.log());
    set_log(state, &LinkLogs::info, link.session->info_log());
    link.failure = std::current_exception();
  }
}

/// Smaller links are over in a moment, and stay on the thread where the program's own calls of nvJitLink are.
bool is_worth_interrupting(const LinkerState& state) {
  std::size_t size = 0;
  for (const ObjectCode& input : state.inputs) size += input.image().size();
  return size >= kLongLinkBytes && !state.handle_given_out &&
         (state.options.backend == Backend::driver || nvjitlink_may_change_thread(state.inputs));
}

enum class Goal { inputs_taken, result };

/// Has the backend do what is still to do. If Ctrl-C ends the wait it goes on, and a later call finds it done.
void run_until(const std::shared_ptr<LinkerState>& state, CodeType target, Goal goal) {
  load_tool(state->options.backend.value());
  const auto context = state->options.backend == Backend::driver ? Context::current() : std::nullopt;
  const auto task = [state, target, goal, context, caller = std::this_thread::get_id()] {
    std::optional<ContextScope> as_caller;
    if (context) as_caller.emplace(*context);
    const ToolScope scope;
    const std::lock_guard lock(state->mutex);
    TargetLink& link = link_for(*state, target);
    if (link.result || link.failure) return;
    if (link.session && link.session->belongs_to_another_thread() && !state->handle_given_out) link.session.reset();
    // nvJitLink keeps part of a session with the thread, so one that starts on a task ends there too. Taking PTX is
    // most of the work, which is not to be done twice.
    const bool is_passing = !link.session && std::this_thread::get_id() != caller;
    if (!link.session) start(*state, link);
    if (goal == Goal::result || (is_passing && link.options.link_time_optimization != true)) {
      complete(*state, link, target);
    }
    if (is_passing) link.session.reset();
  };
  is_worth_interrupting(*state) ? run_interruptibly(task) : task();
}

/// It does not wait for a link under way.
bool has_result(LinkerState& state, CodeType target) {
  const ToolScope scope;
  const std::unique_lock lock(state.mutex, std::try_to_lock);
  return lock && link_for(state, target).result;
}

std::shared_ptr<LinkerState> make_state(std::vector<ObjectCode> inputs, LinkerOptions options) {
  if (inputs.empty()) throw ValueError("a Linker needs at least one ObjectCode");
  if (!options.backend) options.backend = Linker::default_backend();
  if (options.backend == Backend::driver) {
    check_driver_options(options);
  } else if (options.backend != Backend::nvjitlink) {
    throw ValueError(concat(to_string(*options.backend), " is not a linker"));
  }
  if (!options.name) options.name = "<default linker>";
  if (!options.arch) options.arch = current_architecture();

  const auto state = std::make_shared<LinkerState>();
  state->inputs = std::move(inputs);
  state->options = std::move(options);
  tool_of(state->options.backend.value());  // Before any scope, since finding it can warn.
  for (const ToolScope scope; const ObjectCode& input : state->inputs) check_input(*state, input);
  const CodeType target = likely_target(state->options);
  if (!has_result(*state, target)) run_until(state, target, Goal::inputs_taken);
  return state;
}

}  // namespace

Backend Linker::default_backend() {
  static std::atomic<int> known = -1;
  if (known < 0) {
    const auto found = pathfinder::locate(pathfinder::Kind::library, "nvJitLink");
    // Where the installation tells its version, a cached link need not load the library.
    const bool is_recent = found && (found->version >= kOldestNvJitLink || api::nvJitLinkVersion.available());
    known = static_cast<int>(is_recent ? Backend::nvjitlink : Backend::driver);
  }
  return static_cast<Backend>(known.load());
}

Linker::Linker(const std::shared_ptr<LinkerState>& state) noexcept : Handle(state, state.get()), logs_(state->logs) {}

Linker::Linker(std::vector<ObjectCode> inputs, LinkerOptions options)
    : Linker(make_state(std::move(inputs), std::move(options))) {}

ObjectCode Linker::link(CodeType target) const {
  const auto state = share();
  const api::ProfilerRange range([&] { return "link " + state->options.name.value(); });
  if (target != CodeType::cubin && (target != CodeType::ptx || state->options.backend == Backend::driver)) {
    throw ValueError(
        concat("Unsupported target type \"", to_string(target), "\": a link gives a cubin or, with nvJitLink, ptx"));
  }
  if (!has_result(*state, target)) run_until(state, target, Goal::result);
  const bool keeps_ptx = target == CodeType::cubin && state->options.backend == Backend::nvjitlink && is_emulated();
  const ToolScope scope;
  const std::lock_guard lock(state->mutex);
  const TargetLink& link = link_for(*state, target);
  if (!link.result) std::rethrow_exception(link.failure);
  if (keeps_ptx) keep_linked_ptx(*link.result, state->inputs, link.options);
  set_log(*state, &LinkLogs::info, link.result->info().log);
  state->logs->has_linked = true;
  return *link.result;
}

std::string Linker::error_log() const { return get_log(*this, logs_, &LinkLogs::errors); }

std::string Linker::info_log() const { return get_log(*this, logs_, &LinkLogs::info); }

void* Linker::handle() const {
  if (is_closed()) return nullptr;
  const auto state = share();
  load_tool(state->options.backend.value());
  state->handle_given_out = true;
  const ToolScope scope;
  const std::lock_guard lock(state->mutex);
  TargetLink& link = link_for(*state, likely_target(state->options));
  if (!link.session) start(*state, link);
  return link.session->handle();
}

}  // namespace cupola
