// Memory from cuMemAlloc in other processes.

#include <cstring>

#include "driver/core/shared_file.hpp"
#include "driver/memory/allocations.hpp"

#include <unistd.h>

namespace cupola::emulator::driver {
namespace {

struct Exported {
  FileName file;
  std::uint64_t size;
};

struct Import {
  Address base;
  int opens;
};

/// By inode. A handle that is opened again gives the same address.
auto& imports = *new std::map<std::uint64_t, Import>;

Allocation& shareable(Address address) {
  Allocation& allocation = deref(allocation_holding(address));
  require(allocation.source == Allocation::Source::plain && !allocation.is_managed);
  return allocation;
}

}  // namespace

DRIVER_FUNCTION(cuIpcGetMemHandle, 4010, CUipcMemHandle* handle, CUdeviceptr address) {
  deref(handle) = {};
  shareable(address);
  // Its bytes move into a file, so nothing may be writing them.
  wait_for_all_contexts();
  const Allocation& allocation = shareable(address);
  const Exported exported{name_file(share_allocation(allocation.base)), allocation.size};
  std::memcpy(handle->reserved, &exported, sizeof exported);
}

DRIVER_FUNCTION(cuIpcOpenMemHandle, 11000, CUdeviceptr* address, CUipcMemHandle handle, unsigned /*flags*/) {
  const int device = current_device();
  Exported exported{};
  std::memcpy(&exported, handle.reserved, sizeof exported);
  require(address != nullptr);
  require(exported.file.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  const std::uint64_t inode = exported.file.inode;
  if (!imports.contains(inode)) {
    const auto file = SharedFile::open(exported.file);
    const Address base = map_file(0, exported.size, file->descriptor(), 0, {.device = device});
    Allocation& allocation = add_allocation("allocation", base, exported.size, device, Allocation::Source::imported);
    allocation.context = current_context();
    allocation.accounting = {nullptr, [inode](void* /*unused*/) { imports.erase(inode); }};
    imports[inode] = {base, 0};
  }
  ++imports[inode].opens;
  *address = imports[inode].base;
}
DRIVER_ALIAS(cuIpcOpenMemHandle, 4010, 11000)

DRIVER_FUNCTION(cuIpcCloseMemHandle, 4010, CUdeviceptr address) {
  for (auto& [inode, import] : imports) {
    if (import.base == address && --import.opens > 0) return;
  }
  const auto allocation = remove_allocation(address, {Allocation::Source::imported});
  wait_for_all_contexts();
}

}  // namespace cupola::emulator::driver
