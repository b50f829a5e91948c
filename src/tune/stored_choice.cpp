#include <nlohmann/json.hpp>

#include "compiler/cache/automatic.hpp"
#include "compiler/cache/digest.hpp"
#include "cupola/compiler/errors.hpp"
#include "tune/search.hpp"

namespace cupola {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFormat = "cupola-tuning-1";
/// In the order of Trial::Outcome.
constexpr std::array<std::string_view, 5> kOutcomes{"timed", "skipped", "does not compile", "cannot launch",
                                                    "wrong result"};

/// It stands for the headers and the compiler too.
std::string digest_of(const Kernel& kernel) { return compiler::to_hex(compiler::sha256(kernel.code().value().code())); }

}  // namespace

std::string encode_results(const TuningResults& results, const std::string& code_digest) {
  Json all{{"format", kFormat}, {"subject", results.subject}, {"best", results.best}, {"code", code_digest}};
  for (const auto& [outcome, median, spread, problem] : results.trials) {
    all["trials"].push_back({{"outcome", kOutcomes.at(static_cast<std::size_t>(outcome))},
                             {"median", median},
                             {"spread", spread},
                             {"problem", problem}});
  }
  return all.dump(1, ' ', false, Json::error_handler_t::replace);
}

std::optional<std::pair<TuningResults, std::string>> decode_results(std::string_view text) try {
  const Json all = Json::parse(text);
  if (all.at("format") != kFormat) return std::nullopt;
  TuningResults results{.subject = all.at("subject"), .best = all.at("best"), .was_stored = true};
  for (const Json& trial : all.at("trials")) {
    const auto* outcome = std::ranges::find(kOutcomes, trial.at("outcome").get<std::string>());
    if (outcome == kOutcomes.end()) return std::nullopt;
    results.trials.push_back(
        {Trial::Outcome(outcome - kOutcomes.begin()), trial.at("median"), trial.at("spread"), trial.at("problem")});
  }
  if (results.best >= results.trials.size() || results.trials[results.best].outcome != Trial::Outcome::timed)
    return std::nullopt;
  return std::pair(std::move(results), all.at("code").get<std::string>());
} catch (const Json::exception&) {
  return std::nullopt;
}

std::optional<TuningChoice> load_choice(const std::string& key, const TunedKernel& tuned,
                                        std::span<const Argument> arguments, const StreamRef& target) try {
  auto stored = decode_results(compiler::read_cached(compiler::CachePart::tuning, key));
  if (!stored || stored->first.trials.size() != tuned.candidates().size()) return std::nullopt;
  const Kernel kernel = tuned.kernel_of(stored->first.best).resolve(arguments, target);
  if (digest_of(kernel) != stored->second) return std::nullopt;
  return TuningChoice{std::move(stored->first), kernel};
} catch (const CompileError&) {
  return std::nullopt;
}

void store_choice(const std::string& key, const TuningChoice& choice) {
  compiler::write_cached(compiler::CachePart::tuning, key, encode_results(choice.results, digest_of(choice.kernel)));
}

}  // namespace cupola
