// Makes each candidate's kernel, and remembers the choices.

#include <algorithm>
#include <unordered_map>

#include "compiler/backends/tools.hpp"
#include "compiler/image/object_code.hpp"
#include "cupola/runtime/recording.hpp"
#include "cupola/support/text.hpp"
#include "launch/module_state.hpp"
#include "runtime/captures.hpp"
#include "runtime/recording_sink.hpp"
#include "support/strings.hpp"
#include "tune/search.hpp"

namespace cupola {

struct TunedKernelState {
  const ModuleKernel kernel;
  const std::vector<Candidate> candidates;
  const TuningOptions options;

  /// Held while searching, since two searches would spoil each other's times. Take it only inside a Blocking scope.
  std::recursive_mutex search_mutex;
  /// Guards the members below.
  std::mutex mutex;
  /// By their names and macros. After a search only the chosen ones stay.
  std::map<std::string, ModuleKernel> kernels;
  /// By the key for shapes and types, the latest last.
  std::vector<std::pair<std::string, TuningChoice>> choices;
  /// By the key that has the values too.
  std::unordered_map<std::string, std::shared_ptr<const TunedKernel::Launch>> launches;
};

namespace {

using State = TunedKernelState;

constexpr std::size_t kMostCandidates = 10'000;
constexpr std::size_t kMostLaunches = 256;

void check_count(std::size_t count) {
  if (count == 0 || count > kMostCandidates) {
    throw ValueError(
        concat("tuning takes from 1 to ", kMostCandidates, " candidates, not ", count > 0 ? "more" : "none"));
  }
}

std::vector<Candidate> checked(std::vector<Candidate> candidates) {
  check_count(candidates.size());
  const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  for (const Candidate& candidate : candidates) {
    for (const auto& [name, value] : candidate) {
      if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) || !std::ranges::all_of(name, is_letter)) {
        throw ValueError(concat('"', name, "\" cannot be the name of a template parameter or a macro"));
      }
      if (value.find_first_of(std::string_view("\0\n\r", 3)) != value.npos) {
        throw ValueError(concat("the value of ", name, " cannot contain a NUL character or a line break"));
      }
    }
  }
  return candidates;
}

/// The name of a candidate's instance, and its macros.
std::pair<std::string, std::vector<std::string>> spell(const ModuleKernel& kernel, const Candidate& candidate) {
  const compiler::Words words = compiler::to_words(kernel.name());
  const auto open = std::ranges::find(words, "<");
  const std::string stem = compiler::spell({words.begin(), open});
  std::vector<std::string> list, macros;
  if (open != words.end() && words.back() == ">") {
    for (const compiler::Words& each : compiler::split_list({open + 1, words.end() - 1}))
      list.push_back(compiler::spell(each));
  }
  bool has_template_argument = false;
  for (const auto& [name, value] : candidate) {
    if (has_word("grid block shmem_size", name)) continue;
    std::optional<std::size_t> place;
    for (const compiler::KernelDeclaration& declared : kernel.module().share()->source.declarations().kernels) {
      const auto& all = declared.template_parameters;
      const auto found = std::ranges::find(all, name, &compiler::TemplateParameter::name);
      if (compiler::is_name_of(stem, declared.name) && found != all.end()) place = found - all.begin();
    }
    if (!place) {
      macros.push_back(concat(name, '=', value));
      continue;
    }
    list.resize(std::max(list.size(), *place + 1), "auto");
    list[*place] = value;
    has_template_argument = true;
  }
  return {has_template_argument ? concat(stem, '<', join(list), '>') : kernel.name(), macros};
}

void add_shapes(std::string& key, std::span<const Argument> arguments, int device) {
  key.reserve(96 * arguments.size());
  add_to_key(key, device);
  add_types_to_key(key, arguments);
}

void add_values(std::string& key, std::span<const Argument> arguments) {
  for (const Argument& argument : arguments) {
    if (argument.kind == Argument::Kind::bytes) {
      key.append(static_cast<const char*>(argument.bytes.data), argument.bytes.size);
    } else if (argument.kind == Argument::Kind::real || argument.kind == Argument::Kind::complex) {
      add_to_key(key, argument.number);
    } else if (argument.kind != Argument::Kind::pointer) {
      add_to_key(key, argument.integer);
    }
  }
}

std::string subject_of(const State& state, std::span<const Argument> arguments, const Device& gpu) {
  std::vector<std::string> arrays;
  for (const Argument& argument : arguments) {
    if (!argument.is_array() || argument.kind != Argument::Kind::pointer) continue;
    const std::string type = argument.type.is_known() ? argument.type.string() : "bytes";
    arrays.push_back(type + StridedLayout::describe(layout_of(argument).shape()));
  }
  return concat(state.kernel.name(), " for ", arrays.empty() ? "no arrays" : join(arrays), " on ", gpu.name());
}

