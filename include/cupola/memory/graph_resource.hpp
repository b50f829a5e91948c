#pragma once

#include "cupola/memory/resource.hpp"

namespace cupola {

/// The bytes that a GPU's graphs use, read from the driver at each call.
class GraphMemoryResourceAttributes {
 public:
  explicit GraphMemoryResourceAttributes(const Device& device) noexcept : device_(device) {}

  /// Taken from the system: now, and at most.
  std::uint64_t reserved_mem_current() const;
  std::uint64_t reserved_mem_high() const;
  /// Tied to graphs: now, and at most.
  std::uint64_t used_mem_current() const;
  std::uint64_t used_mem_high() const;
  /// Each starts its high mark afresh.
  void reset_reserved_mem_high() const;
  void reset_used_mem_high() const;

 private:
  Device device_;
};

/// Allocates inside a capture. The memory exists from when the graph runs until its free, in that graph or after it.
class GraphMemoryResource : public MemoryResource {
 public:
  explicit GraphMemoryResource(const Device& device);

  Buffer allocate(std::size_t size, const Stream& stream) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  MemoryKind kind_of(CUdeviceptr /*pointer*/) const override {
    return {.device = device_.id(), .device_accessible = true};
  }
  bool frees_during_capture() const noexcept override { return true; }

  /// Gives back to the system what no graph is using.
  void trim() const;
  GraphMemoryResourceAttributes attributes() const noexcept { return GraphMemoryResourceAttributes(device_); }

 private:
  Device device_;
};

}  // namespace cupola
