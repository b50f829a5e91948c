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
#include "cupola/pathfinder/search.hpp"
#include "cupola/runtime/context.hpp"

namespace cupola {

using namespace compiler;

/// The way to one target.
struct LinkRoute {
  LinkerOptions options;
  CacheSlot slot;
  Dependencies dependencies;
  std::unique_ptr<LinkSession> session;
  std::optional<ObjectCode> result;
  std::string duplicate;
  std::exception_ptr failure;
};

struct LinkerState {
  std::vector<ObjectCode> inputs;
  /// With a name, an architecture and a backend.
  LinkerOptions options;
  std::atomic<bool> handle_given_out = false;

  /// Guards the members below. It is held while linking, so take it only inside a ToolScope.
  std::mutex mutex;
  std::map<CodeType, LinkRoute> routes;
  std::string error_log;
  std::string info_log;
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

void start(const LinkerState& state, LinkRoute& route) {
  auto session =
      route.options.backend == Backend::driver ? start_driver_link(route.options) : start_nvjitlink(route.options);
  route.duplicate = find_duplicate(state);
  if (route.duplicate.empty()) {
    for (const ObjectCode& input : state.inputs) session->add(input);
  }
  route.session = std::move(session);
}

/// A new route has its result if the cache does.
LinkRoute& route_to(LinkerState& state, CodeType target) {
  if (const auto known = state.routes.find(target); known != state.routes.end()) return known->second;
  LinkRoute route{.options = state.options};
  LinkerOptions& options = route.options;
  options.ptx = target == CodeType::ptx;
  const bool has_ltoir = std::ranges::count(state.inputs, CodeType::ltoir, &ObjectCode::type) > 0;
  if (!options.link_time_optimization) options.link_time_optimization = has_ltoir || target == CodeType::ptx;
  if (target == CodeType::cubin && options.arch.value().starts_with("compute_")) options.arch->replace(0, 7, "sm");
  // Given only a list of variables, nvJitLink drops every kernel.
  if (options.kernels_used.empty() && !options.variables_used.empty()) options.kernels_used = {"*"};

  route.slot = slot_of(state, options);
  if (const std::optional<ObjectCode> found = route.slot.find(1)) {
    note_hit();
    route.result = result_of(state, target, found->code(), found->info().log);
  } else if (route.slot) {
    watch_tool(options.backend.value(), route.dependencies);
  }
  return state.routes.emplace(target, std::move(route)).first->second;
}

CodeType likely_target(const LinkerOptions& options) { return options.ptx == true ? CodeType::ptx : CodeType::cubin; }

void complete(LinkerState& state, LinkRoute& route, CodeType target) {
  note_miss();
  const ObjectCode& first = state.inputs.front();
  try {
    if (!route.duplicate.empty()) refuse(state.options, route.duplicate);
    std::string image =
        first.type() == CodeType::cubin && facts_of(first).is_linked ? first.image() : route.session->complete();
    state.error_log = route.session->error_log();
    route.result = result_of(state, target, std::move(image), route.session->info_log());
    route.slot.keep(*route.result, std::move(route.dependencies));
  } catch (const CompileError& error) {
    state.error_log = error.log();
    state.info_log = route.session->info_log();
    route.failure = std::current_exception();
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
void pursue(const std::shared_ptr<LinkerState>& state, CodeType target, Goal goal) {
  load_tool(state->options.backend.value());
  const auto context = state->options.backend == Backend::driver ? Context::current() : std::nullopt;
  const auto task = [state, target, goal, context, caller = std::this_thread::get_id()] {
    std::optional<ContextScope> as_caller;
    if (context) as_caller.emplace(*context);
    const ToolScope scope;
    const std::lock_guard lock(state->mutex);
    LinkRoute& route = route_to(*state, target);
    if (route.result || route.failure) return;
    // nvJitLink keeps part of a session with the thread, so one that starts on a task ends there too. Taking PTX is
    // most of the work, which is not to be done twice.
    const bool is_passing = !route.session && std::this_thread::get_id() != caller;
    if (!route.session) start(*state, route);
    if (goal == Goal::result || (is_passing && route.options.link_time_optimization != true)) {
      complete(*state, route, target);
    }
    if (is_passing) route.session.reset();
  };
  is_worth_interrupting(*state) ? run_interruptibly(task) : task();
}

/// It does not wait for a link under way.
bool has_result(LinkerState& state, CodeType target) {
  const ToolScope scope;
  const std::unique_lock lock(state.mutex, std::try_to_lock);
  return lock && route_to(state, target).result;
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
  if (!has_result(*state, target)) pursue(state, target, Goal::inputs_taken);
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

Linker::Linker(const std::shared_ptr<LinkerState>& state) noexcept : Handle(state, state.get()) {}

Linker::Linker(std::vector<ObjectCode> inputs, LinkerOptions options)
    : Linker(make_state(std::move(inputs), std::move(options))) {}

ObjectCode Linker::link(CodeType target) const {
  const auto state = share();
  const api::ProfilerRange range([&] { return "link " + state->options.name.value(); });
  if (target != CodeType::cubin && (target != CodeType::ptx || state->options.backend == Backend::driver)) {
    throw ValueError(
        concat("Unsupported target type \"", to_string(target), "\": a link gives a cubin or, with nvJitLink, ptx"));
  }
  if (!has_result(*state, target)) pursue(state, target, Goal::result);
  const ToolScope scope;
  const std::lock_guard lock(state->mutex);
  const LinkRoute& route = route_to(*state, target);
  if (!route.result) std::rethrow_exception(route.failure);
  state->info_log = route.result->info().log;
  return *route.result;
}

std::string Linker::error_log() const {
  const auto state = share();
  const ToolScope scope;
  const std::lock_guard lock(state->mutex);
  return state->error_log;
}

std::string Linker::info_log() const {
  const auto state = share();
  const ToolScope scope;
  const std::lock_guard lock(state->mutex);
  return state->info_log;
}

void* Linker::handle() const {
  if (is_closed()) return nullptr;
  const auto state = share();
  load_tool(state->options.backend.value());
  state->handle_given_out = true;
  const ToolScope scope;
  const std::lock_guard lock(state->mutex);
  LinkRoute& route = route_to(*state, likely_target(state->options));
  if (!route.session) start(*state, route);
  return route.session->handle();
}

}  // namespace cupola
