#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "cupola/runtime/context.hpp"
#include "cupola/runtime/device_properties.hpp"
#include "cupola/runtime/event.hpp"
#include "cupola/runtime/stream.hpp"
#include "cupola/support/version.hpp"

namespace cupola {

struct ContextOptions;

/// A GPU's memory, in bytes.
struct MemoryInfo {
  std::size_t free;
  std::size_t total;
};

/// One GPU. Nothing needs it to be current: every object binds its own context when it is used.
class Device {
 public:
  /// Starts the driver. Throws if there is none, or no GPU with this number.
  explicit Device(int id);

  /// The GPU of this thread's current context, or else GPU 0.
  static Device current();
  /// The GPU that PyTorch calls "cuda:0", say. Plain "cuda" is the current one. Throws TypeError for any other name.
  static Device named(std::string_view name);
  /// How many GPUs CUDA_VISIBLE_DEVICES leaves in sight. It starts the driver.
  static int count();
  /// Every GPU in sight, by number.
  static std::vector<Device> all();

  /// CUDA's number for it, from 0. nvidia-smi may count in another order.
  int id() const noexcept { return id_; }
  /// The product's name, such as "NVIDIA H100 80GB HBM3".
  std::string name() const;
  /// As nvidia-smi prints it, without the "GPU-".
  std::string uuid() const;
  /// "0000:3b:00.0".
  std::string pci_bus_id() const;
  /// The generation of its instruction set: 9.0 for an H100.
  Version compute_capability() const;
  /// "90" for compute capability 9.0.
  std::string arch() const;
  /// Its limits and features. Getting them asks nothing of the driver until one is read.
  DeviceProperties properties() const noexcept { return DeviceProperties(id_); }
  /// What is free now, after every process's use. What a pool keeps for reuse does not count as free.
  MemoryInfo memory_info() const;
  /// The bytes of the L2 cache that are set aside for an AccessPolicyWindow's persisting accesses.
  std::size_t persisting_l2_cache_size() const;
  /// The driver rounds it up. Throws ValueError above the GPU's `max_persisting_l2_cache_size`.
  void set_persisting_l2_cache_size(std::size_t size) const;
  /// Makes all persisting lines normal again.
  void reset_persisting_l2_cache() const;
  /// Whether this GPU could be given access to the memory of `peer`.
  bool can_access_peer(const Device& peer) const;

  /// Where this device's new objects go: the thread's current context if it is on this GPU, else the primary one.
  Context context() const;
  /// Makes the primary context current on this thread, for the sake of other libraries.
  void set_current() const;
  /// Makes `context`, which must be on this GPU, current on this thread. Returns the one that it replaces.
  std::optional<Context> set_current(const Context& context) const;

  /// All of the GPU's SMs and work queues. See resources.hpp.
  DeviceResources resources() const;
  /// Makes a green context: its kernels run on the SMs given, and it shares the primary context's memory.
  Context create_context(const ContextOptions& options) const;

  /// A new stream in `context()`.
  Stream create_stream(const StreamOptions& options = {}) const;
  /// A new event in `context()`. It counts as done until it is recorded.
  Event create_event(const EventOptions& options = {}) const;
  /// This GPU's legacy default stream, or its per-thread one if CUDA_PYTHON_CUDA_PER_THREAD_DEFAULT_STREAM is set.
  Stream default_stream() const;
  /// Waits for all the work in `context()`.
  void sync() const;

  friend bool operator==(const Device&, const Device&) = default;

 private:
  int id_;
};

}  // namespace cupola