/// `key` starts with the GPU's number, which means nothing to another process.
std::string stored_key(const State& state, std::string_view key, const Device& gpu, const TuningHooks& hooks) {
  const TuningOptions& options = state.options;
  const compiler::ModuleSource& source = state.kernel.module().share()->source;
  compiler::RecordWriter writer;
  writer.text(source.digest()).text(state.kernel.name()).text(key.substr(sizeof(int)));
  writer.text(source.has_cuda() ? compiler::tool_of(Backend::nvrtc).release : "");
  writer.text(gpu.name()).text(gpu.arch()).number(gpu.properties().multiprocessor_count());
  writer.text(concat(options.check, !hooks.reference, options.rtol.value_or(-1), ' ', options.atol.value_or(-1)));
  writer.text(options.label).number(options.check_variables);
  for (const Candidate& candidate : state.candidates) writer.map(candidate);
  return writer.bytes();
}

void remember(State& state, const std::string& key, const TuningChoice& choice) {
  // What is dropped may unload code, which is not done under the lock.
  decltype(state.kernels) others;
  decltype(state.launches) stale;
  std::vector<std::pair<std::string, TuningChoice>> replaced;
  const std::lock_guard lock(state.mutex);
  const auto known = std::ranges::find(state.choices, key, &std::pair<std::string, TuningChoice>::first);
  if (known != state.choices.end()) {
    replaced.push_back(std::move(*known));
    state.choices.erase(known);
    stale.swap(state.launches);
  }
  state.choices.emplace_back(key, choice);
  others.swap(state.kernels);
}

TuningChoice search_and_store(const TunedKernel& tuned, const std::string& key, std::span<const Argument> arguments,
                              const ChosenStream& target, const TuningHooks& hooks) {
  State& state = *tuned.share();
  const Device gpu(target.ref.device);
  recording::forbid("the tuning of a kernel; call the plain function once first");
  if (is_captured(target.ref)) throw StateError("a kernel cannot be tuned during a capture; launch it once before");
  TuningChoice choice = search(tuned, state.options, arguments, target, hooks);
  choice.results.subject = subject_of(state, arguments, gpu);
  if (state.options.store) store_choice(stored_key(state, key, gpu, hooks), choice);
  remember(state, key, choice);
  return choice;
}

/// Without the GIL, which the thread that is searching may need.
std::unique_lock<std::recursive_mutex> lock_searches(State& state) {
  const Blocking blocking;
  return std::unique_lock(state.search_mutex);
}

/// The choice for `key` with its launch, unless there is none that suits these arguments.
std::optional<TunedKernel::Launch> known_launch(const TunedKernel& tuned, const std::string& key,
                                                std::span<const Argument> arguments, const ChosenStream& target,
                                                const TuningHooks& hooks, bool& has_choice) {
  State& state = *tuned.share();
  std::optional<std::pair<std::size_t, Kernel>> best;
  {
    const std::lock_guard lock(state.mutex);
    for (const auto& [known, choice] : state.choices) {
      if (known == key) best.emplace(choice.results.best, choice.kernel);
    }
  }
  if (!best && state.options.store) {
    const auto stored =
        load_choice(stored_key(state, key, Device(target.ref.device), hooks), tuned, arguments, target.ref);
    // The reference may have been edited since, and cannot run in a recording or a capture.
    const auto passes = [&] {
      return !recording::current() && !is_captured(target.ref) &&
             passes_reference(*stored, tuned, state.options, arguments, target, hooks);
    };
    if (stored && (!state.options.check || !hooks.reference || passes())) {
      remember(state, key, *stored);
      best.emplace(stored->results.best, stored->kernel);
    }
  }
  has_choice = best.has_value();
  const std::optional<LaunchConfig> config = best ? hooks.shape(best->first) : std::nullopt;
  if (!config) return std::nullopt;
  return TunedKernel::Launch{best->second, *config};
}

}  // namespace

std::vector<Candidate> combinations(const std::vector<std::pair<std::string, std::vector<std::string>>>& values) {
  std::vector<Candidate> all(1);
  for (const auto& [name, choices] : values) {
    check_count(all.size() * choices.size());
    std::vector<Candidate> longer;
    for (const Candidate& start : all) {
      for (const std::string& value : choices) longer.emplace_back(start).emplace_back(name, value);
    }
    all = std::move(longer);
  }
  return all;
}

