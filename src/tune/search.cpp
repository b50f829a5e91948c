#include "tune/search.hpp"

#include <algorithm>

#include "api/lost_context.hpp"
#include "compiler/shared_variables.hpp"
#include "compiler/workers/pool.hpp"
#include "cupola/compiler/errors.hpp"
#include "cupola/launch/tracing.hpp"
#include "cupola/support/text.hpp"
#include "launch/kernel_state.hpp"
#include "launch/module_variables.hpp"
#include "launch/prepared_launch.hpp"
#include "memory/submission.hpp"
#include "support/parallel.hpp"
#include "tune/scratch_arguments.hpp"
#include "tune/timer.hpp"

namespace cupola {
namespace {

using Outcome = Trial::Outcome;
using Outputs = std::vector<std::pair<std::size_t, HostArray>>;

/// Each candidate gets a short look, and those close to the fastest then take turns, since clocks drift.
constexpr Milliseconds kShortLook{3};
constexpr Milliseconds kTurn{4};
constexpr int kTurns = 5;
constexpr std::size_t kMostFinalists = 5;
constexpr double kClose = 1.15;

class Search {
 public:
  Search(const TunedKernel& tuned, const TuningOptions& options, std::span<const Argument> arguments,
         const ChosenStream& target, const TuningHooks& hooks)
      : tuned_(tuned),
        options_(options),
        arguments_(arguments),
        target_(target),
        hooks_(hooks),
        stream_(target.owner.value_or(Stream::borrow(target.ref.handle, Device(target.ref.device)))),
        trials_(tuned.candidates().size()) {}

  TuningChoice run() {
    for (std::size_t index = 0; index < trials_.size(); ++index) {
      if (const std::optional<LaunchConfig> config = hooks_.shape(index)) entries_.push_back({index, *config});
    }
    compile();
    if (entries_.empty()) refuse();
    const std::vector<bool> is_written = find_writes();
    if (options_.check && hooks_.reference) read_reference(is_written);
    wait_for_arguments();
    if (options_.check && options_.check_variables) learn_variable_types(*entries_.back().kernel);
    const ScratchArguments scratch(arguments_, is_written, *entries_.back().kernel, stream_);
    const GpuTimer timer({stream_}, true);
    std::vector<Entry*> timed;
    for (Entry& entry : entries_) {
      report("timing", &entry - entries_.data(), entries_.size());
      if (!try_once(entry, scratch)) continue;
      time(entry, scratch, timer, kShortLook);
      timed.push_back(&entry);
    }
    if (options_.check && !timed.empty()) check_from_other_values(timed, scratch);
    if (timed.empty()) refuse();
    const auto median = [&](const Entry* entry) { return trials_[entry->index].median; };
    std::ranges::sort(timed, {}, median);
    const double limit = median(timed.front()) * kClose;
    while (timed.size() > kMostFinalists || median(timed.back()) > limit) timed.pop_back();
    for (int turn = 0; turn < kTurns && timed.size() > 1; ++turn) {
      for (Entry* entry : timed) time(*entry, scratch, timer, kTurn);
    }
    report("timing", entries_.size(), entries_.size());
    const Entry& best = **std::ranges::min_element(timed, {}, median);
    return {{.trials = trials_, .best = best.index}, best.kernel.value()};
  }

  /// Whether this one candidate launches, and gives what the reference does.
  bool confirm(std::size_t index, const Kernel& kernel) {
    const std::optional<LaunchConfig> config = hooks_.shape(index);
    if (!config) return true;
    entries_.push_back({index, *config, kernel});
    refuse_raw_addresses(kernel);
    const std::vector<bool> is_written = find_writes();
    read_reference(is_written);
    wait_for_arguments();
    return try_once(entries_.front(), ScratchArguments(arguments_, is_written, kernel, stream_));
  }

 private:
  struct Entry {
    std::size_t index;
    LaunchConfig config;
    std::optional<Kernel> kernel;
    std::vector<double> samples;
  };

  void report(std::string_view stage, std::size_t done, std::size_t total) const {
    if (hooks_.progress) hooks_.progress(stage, done, total);
  }

  std::string name_of(const Entry& entry) const { return describe(tuned_.candidates()[entry.index]); }

