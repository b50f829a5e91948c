#pragma once

#include "cupola/memory/resource.hpp"

namespace cupola {

/// The bytes that a GPU's graphs use, read from the driver at each call.
class GraphMemoryResourceAttributes {
 public:
  /// For all the graphs of `device`, whichever resource made their allocations.
  explicit GraphMemoryResourceAttributes(const Device& device) noexcept : device_(device) {}

  /// Bytes taken from the system now.
  std::uint64_t reserved_mem_current() const;
  /// The most that has been taken since the last reset.
  std::uint64_t reserved_mem_high() const;
  /// Bytes tied to graphs now.
  std::uint64_t used_mem_current() const;
  /// The most that has been tied to graphs since the last reset.
  std::uint64_t used_mem_high() const;
  /// Starts `reserved_mem_high` afresh.
  void reset_reserved_mem_high() const;
  /// Starts `used_mem_high` afresh.
  void reset_used_mem_high() const;

 private:
  Device device_;
};

/// Allocates inside a capture. The memory exists from when the graph runs until its free, in that graph or after it.
class GraphMemoryResource : public MemoryResource {
 public:
  /// For graphs that run on `device`. It holds no memory itself.
  explicit GraphMemoryResource(const Device& device);

  Buffer allocate(std::size_t size, const Stream& stream) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  MemoryKind kind_of(CUdeviceptr /*pointer*/) const override {
    return {.device = device_.id(), .device_accessible = true};
  }
  bool frees_during_capture() const noexcept override { return true; }

  /// Gives back to the system what no graph is using.
  void trim() const;
  /// How much memory the GPU's graphs hold.
  GraphMemoryResourceAttributes attributes() const noexcept { return GraphMemoryResourceAttributes(device_); }

 private:
  Device device_;
};

}  // namespace cupola
