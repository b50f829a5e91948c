#include <fstream>

#include "cupola/io/cufile.hpp"
#include "cupola/io/support.hpp"
#include "cupola/pathfinder/errors.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/host.hpp"
#include "io/cufile/configuration.hpp"
#include "io/file_state.hpp"
#include "support/paths.hpp"
#include "support/strings.hpp"

namespace cupola::io {
namespace {

constexpr const char* kNvidiaFs = "proc/driver/nvidia-fs/devcount";

/// The largest window in the device's `resource` file, whose first six lines are "<start> <end> <flags>".
std::uint64_t read_bar_size(const std::filesystem::path& resource) {
  std::ifstream lines(resource);
  std::uint64_t largest = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t flags = 0;
  for (int bar = 0; bar < 6 && lines >> std::hex >> start >> end >> flags; ++bar) {
    if (end > start) largest = std::max(largest, end - start + 1);
  }
  return largest;
}

std::optional<StorageFacts::Gpu> read_gpu(std::optional<int> number, const std::filesystem::path& system_root) {
  try {
    const Device device = number ? Device(*number) : Device::current();
    const bool integrated = device.properties().integrated();
    const auto folder = system_root / "sys/bus/pci/devices" / lower_case(device.pci_bus_id());
    return StorageFacts::Gpu{.name = device.name(),
                             .integrated = integrated,
                             .gpu_direct = device.properties().gpu_direct_rdma_supported(),
                             .bar_size = integrated ? 0 : read_bar_size(folder / "resource"),
                             .compute_capability = device.compute_capability()};
  } catch (const Error&) {
    if (number) throw;
    return std::nullopt;
  }
}

/// Opened as cuFile opens it, so that whatever stands in for the file there does so here.
bool is_readable(const std::filesystem::path& path) { return std::ifstream(path).is_open(); }

}  // namespace

bool may_have_direct_path() {
  try {
    return is_readable(std::filesystem::path("/") / kNvidiaFs) || cufile::Configuration::read().flag("use_pci_p2pdma");
  } catch (const Error&) {
    return false;
  }
}

StorageFacts StorageFacts::read_machine(std::optional<int> device, const std::filesystem::path& system_root) {
  const Blocking blocking;
  StorageFacts facts{.platform = pathfinder::Platform::read(system_root),
                     .gpu = read_gpu(device, system_root),
                     .proc_modules = is_readable(system_root / "proc/modules"),
                     .udev = is_present(system_root / "run/udev/data"),
                     .nvidia_fs = is_readable(system_root / kNvidiaFs),
                     .nvidia_fs_devices = is_present(system_root / "dev/nvidia-fs0")};
  try {
    const cufile::Configuration configuration = cufile::Configuration::read();
    facts.p2pdma = configuration.flag("use_pci_p2pdma");
    facts.p2pdma_storage = configuration.has_p2pdma_storage;
    facts.forced_compatibility = configuration.flag("force_compat_mode");
  } catch (const Error& error) {
    facts.configuration_error = error.what();
  }
  return facts;
}

StorageFacts StorageFacts::read(std::optional<int> device) {
  StorageFacts facts = read_machine(device);
  try {
    facts.version = cufile::version();
    facts.installed = true;
  } catch (const pathfinder::LibraryNotFound&) {
    facts.installed = false;
  }
  return facts;
}

}  // namespace cupola::io
