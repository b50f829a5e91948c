#include <sys/vfs.h>

#include <algorithm>

#include "cupola/support/text.hpp"
#include "io/cufile/driver.hpp"
#include "io/file_state.hpp"

namespace cupola::io {
namespace {

/// A file system that can have a direct path, and cuFile's flags of which one says that it does.
struct FileSystem {
  long magic;
  unsigned flags;
};

/// How cuFile 1.15 and earlier report peer-to-peer DMA. The header has since deprecated its name.
constexpr unsigned kOldNvmeP2p = 11;
/// It is newer than the headers that Cupola is built against.
constexpr unsigned kPanFs = 14;

constexpr unsigned kBlockDevices = 1U << CU_FILE_NVME_SUPPORTED | 1U << CU_FILE_NVMEOF_SUPPORTED |
                                   1U << CU_FILE_SCSI_SUPPORTED | 1U << CU_FILE_SCALEFLUX_CSD_SUPPORTED |
                                   1U << CU_FILE_NVMESH_SUPPORTED | 1U << kOldNvmeP2p;

constexpr FileSystem kFileSystems[] = {
    {0xEF53, kBlockDevices},      // ext4
    {0x58465342, kBlockDevices},  // XFS
    {0x6969, 1U << CU_FILE_NFS_SUPPORTED},
    {0x0BD00BD0, 1U << CU_FILE_LUSTRE_SUPPORTED},
    {0x47504653, 1U << CU_FILE_GPFS_SUPPORTED},
    {0x19830326, 1U << CU_FILE_BEEGFS_SUPPORTED},
    {0x18031977, 1U << CU_FILE_WEKAFS_SUPPORTED},
    {0xAAD7AAEA, 1U << kPanFs},
};

unsigned flags_of(long magic) {
  const auto* row = std::ranges::find(kFileSystems, magic, &FileSystem::magic);
  return row == std::end(kFileSystems) ? 0 : row->flags;
}

/// Found out once. Most machines have no direct path at all, and are spared loading cuFile and starting the driver.
Support machine_support() {
  static std::atomic<const Support*> known;
  if (const Support* verdict = known.load()) return *verdict;
  const auto* verdict =
      new Support(may_have_direct_path() ? support() : Support{.reason = "the nvidia-fs module is not loaded"});
  known = verdict;
  return *verdict;
}

void register_file(OpenFile& file) {
  const int direct = file.direct_descriptor();
  file.registered.emplace(direct >= 0 ? direct : file.descriptor(), file.path());
}

/// Asks an open cuFile about some kinds of storage. From 1.16, paths without nvidia-fs have a query of their own.
bool has_direct_path(unsigned kinds) {
  CUfileDrvProps_t properties{};
  api::cuFileDriverGetProperties(&properties);
  if (properties.nvfs.dstatusflags & kinds) return true;
  if (!api::cuFileDriverGetP2PFlags.available()) return false;
  for (unsigned kind = 0; kinds >> kind; ++kind) {
    if (kind == kOldNvmeP2p || !(kinds >> kind & 1)) continue;
    CUfileP2PFlags_t paths{};
    const CUfileError_t status = api::cuFileDriverGetP2PFlags.unchecked(CUfileDriverStatusFlags_t(kind), &paths);
    if (status.err == CU_FILE_SUCCESS && paths != CUfileP2PFlags_t{}) return true;
  }
  return false;
}

/// Gives why cuFile would not go directly after all, or "".
std::string try_direct(OpenFile& file, long file_system) {
  if (file.direct_descriptor() < 0) return "its file system refuses O_DIRECT";
  try {
    const cufile::Session session;
    if (!has_direct_path(flags_of(file_system))) return "cuFile has no driver for its kind of storage";
    register_file(file);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

const char* describe(Backend backend) noexcept {
  return backend == Backend::cufile ? "cufile" : backend == Backend::ring ? "ring" : "auto";
}

Backend parse_backend(std::string_view name) {
  for (const Backend backend : {Backend::automatic, Backend::cufile, Backend::ring}) {
    if (name == describe(backend)) return backend;
  }
  throw ValueError(concat("backend must be \"auto\", \"cufile\" or \"ring\", not \"", name, '"'));
}

std::string why_not_direct(const Support& machine, long file_system) {
  if (machine.mode != Support::Mode::direct) return machine.reason;
  return flags_of(file_system) ? "" : "cuFile has none on its kind of file system";
}

std::string choose_backend(OpenFile& file, Backend wanted) {
  if (wanted == Backend::cufile) register_file(file);
  if (wanted != Backend::automatic) return "it was asked for";

  struct statfs status{};
  fstatfs(file.descriptor(), &status);
  const Support machine = machine_support();
  std::string obstacle = why_not_direct(machine, status.f_type);
  if (obstacle.empty()) obstacle = try_direct(file, status.f_type);
  return obstacle.empty() ? "this file has a direct path to the GPU: " + machine.reason
                          : "this file has no direct path to the GPU: " + obstacle;
}

}  // namespace cupola::io
