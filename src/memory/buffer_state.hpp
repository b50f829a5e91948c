#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "cupola/memory/buffer.hpp"

namespace cupola {

/// An allocation, which a buffer, its copies, its slices and its views share.
struct BufferState {
  /// Memory that nothing frees until `resource` or `owner` is set.
  BufferState(CUdeviceptr pointer, std::size_t size) noexcept : pointer(pointer), size(size) {}
  BufferState(const BufferState&) = delete;
  BufferState& operator=(const BufferState&) = delete;
  ~BufferState();

  /// A MemoryKind in one word, so that threads can share it without a lock.
  struct alignas(8) CachedKind {
    int device;
    bool device_accessible, host_accessible, managed, known;
  };

  /// The latest read or write in one stream.
  struct StreamUse {
    Event event;
    unsigned long long stream;
    bool is_write;
  };

  /// The work on it that its own stream's order does not cover.
  struct Uses {
    std::atomic<bool> any{false};
    std::mutex mutex;
    std::vector<StreamUse> all;
  };

  Uses& uses() noexcept { return shared_uses ? *shared_uses : own_uses; }
  bool has_uses() const noexcept { return (shared_uses ? *shared_uses : own_uses).any; }

  /// Notes who can reach the memory, so that the driver is never asked.
  void set_kind(MemoryKind known) noexcept {
    kind.store({known.device, known.device_accessible, known.host_accessible, known.managed, true},
               std::memory_order_relaxed);
  }

  CUdeviceptr pointer;
  std::size_t size;
  std::atomic<CachedKind> kind{};
  /// What frees it, if anything does.
  std::shared_ptr<MemoryResource> resource;
  /// Where it is freed. A default stream's handle does not name a context or a thread, so both are noted.
  std::optional<Stream> stream;
  StreamRef stream_ref{};
  const void* thread = nullptr;
  std::shared_ptr<void> owner;
  /// The other library's array that it is, if any.
  std::shared_ptr<const ForeignArray> array;
  /// It came from another process.
  bool mapped = false;
  /// It is borrowed, yet no view may reach outside it.
  bool bounded = false;
  /// It is another library's, which forbids writing.
  bool is_read_only = false;
  /// It was freed ahead of its last copy.
  bool freed = false;
  /// Another library has been given it, and may use it on any stream.
  std::atomic<bool> is_exported{false};
  /// Such a library has taken it as a GPU's memory, or has it in a graph; and one works on the legacy default stream.
  std::atomic<bool> has_gpu_consumer{false};
  std::atomic<bool> is_exported_to_legacy_stream{false};
  /// Behind its allocation, or its producer's work, for other streams to wait for.
  std::optional<Event> ready;
  Uses own_uses;
  /// In place of those, where other allocations map the same memory.
  std::shared_ptr<Uses> shared_uses;
};

}  // namespace cupola
