#pragma once

#include "cupola/memory/ipc.hpp"

namespace cupola {

/// One GPU's two ways into a MulticastObject.
struct MulticastBuffers {
  /// That GPU's own copy, which is ordinary memory.
  Buffer local;
  /// Every GPU's copy at once, for the `multimem` instructions alone: a store goes to all, and a load reduces them.
  Buffer multicast;
};

/// Memory of which several GPUs on an NVSwitch each have a copy, and can write or reduce all copies in one access.
/// Add every GPU, in this process or in others, and then bind each.
class MulticastObject : public Handle<MulticastObject, struct MulticastState> {
 public:
  static constexpr const char* kName = "MulticastObject";

  /// For `device_count` GPUs, at least two. `size` is rounded up to the driver's granularity.
  MulticastObject(std::size_t size, int device_count);
  /// Another process's object, from its `allocation_handle()`, `size()` and `device_count()`.
  MulticastObject(const IPCAllocationHandle& handle, std::size_t size, int device_count);

  /// The bytes of each copy.
  std::size_t size() const;
  /// How many GPUs take part.
  int device_count() const;
  /// A new file descriptor through which another process opens it.
  IPCAllocationHandle allocation_handle() const;

  /// Makes a GPU one of the `device_count`.
  void add_device(const Device& device) const;
  /// Allocates the copy of the stream's GPU, once. It waits until other processes have added their GPUs. The memory is
  /// unbound and freed when both buffers have gone.
  MulticastBuffers bind(const Stream& stream) const;

 private:
  explicit MulticastObject(const std::shared_ptr<MulticastState>& state) noexcept;
};

}  // namespace cupola
