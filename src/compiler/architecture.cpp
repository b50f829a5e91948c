#include "compiler/architecture.hpp"

#include <algorithm>
#include <charconv>

#include "api/nvrtc.hpp"
#include "cupola/pathfinder/toolkit.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {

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

std::string Architecture::string() const { return concat(is_virtual ? "compute_" : "sm_", number, suffix); }

std::string current_architecture() {
  try {
    return "sm_" + Device::current().arch();
  } catch (const Error& error) {
    const std::string text = concat(error.what(), "\nTo compile without a GPU, set the arch option, to sm_90 say.");
    if (dynamic_cast<const CudaError*>(&error)) throw CudaError(text, error.library(), error.code(), error.call());
    throw pathfinder::LibraryNotFound(text);
  }
}

std::vector<int> known_architectures() {
  int count = 0;
  api::nvrtcGetNumSupportedArchs(&count);
  std::vector<int> numbers(count);
  api::nvrtcGetSupportedArchs(numbers.data());
  return numbers;
}

std::string unknown_architecture(std::string_view arch) {
  std::vector<std::string> names;
  for (const int number : known_architectures()) names.push_back(concat("sm_", number));
  return concat("unknown architecture \"", arch, "\"; CUDA ", pathfinder::toolkit().version, " knows ", join(names),
                ", each also as compute_NN, and the newer ones with the suffix a or f");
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