  /// Candidates that differ only in the shape of their launch share one compile.
  void compile() {
    std::vector<ModuleKernel> distinct;
    std::vector<std::vector<Entry*>> users;
    for (Entry& entry : entries_) {
      const ModuleKernel kernel = tuned_.kernel_of(entry.index);
      const auto place = static_cast<std::size_t>(std::ranges::find(distinct, kernel) - distinct.begin());
      if (place == distinct.size()) {
        distinct.push_back(kernel);
        users.emplace_back();
      }
      users[place].push_back(&entry);
    }
    const auto compile_one = [&](std::size_t place) {
      try {
        const Kernel& kernel = distinct[place].resolve(arguments_, target_.ref);
        check_macros(kernel, tuned_.candidates()[users[place].front()->index]);
        check_variables(kernel, distinct[place].module());
        refuse_raw_addresses(kernel);
        for (Entry* entry : users[place]) entry->kernel = kernel;
      } catch (const CompileError& error) {
        for (const Entry* entry : users[place]) trials_[entry->index] = {Outcome::does_not_compile, 0, 0, error.what()};
      }
    };
    report("compiling", 0, distinct.size());
    run_in_parallel(distinct.size(), compiler::worker_limit(), compile_one,
                    [&](std::size_t done) { report("compiling", done, distinct.size()); });
    std::erase_if(entries_, [](const Entry& entry) { return !entry.kernel; });
  }

  /// The source's own value would win, and the launch would be shaped for another.
  static void check_macros(const Kernel& kernel, const Candidate& candidate) {
    for (const auto& [name, value] : candidate) {
      if (kernel.code().value().info().log.find(concat("redefinition of macro \"", name, '"')) == std::string::npos)
        continue;
      throw ValueError(concat("the source defines ", name, " itself; put that line inside #ifndef ", name));
    }
  }

  void check_variables(const Kernel& kernel, const Module& own) const {
    const ModuleVariables* variables = kernel.share()->variables;
    if (own == tuned_.kernel().module() || !variables || variables->writable().empty()) return;
    throw ValueError(concat("a candidate is compiled apart, and would not share the variable ",
                            compiler::name_of_key(variables->writable().begin()->first),
                            "; make that const, or declare it plainly at namespace scope and tune no macros"));
  }

  /// A module finds a variable's type when it is asked for by name. Without that it is compared as bytes.
  void learn_variable_types(const Kernel& kernel) const {
    const ModuleVariables* variables = kernel.share()->variables;
    if (!variables) return;
    for (const auto& [key, variable] : variables->writable()) {
      try {
        if (!variable.is_constant)
          tuned_.kernel().module().variable(std::string(compiler::name_of_key(key)), Device(target_.ref.device));
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): one inside a function has no name to ask for
      }
    }
  }

  void refuse_raw_addresses(const Kernel& kernel) const {
    const std::optional<bool> has_one = trace_effects(kernel, arguments_, Device(target_.ref.device)).has_raw_address;
    if (!has_one) {
      throw ValueError(
          "tuning cannot tell from machine code whether a kernel writes through addresses in its arrays; make the "
          "module from source or PTX");
    }
    if (*has_one) {
      throw ValueError("tuning cannot undo what a kernel writes through a raw address; pass each array as an argument");
    }
  }

  /// By any candidate.
  std::vector<bool> find_writes() const {
    std::vector<bool> is_written(arguments_.size());
    for (const Entry& entry : entries_) {
      const Signature& signature = entry.kernel->signature(target_.ref.context);
      check_argument_count(signature, arguments_.size());
      for (std::size_t index = 0; index < arguments_.size(); ++index) {
        const Argument& argument = arguments_[index];
        const bool may_write = signature.parameters()[index].access != Parameter::Access::read && argument.is_array();
        if (may_write && argument.kind != Argument::Kind::pointer)
          throw ValueError("tuning cannot undo a write to a surface or through a tensor map; give the array");
        is_written[index] = is_written[index] || may_write;
      }
    }
    return is_written;
  }

  void read_reference(const std::vector<bool>& is_written) {
    const std::vector<StridedMemoryView> views = hooks_.reference();
    if (const auto count = std::ranges::count(is_written, true); count != std::ssize(views)) {
      throw ValueError(concat("the kernel writes ", count, " of its arrays, and the reference gives ", views.size()));
    }
    for (const StridedMemoryView& view : views) expected_.emplace_back(0, HostArray::of(view));
    expected_from_ = "the reference";
  }

