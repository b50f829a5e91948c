#include "cupola/compiler/linker.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "api/driver.hpp"
#include "api/nvjitlink.hpp"
#include "api/nvtx.hpp"
#include "compiler/architecture.hpp"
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

namespace cupola {

using namespace compiler;

/// The link to one target format.
struct TargetLink {
  LinkerOptions options;
  CacheSlot slot;
  Dependencies dependencies;
  std::unique_ptr<LinkSession> session;
  std::optional<ObjectCode> result;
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

  /// Guards the members below. It is held while this process links, so take it only inside a ToolScope.
  std::mutex mutex;
  std::map<CodeType, TargetLink> links;
};

namespace {

constexpr Version kOldestNvJitLink{12, 3};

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
    const LinkOutput alone =
        run_nvjitlink({.name = options.name, .arch = options.arch}, {&input, 1}, CodeType::cubin, {"-r"});
    return alone.failure ? facts.definitions : facts_of(ObjectCode(CodeType::cubin, alone.image)).definitions;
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

CacheSlot slot_of(const LinkerState& state, const LinkerOptions& options, CodeType target) {
  if (options.no_cache == true || options.time == true || !options.extra_options.empty() ||
      may_touch_files(options.ptxas_options))
    return {};
  RecordWriter identity;
  identity.text("link").text(tool_of(options.backend.value()).files.front().native()).texts(option_flags(options));
  for (const ObjectCode& input : state.inputs) {
    identity.text(to_string(input.type())).text(input_name(input)).text(sha256(input.image()));
  }
  if (target == CodeType::ltoir) identity.text("to LTO-IR");
  return CacheSlot(std::move(identity));
}

/// Names and signatures come from the inputs at hand: the same images may come with others next time.
ObjectCode result_of(const LinkerState& state, CodeType target, std::string image, std::string log) {
  CodeInfo info = merge_info(state.inputs);
  info.name = state.options.name.value();
  info.log = std::move(log);
  return {target, std::move(image), std::move(info)};
}

void start(const LinkerState& state, TargetLink& link, bool has_duplicate) {
  auto session =
      link.options.backend == Backend::driver ? start_driver_link(link.options) : start_nvjitlink(link.options);
  if (!has_duplicate) {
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
  if (!options.link_time_optimization) options.link_time_optimization = has_ltoir || target != CodeType::cubin;
  if (target == CodeType::cubin && options.arch.value().starts_with("compute_")) options.arch->replace(0, 7, "sm");
  // Given only a list of variables, nvJitLink drops every kernel.
  if (options.kernels_used.empty() && !options.variables_used.empty()) options.kernels_used = {"*"};

  link.slot = slot_of(state, options, target);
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

bool is_linked_already(const LinkerState& state) {
  const ObjectCode& first = state.inputs.front();
  return first.type() == CodeType::cubin && facts_of(first).is_linked;
}

LinkOutput complete(LinkSession& session) {
  try {
    return {session.complete(), session.error_log(), session.info_log()};
  } catch (const CompileError& error) {
    return {"", error.log(), session.info_log(), std::current_exception()};
  }
}

LinkOutput refusal(const LinkerState& state, const std::string& cause) try {
  refuse(state.options, cause);
} catch (const CompileError& error) {
  return {"", error.log(), "", std::current_exception()};
}

void finish(LinkerState& state, TargetLink& link, CodeType target, LinkOutput output) {
  note_miss();
  set_log(state, &LinkLogs::errors, std::move(output.error_log));
  link.failure = output.failure;
  if (link.failure) return set_log(state, &LinkLogs::info, std::move(output.info_log));
  if (is_linked_already(state)) output.image = state.inputs.front().image();
  link.result = result_of(state, target, std::move(output.image), std::move(output.info_log));
  link.slot.keep(*link.result, std::move(link.dependencies));
}

void check_ltoir_link(const LinkerState& state) {
  if (state.options.link_time_optimization == false) throw ValueError("a link to ltoir needs link_time_optimization");
  if (!api::nvJitLinkGetLinkedLTOIR.available()) throw StateError("a link to ltoir needs nvJitLink 13.3 or later");
  for (const ObjectCode& input : state.inputs) {
    // nvJitLink would leave it out in silence.
    if (input.type() == CodeType::ptx || input.type() == CodeType::cubin) {
      throw ValueError(describe(input) + " holds no LTO-IR, so a link to ltoir cannot take it");
    }
  }
}

enum class Goal { inputs_taken, result };

/// Has the backend do what is still to do.
void run_until(LinkerState& state, CodeType target, Goal goal) {
  const bool is_here =
      state.options.backend == Backend::driver || (state.handle_given_out && target != CodeType::ltoir);
  if (is_here) load_tool(state.options.backend.value());
  const ToolScope scope;
  const std::string duplicate = find_duplicate(state);
  std::unique_lock lock(state.mutex);
  TargetLink& link = link_for(state, target);
  if (link.result || link.failure) return;
  // A worker keeps nothing of a link. Taking PTX is most of the work, which is not to be done twice.
  if (!is_here && link.options.link_time_optimization != true) goal = Goal::result;
  const bool completes = goal == Goal::result && duplicate.empty() && !is_linked_already(state);
  LinkOutput output;
  if (is_here) {
    if (!link.session) start(state, link, !duplicate.empty());
    if (completes) output = complete(*link.session);
  } else {
    const LinkerOptions options = link.options;
    lock.unlock();
    output = run_nvjitlink(options, std::span(state.inputs).first(duplicate.empty() ? state.inputs.size() : 0),
                           completes ? std::optional(target) : std::nullopt);
    lock.lock();
  }
  if (goal != Goal::result || link.result || link.failure) return;
  finish(state, link, target, duplicate.empty() ? std::move(output) : refusal(state, duplicate));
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

  for (const ObjectCode& input : inputs) {
    if (input.type() > CodeType::library) throw ValueError(concat(describe(input), " cannot be linked"));
  }

  const auto state = std::make_shared<LinkerState>();
  state->inputs = std::move(inputs);
  state->options = std::move(options);
  tool_of(state->options.backend.value());  // Before any scope, since finding it can warn.
  for (const ToolScope scope; const ObjectCode& input : state->inputs) check_input(*state, input);
  const CodeType target = likely_target(state->options);
  if (!has_result(*state, target)) run_until(*state, target, Goal::inputs_taken);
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
  const bool is_lto_target = target == CodeType::ptx || target == CodeType::ltoir;
  if (target != CodeType::cubin && (!is_lto_target || state->options.backend == Backend::driver)) {
    throw ValueError(concat("Unsupported target type \"", to_string(target),
                            "\": a link gives a cubin or, with nvJitLink, ptx or ltoir"));
  }
  if (target == CodeType::ltoir) check_ltoir_link(*state);
  if (!has_result(*state, target)) run_until(*state, target, Goal::result);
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
  const ToolScope scope;
  const bool has_duplicate = !find_duplicate(*state).empty();
  const std::lock_guard lock(state->mutex);
  TargetLink& link = link_for(*state, likely_target(state->options));
  // The program may add inputs through it, of which neither the cache nor a worker's link knows.
  if (!state->handle_given_out.exchange(true) && !state->logs->has_linked) {
    link = {link.options, {}, {}, std::move(link.session)};
  }
  if (!link.session) start(*state, link, has_duplicate);
  return link.session->handle();
}

}  // namespace cupola