TunedKernel::TunedKernel(const std::shared_ptr<State>& state) noexcept : Handle(state, state.get()) {}

TunedKernel::TunedKernel(const ModuleKernel& kernel, std::vector<Candidate> candidates, TuningOptions options)
    : TunedKernel(std::make_shared<State>(kernel, checked(std::move(candidates)), std::move(options))) {
  for (const std::optional<double>& tolerance : {share()->options.rtol, share()->options.atol}) {
    if (!(tolerance.value_or(0) >= 0)) throw ValueError("a tolerance cannot be negative");
  }
}

const std::vector<Candidate>& TunedKernel::candidates() const { return share()->candidates; }

const ModuleKernel& TunedKernel::kernel() const { return share()->kernel; }

ModuleKernel TunedKernel::kernel_of(std::size_t candidate) const {
  State& state = *share();
  const auto [name, macros] = spell(state.kernel, state.candidates.at(candidate));
  const Module& module = state.kernel.module();
  if (macros.empty() && name == state.kernel.name()) return state.kernel;
  if (!macros.empty() && !module.share()->source.has_cuda()) {
    throw ValueError(concat(macros.front(), " would be a macro, and ", module.name(), " is compiled already"));
  }
  // A module compiles one instance at a time, and keeps them all. So a candidate gets its own, if it shares nothing.
  const bool is_shared = macros.empty() && (!module.variable_names().empty() || !module.share()->source.has_cuda());
  const ModuleKernel fresh(is_shared ? module : module.with_macros(macros), name);
  const std::lock_guard lock(state.mutex);
  return state.kernels.try_emplace(concat(name, '\n', join(macros, "\n")), fresh).first->second;
}

std::shared_ptr<const TunedKernel::Launch> TunedKernel::recall(std::span<const Argument> arguments,
                                                               const StreamRef& target) const {
  // A recording learns which numbers matter when the hooks read them.
  if (recording::current()) return nullptr;
  State& state = *share();
  std::string key;
  add_shapes(key, arguments, target.device);
  add_values(key, arguments);
  const std::lock_guard lock(state.mutex);
  const auto found = state.launches.find(key);
  return found == state.launches.end() ? nullptr : found->second;
}

std::shared_ptr<const TunedKernel::Launch> TunedKernel::choose(std::span<const Argument> arguments,
                                                               const ChosenStream& target,
                                                               const TuningHooks& hooks) const {
  const auto state = share();
  if (!hooks.shape) throw ValueError("a tuned kernel needs the shape of each candidate's launch");
  std::string shapes;
  add_shapes(shapes, arguments, target.ref.device);
  std::string whole = shapes;
  add_values(whole, arguments);
  bool has_choice = false;
  std::optional<Launch> launch = known_launch(*this, shapes, arguments, target, hooks, has_choice);
  if (!launch) {
    if (recording::Sink* sink = recording::current()) {
      for (const Argument& argument : arguments) sink->note_read(argument);
    }
    const auto searching = lock_searches(*state);
    launch = known_launch(*this, shapes, arguments, target, hooks, has_choice);
    // Where the choice for these shapes does not suit these values, they get one of their own.
    const std::string& key = has_choice ? whole : shapes;
    if (!launch && has_choice) launch = known_launch(*this, key, arguments, target, hooks, has_choice);
    if (!launch) {
      const TuningChoice choice = search_and_store(*this, key, arguments, target, hooks);
      const std::optional<LaunchConfig> config = hooks.shape(choice.results.best);
      if (!config) throw ValueError("the shape of a candidate's launch must depend on the arguments alone");
      launch = {choice.kernel, *config};
    }
  }
  auto kept = std::make_shared<const Launch>(std::move(*launch));
  decltype(state->launches) dropped;
  const std::lock_guard lock(state->mutex);
  if (state->launches.size() == kMostLaunches) dropped.swap(state->launches);
  return state->launches.emplace(std::move(whole), std::move(kept)).first->second;
}

TuningResults TunedKernel::tune(std::span<const Argument> arguments, const ChosenStream& target,
                                const TuningHooks& hooks) const {
  if (!hooks.shape) throw ValueError("a tuned kernel needs the shape of each candidate's launch");
  std::string shapes;
  add_shapes(shapes, arguments, target.ref.device);
  const auto searching = lock_searches(*share());
  return search_and_store(*this, shapes, arguments, target, hooks).results;
}

std::vector<TuningResults> TunedKernel::results() const {
  const std::lock_guard lock(share()->mutex);
  std::vector<TuningResults> all;
  for (const auto& [key, choice] : share()->choices) all.push_back(choice.results);
  return all;
}

}  // namespace cupola
