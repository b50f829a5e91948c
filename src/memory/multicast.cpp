#include "cupola/memory/multicast.hpp"

#include <mutex>
#include <set>

#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/virtual_ranges.hpp"

namespace cupola {

using namespace virtual_memory;

struct MulticastState {
  Chunk object;
  int device_count = 0;
  std::size_t granularity = 0;

  /// Guards the members below.
  std::mutex mutex;
  /// Whether other processes may add GPUs.
  bool is_shared = false;
  std::set<int> added;
  std::set<int> bound;
};

namespace {

void require_multicast(const Device& device) {
  require_support(supports(device, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED), device,
                  "multicast memory, which needs an NVSwitch");
}

/// One GPU's copy and its two mappings. The members go in reverse.
class Binding final : public MemoryResource {
 public:
  Binding(std::shared_ptr<MulticastState> state, const Device& device)
      : state_(std::move(state)), context_(device.context()), device_(device.id()) {
    const std::size_t size = state_->object.size;
    const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                         to_driver(device)};
    CUmemGenericAllocationHandle handle = 0;
    if (const CUresult status = api::cuMemCreate.unchecked(&handle, size, &properties, 0)) {
      throw_allocation_error(api::cuMemCreate, status, size, kind_of(0));
    }
    memory_ = own_chunk(handle, size, {{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}});
    api::cuMulticastBindMem(state_->object.handle, 0, handle, 0, size, 0);
    binding_ = finally(
        [object = state_->object.handle, id = device_, size] { api::cuMulticastUnbind.release(object, id, 0, size); });
    Chunk all = state_->object;
    all.grants = memory_.grants;
    local_.emplace(size, state_->granularity, 0).map(memory_);
    multicast_.emplace(size, state_->granularity, 0).map(all);
  }

  MulticastBuffers buffers(const Stream& stream) {
    return {adopt(local_.value().start, memory_.size, stream), adopt(multicast_.value().start, memory_.size, stream)};
  }

  Buffer allocate(std::size_t /*size*/, const Stream& /*stream*/) override {
    throw StateError("multicast memory comes from MulticastObject's bind");
  }
  void deallocate(CUdeviceptr /*pointer*/, std::size_t /*size*/, const Stream& stream) override {
    const Blocking blocking;
    const ContextScope scope(stream.ref().context);
    wait_before_freeing(stream.ref());
  }
  MemoryKind kind_of(CUdeviceptr /*pointer*/) const override { return {.device = device_, .device_accessible = true}; }

 private:
  std::shared_ptr<MulticastState> state_;
  Context context_;
  int device_;
  Chunk memory_;
  std::shared_ptr<void> binding_;
  std::optional<Range> local_;
  std::optional<Range> multicast_;
};

std::shared_ptr<MulticastState> make_state(std::size_t size, int device_count, const IPCAllocationHandle* shared) {
  check_size(size);
  if (size == 0) throw ValueError("a MulticastObject needs a size above 0");
  if (device_count < 2) throw ValueError(concat("a MulticastObject needs at least 2 GPUs, not ", device_count));
  const Device device = Device::current();
  require_multicast(device);
  const Blocking blocking;
  const ContextScope scope(device.context());
  const RelaxedCapture relaxed;
  auto state = std::make_shared<MulticastState>();
  state->device_count = device_count;
  state->is_shared = shared != nullptr;
  CUmulticastObjectProp properties{static_cast<unsigned>(device_count), size, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                   0};
  api::cuMulticastGetGranularity(&state->granularity, &properties, CU_MULTICAST_GRANULARITY_MINIMUM);
  properties.size = (size + state->granularity - 1) / state->granularity * state->granularity;
  CUmemGenericAllocationHandle handle = 0;
  if (shared) {
    const auto held = shared->share();
    handle = import_handle(shared->handle());
  } else {
    api::cuMulticastCreate(&handle, &properties);
  }
  state->object = own_chunk(handle, properties.size, {});
  return state;
}

}  // namespace

MulticastObject::MulticastObject(const std::shared_ptr<MulticastState>& state) noexcept : Handle(state, state.get()) {}

MulticastObject::MulticastObject(std::size_t size, int device_count)
    : MulticastObject(make_state(size, device_count, nullptr)) {}

MulticastObject::MulticastObject(const IPCAllocationHandle& handle, std::size_t size, int device_count)
    : MulticastObject(make_state(size, device_count, &handle)) {}

std::size_t MulticastObject::size() const { return share()->object.size; }
int MulticastObject::device_count() const { return share()->device_count; }

IPCAllocationHandle MulticastObject::allocation_handle() const {
  const auto state = share();
  const Blocking blocking;
  const ContextScope scope(Device::current().context());
  const std::lock_guard lock(state->mutex);
  state->is_shared = true;
  return IPCAllocationHandle::adopt(export_handle(state->object.handle));
}

void MulticastObject::add_device(const Device& device) const {
  const auto state = share();
  require_multicast(device);
  const Blocking blocking;
  const ContextScope scope(device.context());
  const RelaxedCapture relaxed;
  const std::lock_guard lock(state->mutex);
  if (state->added.contains(device.id())) return;
  if (std::ssize(state->added) == state->device_count)
    throw ValueError(concat("this MulticastObject has its ", state->device_count, " GPUs already"));
  api::cuMulticastAddDevice(state->object.handle, device.id());
  state->added.insert(device.id());
}

MulticastBuffers MulticastObject::bind(const Stream& stream) const {
  const auto state = share();
  const Device device = stream.device();
  const Blocking blocking;
  {
    const std::lock_guard lock(state->mutex);
    if (!state->added.contains(device.id())) throw StateError(concat("add device ", device.id(), " before binding it"));
    // The driver would wait for ever.
    if (!state->is_shared && std::ssize(state->added) < state->device_count) {
      throw StateError(concat("only ", state->added.size(), " of this MulticastObject's ", state->device_count,
                              " GPUs have been added; add them all before binding any"));
    }
    if (!state->bound.insert(device.id()).second)
      throw StateError(concat("device ", device.id(), " has been bound already, which can be done only once"));
  }
  try {
    const ContextScope scope(device.context());
    const RelaxedCapture relaxed;
    return std::make_shared<Binding>(state, device)->buffers(stream);
  } catch (const Error&) {
    const std::lock_guard lock(state->mutex);
    state->bound.erase(device.id());
    throw;
  }
}

}  // namespace cupola
