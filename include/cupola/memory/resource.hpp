#pragma once

#include <memory>

#include "cupola/memory/buffer.hpp"

namespace cupola {

/// A source of buffers. Make one with std::make_shared: its buffers keep it alive.
class MemoryResource : public std::enable_shared_from_this<MemoryResource> {
 public:
  MemoryResource() = default;
  MemoryResource(const MemoryResource&) = delete;
  MemoryResource& operator=(const MemoryResource&) = delete;
  virtual ~MemoryResource() = default;

  /// A buffer for work queued on `stream` from now on. A subclass gets the memory, and returns `adopt(...)` of it.
  virtual Buffer allocate(std::size_t size, const Stream& stream) = 0;
  /// Frees memory once the work now in `stream` is done. A buffer calls it from whichever thread drops it last, with
  /// the stream's context current. If it throws there, a warning is given.
  virtual void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) = 0;
  /// Who can reach the memory that it gave at `pointer`. By default the driver is asked.
  virtual MemoryKind kind_of(CUdeviceptr pointer) const;
  /// Whether `deallocate` is called even on a stream in a capture. By default the call waits for the capture's end.
  virtual bool frees_during_capture() const noexcept { return false; }

 protected:
  /// This resource's shared pointer. Throws if it was not made with std::make_shared.
  std::shared_ptr<MemoryResource> shared();
  /// A buffer that gives the memory back to this resource.
  Buffer adopt(CUdeviceptr pointer, std::size_t size, const Stream& stream);
};

/// Page-locked host memory from the driver's plain allocator. It works on every GPU, but allocating is slow and
/// deallocating waits for the stream.
class LegacyPinnedMemoryResource : public MemoryResource {
 public:
  Buffer allocate(std::size_t size, const Stream& stream) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  MemoryKind kind_of(CUdeviceptr pointer) const override;
};

/// Device memory from the driver's plain allocator: the default on a GPU that has no pools.
class SynchronousMemoryResource : public MemoryResource {
 public:
  /// Gives the memory of `device`. It holds none between allocations.
  explicit SynchronousMemoryResource(const Device& device) : device_(device) {}

  Buffer allocate(std::size_t size, const Stream& stream) override;
  void deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) override;
  MemoryKind kind_of(CUdeviceptr pointer) const override;

 private:
  Device device_;
};

/// The resource that `allocate` uses on a GPU: at first, the GPU's current pool.
std::shared_ptr<MemoryResource> memory_resource(const Device& device);
/// Replaces it, for the whole process. Null restores the first one.
void set_memory_resource(const Device& device, std::shared_ptr<MemoryResource> resource);

}  // namespace cupola
