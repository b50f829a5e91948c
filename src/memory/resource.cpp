#include "cupola/memory/resource.hpp"

#include <bit>
#include <mutex>
#include <vector>

#include "cupola/memory/pool.hpp"
#include "cupola/support/host.hpp"
#include "memory/allocation.hpp"

namespace cupola {
namespace {

/// Each GPU's resource. Leaked, since buffers in statics may outlive it.
struct Current {
  std::mutex mutex;
  std::vector<std::shared_ptr<MemoryResource>> resources;
};

Current& current() {
  const int count = Device::count();
  static Current& instance = *new Current{.resources = std::vector<std::shared_ptr<MemoryResource>>(count)};
  return instance;
}

std::shared_ptr<MemoryResource> first_resource(const Device& device) {
  if (device.properties().memory_pools_supported()) return std::make_shared<DeviceMemoryResource>(device);
  return std::make_shared<SynchronousMemoryResource>(device);
}

/// Allocates through one of the driver's plain allocators, in `context`.
template <class Pointer, class Function>
Buffer allocate_now(const Function& call, std::shared_ptr<MemoryResource> resource, std::size_t size,
                    const Stream& stream, CUcontext context) {
  const MemoryKind kind = resource->kind_of(0);
  auto state = prepare_allocation(size, kind, stream, stream.ref());
  if (size) {
    const Blocking blocking;
    const ContextScope scope(context);
    const RelaxedCapture relaxed;
    Pointer pointer{};
    if (const CUresult status = call.unchecked(&pointer, size)) throw_allocation_error(call, status, size, kind);
    state->pointer = std::bit_cast<CUdeviceptr>(pointer);
  }
  state->resource = std::move(resource);
  return Buffer(std::move(state));
}

template <class Pointer, class Function>
void free_now(const Function& call, CUdeviceptr pointer, const Stream& stream) {
  if (!pointer) return;
  const auto held = stream.share();
  const StreamRef where = stream.ref();
  const Blocking blocking;
  const ContextScope scope(where.context);
  wait_before_freeing(where);
  call(std::bit_cast<Pointer>(pointer));
}

}  // namespace

MemoryKind MemoryResource::kind_of(CUdeviceptr pointer) const { return MemoryKind::at(pointer); }

std::shared_ptr<MemoryResource> MemoryResource::shared() {
  try {
    return shared_from_this();
  } catch (const std::bad_weak_ptr&) {
    throw StateError("a memory resource must be made with std::make_shared, so that its buffers can keep it alive");
  }
}

Buffer MemoryResource::adopt(CUdeviceptr pointer, std::size_t size, const Stream& stream) {
  try {
    return Buffer::adopt(pointer, size, shared(), stream);
  } catch (const Error&) {
    // No buffer will free it, and the stream may be what failed.
    deallocate(pointer, size, Stream::legacy_default());
    throw;
  }
}

Buffer LegacyPinnedMemoryResource::allocate(std::size_t size, const Stream& stream) {
  return allocate_now<void*>(api::cuMemAllocHost, shared(), size, stream, stream.ref().context);
}

void LegacyPinnedMemoryResource::deallocate(CUdeviceptr pointer, std::size_t /*size*/, const Stream& stream) {
  free_now<void*>(api::cuMemFreeHost, pointer, stream);
}

MemoryKind LegacyPinnedMemoryResource::kind_of(CUdeviceptr /*pointer*/) const {
  return {.device_accessible = true, .host_accessible = true};
}

Buffer SynchronousMemoryResource::allocate(std::size_t size, const Stream& stream) {
  return allocate_now<CUdeviceptr>(api::cuMemAlloc, shared(), size, stream, device_.context().handle());
}

void SynchronousMemoryResource::deallocate(CUdeviceptr pointer, std::size_t /*size*/, const Stream& stream) {
  free_now<CUdeviceptr>(api::cuMemFree, pointer, stream);
}

MemoryKind SynchronousMemoryResource::kind_of(CUdeviceptr /*pointer*/) const {
  return {.device = device_.id(), .device_accessible = true};
}

std::shared_ptr<MemoryResource> memory_resource(const Device& device) {
  Current& all = current();
  auto& slot = all.resources[device.id()];
  {
    const std::lock_guard lock(all.mutex);
    if (slot) return slot;
  }
  const auto made = first_resource(device);
  const std::lock_guard lock(all.mutex);
  if (!slot) slot = made;
  return slot;
}

void set_memory_resource(const Device& device, std::shared_ptr<MemoryResource> resource) {
  Current& all = current();
  // The old one leaves in `resource`, after the lock is released.
  const std::lock_guard lock(all.mutex);
  all.resources[device.id()].swap(resource);
}

}  // namespace cupola
