#pragma once

#include <map>

#include "cupola/launch/argument_key.hpp"
#include "cupola/launch/module.hpp"
#include "cupola/tune/bench.hpp"

namespace cupola {

/// One set of values to try, each as C++ spells it. A name is that of one of the kernel's template parameters, or else
/// of a macro. `grid`, `block` and `shmem_size` are neither, and are left to TuningHooks::shape.
using Candidate = std::vector<std::pair<std::string, std::string>>;

/// Every combination of the values, with the last name's changing fastest.
std::vector<Candidate> combinations(const std::vector<std::pair<std::string, std::vector<std::string>>>& values);

/// What a search found of one candidate.
struct Trial {
  /// How far it got.
  enum class Outcome : std::uint8_t { timed, skipped, does_not_compile, cannot_launch, wrong_result };

  Outcome outcome = Outcome::skipped;
  /// In seconds, for one that was timed.
  double median = 0;
  double spread = 0;
  /// Why it was not.
  std::string problem;
};

/// One search.
struct TuningResults {
  /// The kernel, the arguments' shapes and types, and the GPU.
  std::string subject;
  /// One for each candidate.
  std::vector<Trial> trials;
  /// The fastest, which launches use.
  std::size_t best = 0;
  /// Whether it came from the cache, and nothing was timed.
  bool was_stored = false;
};

/// What depends on one call's arguments.
struct TuningHooks {
  /// The launch of the candidate with this index, or nothing where it does not suit the arguments. It may depend on the
  /// arrays' shapes and types, and on the other arguments' values.
  std::function<std::optional<LaunchConfig>(std::size_t candidate)> shape;
  /// What each array that the kernel writes is to hold afterwards, in the order of the parameters.
  std::function<std::vector<StridedMemoryView>()> reference;
  /// `stage` is "compiling" or "timing".
  std::function<void(std::string_view stage, std::size_t done, std::size_t total)> progress;
};

/// How a search judges its candidates.
struct TuningOptions {
  /// Whether outputs are compared: with the reference if there is one, and else with each other.
  bool check = true;
  /// An element may be off by `atol + rtol * |expected|`. By default `rtol` suits the type, and `atol` is `rtol` times
  /// the root mean square of the expected values. Integers must be equal.
  std::optional<double> rtol;
  std::optional<double> atol;
  /// Whether the choice is kept in the cache for later processes.
  bool store = true;
  /// A stored choice holds only for the same text. Put in it whatever else the launches' shapes depend on.
  std::string label;
  /// Whether `check` covers the module's variables too. Turn it off where the kernel uses them as scratch memory.
  bool check_variables = true;
};

/// A kernel that finds its fastest candidate at the first launch for each GPU and each set of shapes and types.
/// Candidates write copies, so the search changes no array. Copies of this share what was found.
class TunedKernel : public Handle<TunedKernel, struct TunedKernelState> {
 public:
  static constexpr const char* kName = "TunedKernel";

  /// A kernel with the shape of its launch.
  struct Launch {
    Kernel kernel;
    LaunchConfig config;
  };

  /// It compiles nothing yet. Throws ValueError for no candidates, more than 10,000, or a name that cannot be a
  /// macro's.
  TunedKernel(const ModuleKernel& kernel, std::vector<Candidate> candidates, TuningOptions options = {});

  /// As it was given.
  const ModuleKernel& kernel() const;
  /// As they were given.
  const std::vector<Candidate>& candidates() const;
  /// The kernel with the template arguments and the macros of a candidate.
  ModuleKernel kernel_of(std::size_t candidate) const;

  /// What `choose` gave lately for the same shapes, types and values, or null. A Buffer comes from `to_sized_argument`.
  /// It is always null while a graphed function is recorded.
  std::shared_ptr<const Launch> recall(std::span<const Argument> arguments, const StreamRef& target) const;
  /// Finds the stored choice, or else searches. Throws StateError if that is needed in a capture or a recording.
  std::shared_ptr<const Launch> choose(std::span<const Argument> arguments, const ChosenStream& target,
                                       const TuningHooks& hooks) const;
  /// Searches even if a choice is known, and launches nothing.
  TuningResults tune(std::span<const Argument> arguments, const ChosenStream& target, const TuningHooks& hooks) const;
  /// Every search whose choice is in use, the latest last.
  std::vector<TuningResults> results() const;

 private:
  explicit TunedKernel(const std::shared_ptr<TunedKernelState>& state) noexcept;
};

/// Launches the best candidate on the stream that `choose_stream` gives, after a search if these arguments need one.
template <class... Args>
void launch(const TunedKernel& kernel, const TuningHooks& hooks, const Args&... args) {
  const auto convert = []<class T>(const T& value) {
    if constexpr (std::is_base_of_v<Buffer, T>) {
      return to_sized_argument(value);
    } else {
      return to_argument(value);
    }
  };
  const std::array<Argument, sizeof...(Args)> arguments{convert(args)...};
  const ChosenStream stream = choose_stream(arguments);
  std::shared_ptr<const TunedKernel::Launch> best = kernel.recall(arguments, stream.ref);
  if (!best) best = kernel.choose(arguments, stream, hooks);
  launch_with(stream, best->config, best->kernel, arguments);
}

/// The candidates from the fastest on, as lines of text with a heading.
std::string to_table(const TuningResults& results, const std::vector<Candidate>& candidates);
/// The same as HTML, with a bar for each candidate's time.
std::string to_html(const TuningResults& results, const std::vector<Candidate>& candidates);

}  // namespace cupola