  void wait_for_arguments() const {
    // It refuses what the launch itself would, before anything runs.
    const PreparedLaunch checked(target_.ref, {}, *entries_.front().kernel, arguments_);
    std::vector<Operand> operands(checked.operands().begin(), checked.operands().end());
    const Submission ordered(target_, operands);
    stream_.sync();
  }

  /// Whether it launches, and gives what it should.
  bool try_once(const Entry& entry, const ScratchArguments& scratch) {
    scratch.reset();
    try {
      launch_with(stream_, entry.config, *entry.kernel, scratch.values());
      stream_.sync();
    } catch (const CudaError& error) {
      if (api::loses_context(error.code())) {
        throw CudaError(concat(error.what(), "\nIt came from the candidate ", name_of(entry)), error.library(),
                        error.code(), error.call());
      }
      trials_[entry.index] = {Outcome::cannot_launch, 0, 0, error.what()};
      return false;
    } catch (const ValueError& error) {
      trials_[entry.index] = {Outcome::cannot_launch, 0, 0, error.what()};
      return false;
    }
    if (!options_.check) return true;
    if (!has_right_outputs(entry, scratch)) return false;
    if (options_.check_variables) compare_variables(entry, scratch);
    return true;
  }

  /// A reference does not cover them, so the candidates that it passes must agree.
  void compare_variables(const Entry& entry, const ScratchArguments& scratch) {
    const auto found = scratch.variables();
    if (variables_from_.empty()) {
      expected_variables_ = found;
      variables_from_ = name_of(entry);
    }
    for (const auto& [name, values] : found) {
      const std::string difference = find_difference(values, expected_variables_.at(name), options_);
      if (difference.empty()) continue;
      throw ValueError(concat("the candidates disagree: with ", name_of(entry), ", the variable ",
                              compiler::name_of_key(name), " ", difference, " as by ", variables_from_,
                              values.dtype.is_known() ? "" : " (a struct is compared byte by byte)",
                              ". If they may differ there, give check_variables=False"));
    }
  }

  bool has_right_outputs(const Entry& entry, const ScratchArguments& scratch) {
    Outputs found = scratch.outputs();
    if (expected_from_.empty()) {
      expected_ = std::move(found);
      expected_from_ = name_of(entry);
      return true;
    }
    const auto bytes = [](const Outputs::value_type& each) -> const std::string& { return each.second.bytes; };
    if (!passed_.empty() && std::ranges::equal(found, passed_, {}, bytes, bytes)) return true;
    const std::string difference = compare(found, expected_);
    if (difference.empty()) {
      passed_ = std::move(found);
      return true;
    }
    const std::string problem = concat(difference, " as by ", expected_from_);
    if (!hooks_.reference) {
      throw ValueError(
          concat("the candidates disagree: with ", name_of(entry), ", ", problem,
                 ". Give a reference to tell which is right, a wider tolerance, or check=False if they may differ"));
    }
    trials_[entry.index] = {Outcome::wrong_result, 0, 0, problem};
    return false;
  }

  /// The first difference, or "".
  std::string compare(const Outputs& found, const Outputs& expected) const {
    for (std::size_t i = 0; i < found.size(); ++i) {
      const std::string difference = find_difference(found[i].second, expected[i].second, options_);
      if (!difference.empty()) return concat("argument ", found[i].first + 1, " ", difference);
    }
    return {};
  }

  /// The arrays that pass the check before any kernel runs, each with a byte to overwrite it with.
  std::vector<std::pair<std::size_t, std::uint8_t>> find_unchecked(const ScratchArguments& scratch) const {
    scratch.reset();
    const Outputs before = scratch.outputs();
    std::vector<std::pair<std::size_t, std::uint8_t>> unchecked;
    for (std::size_t i = 0; i < before.size(); ++i) {
      const auto& [index, array] = before[i];
      if (array.bytes.empty() || !find_difference(array, expected_[i].second, options_).empty()) continue;
      // An integer may serve as an index, so it only ever becomes 0. 0x3C makes a small number of any float.
      if (array.bytes.find_first_not_of('\0') != std::string::npos) {
        unchecked.emplace_back(index, 0);
      } else if (array.dtype.kind == DType::floating || array.dtype.kind == DType::bfloat) {
        unchecked.emplace_back(index, 0x3C);
      }
    }
    return unchecked;
  }

