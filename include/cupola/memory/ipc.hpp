#pragma once

#include <array>
#include <string>

#include "cupola/memory/pool.hpp"

namespace cupola {

struct AllocationHandleState;

/// The file descriptor through which another process maps a pool. Send it over a Unix socket or let a child inherit it.
class IPCAllocationHandle : public Handle<IPCAllocationHandle, AllocationHandleState> {
 public:
  static constexpr const char* kName = "IPCAllocationHandle";

  /// Takes the descriptor over, and closes it when the last copy goes. `uuid` is the pool's, where it was sent along.
  static IPCAllocationHandle adopt(int descriptor, std::string uuid = {});
  /// Takes a duplicate; the caller still owns `descriptor`.
  static IPCAllocationHandle duplicate(int descriptor, std::string uuid = {});

  /// -1 once closed.
  int handle() const noexcept { return is_closed() ? -1 : static_cast<int>(id()); }
  /// The pool's UUID, which tells a process that two handles are of one pool. Empty where it is not known.
  const std::string& uuid() const noexcept { return uuid_; }

 private:
  friend std::shared_ptr<MemoryPool> register_pool(const MemoryPool& pool, const std::string& uuid);
  using Handle::Handle;

  std::string uuid_;
};

/// Names a buffer to a process that has mapped its pool. It is plain bytes. The buffer must outlive its imports.
struct IPCBufferDescriptor {
  std::array<std::byte, 64> reserved{};
  std::size_t size = 0;
  /// Where a slice starts in its allocation.
  std::size_t offset = 0;

  friend bool operator==(const IPCBufferDescriptor&, const IPCBufferDescriptor&) = default;
};

/// The GPU whose `uuid()` another process has sent with a pool. Each process numbers the GPUs in its own way. Throws
/// ValueError where this one does not see that GPU.
Device device_with_uuid(std::string_view uuid);

// A process keeps a registry of shared pools by UUID, through which a buffer that arrives finds its pool. An entry ends
// when the pool goes or a resource over it is closed. These functions each give a new resource over the one pool.

/// The pool that another process has sent as its GPU's UUID, empty for pinned memory, and its handle. One that was made
/// in this process is the original. Any other is mapped once, and registered.
std::shared_ptr<MemoryPool> open_pool(std::string_view device_uuid, const IPCAllocationHandle& handle);
/// Registers `pool`, unless another has `uuid` already, and gives the one that has it. A pool that was mapped without a
/// UUID takes this one, and threads must not use it meanwhile. Throws ValueError if it has another.
std::shared_ptr<MemoryPool> register_pool(const MemoryPool& pool, const std::string& uuid);
/// The pool that is registered under `uuid`. Throws StateError if there is none.
std::shared_ptr<MemoryPool> registered_pool(std::string_view uuid);

/// Describes a buffer, or a slice of one, from a pool with `ipc_enabled`.
IPCBufferDescriptor ipc_descriptor(const Buffer& buffer);

}  // namespace cupola
