#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "cupola/pathfinder/platform.hpp"
#include "cupola/support/version.hpp"

namespace cupola::io {

/// What decides whether cuFile works. It is plain data, so that any machine can be described on any other.
struct StorageFacts {
  /// What matters of the GPU that the bytes would go to.
  struct Gpu {
    std::string name;
    /// Whether it shares the host's memory, by the driver's attribute.
    bool integrated = false;
    /// Whether other devices can reach its memory. GeForce cards lack that.
    bool gpu_direct = true;
    /// In bytes; 0 where Linux reports none.
    std::uint64_t bar_size = 0;
    /// With `integrated`, it tells a Jetson from a GB10.
    std::optional<Version> compute_capability;
  };

  pathfinder::Platform platform;
  std::optional<Gpu> gpu;
  /// Whether libcufile is there, and its version where that is known.
  bool installed = false;
  std::optional<Version> version;
  bool proc_modules = true;
  /// Whether udev's database of disks is there. Most containers lack it.
  bool udev = true;
  /// Whether the nvidia-fs kernel module is loaded, and has its files in /dev.
  bool nvidia_fs = false;
  bool nvidia_fs_devices = false;
  /// What cufile.json and the environment ask for: the kernel's own peer-to-peer DMA, or compatibility mode.
  bool p2pdma = false;
  bool forced_compatibility = false;
  /// What is wrong with cufile.json or the environment, or "".
  std::string configuration_error;
  /// Whether cufile.json also turns peer-to-peer DMA on for some kind of storage, as cuFile 1.16 and later want.
  bool p2pdma_storage = true;

  /// Asks this machine about a GPU, by default the current one. It loads libcufile but does not open it.
  static StorageFacts read(std::optional<int> device = std::nullopt);
  /// Likewise, but leaves libcufile alone, and so `installed` and `version` empty.
  static StorageFacts read_machine(std::optional<int> device = std::nullopt,
                                   const std::filesystem::path& system_root = "/");
};

/// What cuFile can do on a machine. `File` works whatever this says.
struct Support {
  /// How far cuFile works, from not at all to fully.
  enum class Mode {
    unsupported,
    /// cuFile works, but copies through the host's memory.
    compatibility,
    /// Storage can write to the GPU's memory itself.
    direct,
  };

  Mode mode = Mode::unsupported;
  std::string reason;
  /// False where merely trying would hang, or break the context. `cufile::open` then refuses.
  bool safe_to_open = false;
  /// The size of the GPU's BAR in words, with why it is 0 where it is. It never decides `mode`.
  std::string bar;
};

/// "unsupported", "compatibility" or "direct".
const char* describe(Support::Mode mode) noexcept;

/// Judges a machine, by default this one, without opening cuFile.
Support support(const StorageFacts& facts = StorageFacts::read());

}  // namespace cupola::io
