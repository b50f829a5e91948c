#include "cupola/pathfinder/platform.hpp"

#include "cupola/support/text.hpp"
#include "pathfinder/loader.hpp"
#include "pathfinder/patterns.hpp"

namespace cupola::pathfinder {
namespace {

std::string pretty_name(const std::string& os_release) {
  constexpr std::string_view key = "PRETTY_NAME=";
  for (const std::string_view line : split(os_release, '\n')) {
    if (line.starts_with(key)) return replace_all(line.substr(key.size()), "\"", "");
  }
  return "Linux";
}

/// From "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build ...".
std::optional<std::string> module_release(const std::string& report) {
  for (const std::string_view word : words(split(report, '\n').front())) {
    if (word.find('.') != std::string_view::npos && Version::parse(word)) return std::string(word);
  }
  return std::nullopt;
}

}  // namespace

Platform Platform::read(const std::filesystem::path& system_root) {
  const auto text = [&](const char* file) { return read_start(system_root / file); };
  const auto has = [&](const char* file) { return is_present(system_root / file); };
  const std::string kernel(trim(text("proc/sys/kernel/osrelease")));
  return {
      .machine = std::string(native_machine()),
      .distribution = pretty_name(text("etc/os-release")),
      .kernel = kernel,
      .tegra =
          has("etc/nv_tegra_release") || text("proc/device-tree/compatible").find("nvidia,tegra") != std::string::npos,
      .board = replace_all(text("proc/device-tree/model"), {"\0", 1}, ""),
      .wsl = lower_case(kernel).find("microsoft") != std::string::npos || has("dev/dxg"),
      .container =
          has(".dockerenv") || has("run/.containerenv") || has(".singularity.d") || has("run/secrets/kubernetes.io"),
      .kernel_driver = module_release(text("proc/driver/nvidia/version")),
  };
}

}  // namespace cupola::pathfinder
