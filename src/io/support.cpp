#include "cupola/io/support.hpp"

#include <algorithm>
#include <array>

#include "cupola/support/text.hpp"

namespace cupola::io {
namespace {

using Mode = Support::Mode;

/// The Tegra chips, and the first cuFile that runs on each. No call tells, and a try can leave a sticky error.
struct Tegra {
  std::string_view name;
  Version compute_capability;
  std::optional<Version> first;
};
// Thor's compute capability was 10.1 before CUDA 13.
constexpr std::array kTegras{Tegra{"Orin", {8, 7}, std::nullopt}, Tegra{"Thor", {11, 0}, Version{1, 16}},
                             Tegra{"Thor", {10, 1}, Version{1, 16}}};
/// GB10, the first integrated GPU that is no Tegra.
constexpr Version kFirstIntegratedWithoutTegra{12, 1};

constexpr Version kFirstWithStorageSwitches{1, 16};
constexpr Version kFirstWithTmpfs{1, 17};

std::string tegra_obstacle(const StorageFacts& facts) {
  // A container may hide the files that mark a Tegra, but not what the driver says of its GPU.
  const bool integrated = facts.gpu && facts.gpu->integrated;
  const bool has_capability = integrated && facts.gpu->compute_capability;
  const Version capability = has_capability ? *facts.gpu->compute_capability : Version{};
  const std::string names =
      concat(integrated ? facts.gpu->name : "", ' ', facts.platform.tegra ? facts.platform.board : "");
  const auto chip = std::ranges::find_if(kTegras, [&](const Tegra& row) {
    return row.compute_capability == capability || names.find(row.name) != names.npos;
  });
  const bool is_tegra = facts.platform.tegra || (has_capability && capability < kFirstIntegratedWithoutTegra);
  if (chip == kTegras.end() && !is_tegra) return {};
  if (chip == kTegras.end()) return "cuFile is not known to run on this Tegra, and trying can break the CUDA context";
  if (!chip->first) return concat("cuFile does not run on Jetson ", chip->name);
  if (facts.version >= chip->first) return {};
  return concat("Jetson ", chip->name, " needs cuFile ", *chip->first, " or later, and this one is ",
                facts.version ? facts.version->string() : "of an unknown version");
}

/// Why cuFile must not even be opened, or "".
std::string obstacle(const StorageFacts& facts) {
  if (facts.platform.wsl) return "cuFile does not run under WSL";
  if (std::string reason = tegra_obstacle(facts); !reason.empty()) return reason;
  if (!facts.installed) return "libcufile is not installed; the package nvidia-cufile has it";
  if (!facts.proc_modules) return "this kernel has no /proc/modules, without which opening cuFile never returns";
  return facts.configuration_error;
}

std::pair<Mode, std::string> judge(const StorageFacts& facts) {
  if (!facts.gpu) return {Mode::unsupported, "there is no GPU"};
  if (!facts.udev) {
    return {Mode::unsupported,
            concat("there is no /run/udev, without which cuFile refuses files on local disks",
                   facts.version >= kFirstWithTmpfs ? " (tmpfs works)" : "",
                   facts.platform.container ? "; start the container with -v /run/udev:/run/udev:ro" : "")};
  }
  if (facts.forced_compatibility) return {Mode::compatibility, "cuFile's configuration forces it"};
  if (!facts.gpu->gpu_direct) {
    return {Mode::compatibility, concat("other devices cannot reach the memory of ", facts.gpu->name)};
  }
  if (facts.nvidia_fs && facts.nvidia_fs_devices) return {Mode::direct, "the nvidia-fs module is loaded"};
  if (facts.nvidia_fs) return {Mode::compatibility, "the nvidia-fs module is loaded, but /dev/nvidia-fs0 is missing"};
  if (facts.p2pdma && !facts.p2pdma_storage && facts.version >= kFirstWithStorageSwitches) {
    return {Mode::compatibility,
            "use_pci_p2pdma is set, but cufile.json does not set it for any kind of storage, such as under block.nvme"};
  }
  if (facts.p2pdma) return {Mode::direct, "cuFile is set to use the kernel's peer-to-peer DMA"};
  return {Mode::compatibility, "the nvidia-fs module is not loaded"};
}

std::string describe_bar(const StorageFacts::Gpu& gpu) {
  if (gpu.bar_size) return format_bytes(gpu.bar_size);
  if (gpu.integrated) return "0, which is normal: an integrated GPU has no BAR";
  return "0: Linux reports none, as on GH200 or where sysfs is hidden; that does not rule out direct storage";
}

}  // namespace

const char* describe(Mode mode) noexcept {
  return mode == Mode::direct ? "direct" : mode == Mode::compatibility ? "compatibility" : "unsupported";
}

Support support(const StorageFacts& facts) {
  Support result{.reason = obstacle(facts), .bar = facts.gpu ? describe_bar(*facts.gpu) : ""};
  result.safe_to_open = result.reason.empty();
  if (result.safe_to_open) std::tie(result.mode, result.reason) = judge(facts);
  return result;
}

}  // namespace cupola::io
