#pragma once

// Physical memory, and the addresses that it is mapped at.

#include "memory/allocation.hpp"

namespace cupola::virtual_memory {

/// Runs an action when the last copy goes.
template <class Action>
std::shared_ptr<void> finally(Action action) {
  return {nullptr, [action](void* /*unused*/) { action(); }};
}

/// Physical memory. A buffer that has moved shares it with the one that it grew from.
struct Chunk {
  CUmemGenericAllocationHandle handle;
  std::size_t size;
  std::shared_ptr<void> release;
  std::vector<CUmemAccessDesc> grants;
  /// It is another process's, which the driver cannot export again.
  bool is_imported = false;
};

/// Takes the handle over.
inline Chunk own_chunk(CUmemGenericAllocationHandle handle, std::size_t size, std::vector<CUmemAccessDesc> grants) {
  return {handle, size, finally([handle] { api::cuMemRelease.release(handle); }), std::move(grants)};
}

/// Reserved addresses with chunks mapped into them. The members go in reverse: mappings, addresses, memory.
struct Range {
  Range(std::size_t size, std::size_t alignment, CUdeviceptr hint) : size(size) {
    api::cuMemAddressReserve(&start, size, alignment, hint, 0);
    reservation = finally([start = start, size] { api::cuMemAddressFree.release(start, size); });
  }

  void map(const Chunk& chunk) {
    const CUdeviceptr at = start + mapped;
    api::cuMemMap(at, chunk.size, 0, chunk.handle, 0);
    mappings.push_back(finally([at, size = chunk.size] { api::cuMemUnmap.release(at, size); }));
    chunks.push_back(chunk);
    if (!chunk.grants.empty()) api::cuMemSetAccess(at, chunk.size, chunk.grants.data(), chunk.grants.size());
    mapped += chunk.size;
  }

  CUdeviceptr start = 0;
  std::size_t size;
  std::size_t mapped = 0;
  std::vector<Chunk> chunks;
  std::shared_ptr<void> reservation;
  std::vector<std::shared_ptr<void>> mappings;
};

/// A buffer's ranges, which lie side by side.
using Region = std::vector<std::shared_ptr<Range>>;

/// The import of a file descriptor, which stays the caller's.
inline CUmemGenericAllocationHandle import_handle(int descriptor) {
  CUmemGenericAllocationHandle handle = 0;
  api::cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(static_cast<std::intptr_t>(descriptor)),
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  return handle;
}

/// A new file descriptor, which the caller owns.
inline int export_handle(CUmemGenericAllocationHandle handle) {
  int descriptor = -1;
  api::cuMemExportToShareableHandle(&descriptor, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
  return descriptor;
}

}  // namespace cupola::virtual_memory
