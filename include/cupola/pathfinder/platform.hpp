#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace cupola::pathfinder {

/// What Linux says about the machine. It is plain data, so that a rule about any platform can be tested on any other.
struct Platform {
  /// "x86_64" or "aarch64".
  std::string machine;
  /// "Ubuntu 24.04.1 LTS".
  std::string distribution;
  /// The kernel's release.
  std::string kernel;
  /// Whether it is a Jetson or another Tegra. A container may hide that.
  bool tegra = false;
  /// The board, where the device tree names one: "NVIDIA Jetson AGX Orin Developer Kit".
  std::string board;
  bool wsl = false;
  bool container = false;
  /// The release of NVIDIA's kernel module, such as "580.65.06", if it is loaded.
  std::optional<std::string> kernel_driver;

  /// Reads the facts from etc/, proc/ and run/ under `system_root`.
  static Platform read(const std::filesystem::path& system_root = "/");
};

}  // namespace cupola::pathfinder
