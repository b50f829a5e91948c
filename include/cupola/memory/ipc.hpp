#pragma once

#include <array>

#include "cupola/memory/pool.hpp"

namespace cupola {

struct AllocationHandleState;

/// The file descriptor through which another process maps a pool. Send it over a Unix socket or let a child inherit it.
class IPCAllocationHandle : public Handle<IPCAllocationHandle, AllocationHandleState> {
 public:
  static constexpr const char* kName = "IPCAllocationHandle";

  /// Takes the descriptor over, and closes it when the last copy goes.
  static IPCAllocationHandle adopt(int descriptor);
  /// Takes a duplicate; the caller still owns `descriptor`.
  static IPCAllocationHandle duplicate(int descriptor);

  /// -1 once closed.
  int handle() const noexcept { return is_closed() ? -1 : static_cast<int>(id()); }

 private:
  using Handle::Handle;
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

/// Describes a buffer, or a slice of one, from a pool with `ipc_enabled`.
IPCBufferDescriptor ipc_descriptor(const Buffer& buffer);

}  // namespace cupola
