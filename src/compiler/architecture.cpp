#include "compiler/architecture.hpp"

#include <algorithm>
#include <charconv>

#include "api/nvrtc.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

constexpr int kFirstWithOwn = 90;
constexpr int kFirstWithFamily = 100;

/// In rising order. Only NVRTC can list them, so there are none without it.
std::vector<int> known_architectures() {
  try {
    int count = 0;
    api::nvrtcGetNumSupportedArchs(&count);
    std::vector<int> numbers(count);
    api::nvrtcGetSupportedArchs(numbers.data());
    return numbers;
  } catch (const pathfinder::LibraryNotFound&) {
    return {};
  }
}

}  // namespace

std::optional<Architecture> Architecture::parse(std::string_view text) {
  Architecture result{.is_virtual = text.starts_with("compute_")};
  if (!result.is_virtual && !text.starts_with("sm_")) return std::nullopt;
  const auto [end, error] = std::from_chars(text.begin() + text.find('_') + 1, text.end(), result.number);
  result.suffix.assign(end, text.end());
  if (error != std::errc() || !(result.suffix.empty() || result.suffix == "a" || result.suffix == "f")) {
    return std::nullopt;
  }
  return result;
}

std::string current_architecture() {
  try {
    return "sm_" + Device::current().arch();
  } catch (const Error& error) {
    const std::string text = concat(error.what(), "\nTo compile without a GPU, set the arch option, to sm_90 say.");
    if (dynamic_cast<const CudaError*>(&error)) throw CudaError(text, error.library(), error.code(), error.call());
    throw pathfinder::LibraryNotFound(text);
  }
}

std::string own_architecture(const Device& device) {
  return concat("sm_", device.arch(), std::stoi(device.arch()) >= kFirstWithOwn ? "a" : "");
}

std::string architecture_hint(std::string_view log, std::string_view arch) {
  const auto mentions = [&](std::string_view text) { return log.find(text) != std::string_view::npos; };
  const std::optional<Architecture> given = Architecture::parse(arch);
  if (!given || given->suffix == "a") return "";
  if (!mentions("not supported on .target") && !mentions("_is_not_supported_before_SM_")) return "";
  if (given->number >= kFirstWithOwn) {
    return concat("the code may need this GPU's own instructions: compile it with the arch sm_", given->number, "a");
  }
  const bool is_hoppers = mentions("wgmma") || mentions("setmaxnreg") || mentions("SM_90a");
  return is_hoppers ? "the code needs sm_90a, which only Hopper GPUs run" : "";
}

std::optional<std::string> unknown_architecture(std::string_view arch) {
  const std::vector<int> known = known_architectures();
  const std::optional<Architecture> parsed = Architecture::parse(arch);
  if (parsed && (known.empty() || std::ranges::count(known, parsed->number) > 0) &&
      (parsed->suffix.empty() || parsed->number >= (parsed->suffix == "a" ? kFirstWithOwn : kFirstWithFamily))) {
    return std::nullopt;
  }
  if (known.empty()) return concat("unknown architecture \"", arch, "\"; give one such as sm_90 or compute_90");
  std::vector<std::string> names;
  names.reserve(known.size());
  for (const int number : known) names.push_back(concat("sm_", number));
  return concat("unknown architecture \"", arch, "\"; CUDA ", pathfinder::toolkit().version, " knows ", join(names),
                ", each also as compute_NN, with the suffix a from sm_90 on and f from sm_100 on");
}

std::optional<std::string> fallback_architecture(std::string_view arch) {
  const std::optional<Architecture> wanted = Architecture::parse(arch);
  if (!wanted) return std::nullopt;
  const std::vector<int> known = known_architectures();
  const auto above = std::ranges::upper_bound(known, wanted->number);
  if (above == known.begin() || above[-1] == wanted->number) return std::nullopt;
  return concat("compute_", above[-1]);
}

}  // namespace cupola::compiler