  /// A candidate that skips work passes on such an array, and is the fastest too. So each runs again from other values.
  void check_from_other_values(std::vector<Entry*>& timed, const ScratchArguments& scratch) {
    const auto unchecked = find_unchecked(scratch);
    if (unchecked.empty()) return;
    Outputs first;
    std::string disagreement;
    std::vector<std::string> problems;
    for (const Entry* entry : timed) {
      scratch.reset();
      for (const auto& [index, value] : unchecked) scratch.overwrite(index, value);
      launch_with(stream_, entry->config, *entry->kernel, scratch.values());
      const Outputs found = scratch.outputs();
      problems.push_back(compare(found, expected_));
      if (first.empty()) first = found;
      if (const std::string difference = compare(found, first); disagreement.empty() && !difference.empty()) {
        disagreement = concat("with ", name_of(*entry), ", ", difference, " as by ", name_of(*timed.front()));
      }
    }
    if (disagreement.empty()) return;
    // Where one still gives what is expected, the kernel does not read the array.
    if (!hooks_.reference || std::ranges::none_of(problems, &std::string::empty)) {
      throw ValueError(concat("argument ", unchecked.front().first + 1,
                              " is within the tolerance before the kernel runs, and the candidates disagree when it "
                              "starts with other values: ",
                              disagreement, ". Tune with a reference, on arguments that the kernel changes more"));
    }
    for (std::size_t i = 0; i < timed.size(); ++i) {
      if (!problems[i].empty()) trials_[timed[i]->index] = {Outcome::wrong_result, 0, 0, problems[i]};
    }
    std::erase_if(timed, [&](const Entry* entry) { return trials_[entry->index].outcome != Outcome::timed; });
  }

  void time(Entry& entry, const ScratchArguments& scratch, const GpuTimer& timer, Milliseconds duration) {
    const auto work = [&] { launch_with(stream_, entry.config, *entry.kernel, scratch.values()); };
    const auto reset = [&] { scratch.reset(); };
    const std::size_t count =
        std::max<std::size_t>(timer.runs_in(duration, work, reset), entry.samples.empty() ? 3 : 1);
    std::ranges::move(timer.time(work, count, reset), std::back_inserter(entry.samples));
    const Timing timing(entry.samples);
    trials_[entry.index] = {Outcome::timed, timing.median(), timing.spread()};
  }

  [[noreturn]] void refuse() const {
    const auto failed =
        std::ranges::find_if(trials_, [](const Trial& trial) { return trial.outcome != Outcome::skipped; });
    if (failed == trials_.end()) throw ValueError("no candidate suits these arguments");
    throw ValueError(concat("no candidate works. With ", describe(tuned_.candidates()[failed - trials_.begin()]), ": ",
                            failed->problem));
  }

  const TunedKernel& tuned_;
  const TuningOptions& options_;
  std::span<const Argument> arguments_;
  const ChosenStream& target_;
  const TuningHooks& hooks_;
  Stream stream_;
  std::vector<Trial> trials_;
  std::vector<Entry> entries_;
  Outputs expected_;
  std::string expected_from_;
  /// The last outputs that were right. Candidates often agree to the bit, which is quick to see.
  Outputs passed_;
  std::map<std::string, HostArray> expected_variables_;
  std::string variables_from_;
};

}  // namespace

std::string describe(const Candidate& candidate) {
  std::vector<std::string> parts;
  parts.reserve(candidate.size());
  for (const auto& [name, value] : candidate) parts.push_back(concat(name, '=', value));
  return join(parts);
}

bool passes_reference(const TuningChoice& choice, const TunedKernel& tuned, const TuningOptions& options,
                      std::span<const Argument> arguments, const ChosenStream& target, const TuningHooks& hooks) {
  return Search(tuned, options, arguments, target, hooks).confirm(choice.results.best, choice.kernel);
}

TuningChoice search(const TunedKernel& tuned, const TuningOptions& options, std::span<const Argument> arguments,
                    const ChosenStream& target, const TuningHooks& hooks) {
  return Search(tuned, options, arguments, target, hooks).run();
}

}  // namespace cupola
