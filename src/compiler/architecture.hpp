#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cupola {
class Device;
}

namespace cupola::compiler {

/// A target such as sm_90a or compute_80.
struct Architecture {
  bool is_virtual = false;
  int number = 0;
  /// "a" for one GPU's own features, "f" for its family's, or "".
  std::string suffix;

  static std::optional<Architecture> parse(std::string_view text);
};

/// "sm_90" for the current GPU. With no GPU the error says to set `arch`.
std::string current_architecture();

/// The target with all of a GPU's features, such as "sm_90a".
std::string own_architecture(const Device& device);

/// Where a compiler's log shows that the code needs one GPU's own features, what to do about it. Otherwise "".
std::string architecture_hint(std::string_view log, std::string_view arch);

/// If `arch` is not a target that the toolkit knows, a text that says so and lists those that it does.
std::optional<std::string> unknown_architecture(std::string_view arch);

/// For a GPU that NVRTC does not know, the newest virtual target that it can run. Otherwise nothing.
std::optional<std::string> fallback_architecture(std::string_view arch);

}  // namespace cupola::compiler
