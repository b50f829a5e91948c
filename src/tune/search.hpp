#pragma once

#include "cupola/tune/autotune.hpp"

namespace cupola {

/// A search's results, with the kernel that it chose.
struct TuningChoice {
  TuningResults results;
  Kernel kernel;
};

/// Compiles, checks and times every candidate.
TuningChoice search(const TunedKernel& tuned, const TuningOptions& options, std::span<const Argument> arguments,
                    const ChosenStream& target, const TuningHooks& hooks);

/// Runs the chosen candidate once, on copies. `hooks` must have a reference.
bool passes_reference(const TuningChoice& choice, const TunedKernel& tuned, const TuningOptions& options,
                      std::span<const Argument> arguments, const ChosenStream& target, const TuningHooks& hooks);

/// "BM=64, BN=32".
std::string describe(const Candidate& candidate);

/// The stored choice, unless there is none or its code has changed. `key` has all else that the choice depends on.
std::optional<TuningChoice> load_choice(const std::string& key, const TunedKernel& tuned,
                                        std::span<const Argument> arguments, const StreamRef& target);
void store_choice(const std::string& key, const TuningChoice& choice);

/// The stored form, with a digest of the chosen code. A text that is damaged, or of a later version, gives nothing.
std::string encode_results(const TuningResults& results, const std::string& code_digest);
std::optional<std::pair<TuningResults, std::string>> decode_results(std::string_view text);

}  // namespace cupola
