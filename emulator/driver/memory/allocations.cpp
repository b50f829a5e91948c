#include "driver/memory/allocations.hpp"

#include <algorithm>
#include <utility>

#include "cupola/support/text.hpp"
#include "driver/memory/graph_memory.hpp"
#include "driver/runtime/capture.hpp"

namespace cupola::emulator::driver {
namespace {

using Source = Allocation::Source;

auto& allocations = *new std::map<Address, Allocation*>;
auto& used = *new std::map<int, std::size_t>;

void unlist(const Allocation& allocation) {
  const auto found = allocations.find(allocation.base);
  if (found != allocations.end() && found->second == &allocation) allocations.erase(found);
}

Access access_in(const Context& context) {
  const std::uint32_t devices = 1U << context.device | context.peers;
  return {devices, devices};
}

/// As on a GPU, it waits for all queued work first.
void free_now(Address base, std::initializer_list<Source> sources) {
  refuse_unsafe_call();
  const auto allocation = remove_allocation(base, sources);
  wait_for_all_contexts();
}

void set_peer_access(CUcontext peer, bool is_allowed) {
  Context& owner = active(peer);
  const std::uint32_t bit = 1U << current_device();
  require(owner.device != current_device(), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  require(((owner.peers & bit) != 0) != is_allowed,
          is_allowed ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  owner.peers ^= bit;
  for (const auto& [base, each] : allocations) {
    if (each->context == peer && each->source == Source::plain && !each->is_managed) set_access(base, access_in(owner));
  }
}

}  // namespace

Allocation::~Allocation() {
  unlist(*this);
  release({});
}

Outcome Allocation::release(const Order& order) {
  return std::exchange(needs_release, false) ? emulator::release(base, order) : std::nullopt;
}

void require_free_memory(int device, std::size_t size) {
  require(size <= kDeviceBytes - used[device], CUDA_ERROR_OUT_OF_MEMORY);
}

std::shared_ptr<void> use_memory(int device, std::size_t size) {
  require_free_memory(device, size);
  used[device] += size;
  return {nullptr, [=](void* /*unused*/) { used[device] -= size; }};
}

int device_of(const CUmemPoolProps& properties) {
  if (properties.location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    return properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED ? 0 : kHost;
  }
  check_device(properties.location.id);
  return properties.location.id;
}

AllocationOptions options_for(int device, bool is_managed) {
  if (is_managed) return {.kind = MemoryKind::managed, .device = std::max(device, 0)};
  if (device == kHost) return {.kind = MemoryKind::pinned};
  return {.device = device, .access = {1U << device, 1U << device}};
}

Allocation& add_allocation(const char* kind, Address base, std::size_t size, int device, Source source) {
  const auto allocation = std::make_shared<Allocation>();
  allocation->base = base;
  allocation->size = size;
  allocation->device = device;
  allocation->source = source;
  allocation->handle = add_object(kind, allocation);
  return *(allocations[base] = allocation.get());
}

Allocation& allocate_in_context(const char* kind, std::size_t size, int device, bool is_managed) {
  const Context& context = active(current_context());
  require(size > 0);
  refuse_unsafe_call();
  auto accounting = use_memory(device, size);
  AllocationOptions options = options_for(device, is_managed);
  if (options.kind == MemoryKind::device) options.access = access_in(context);
  Allocation& allocation =
      add_allocation(kind, allocate(size, options), size, device, device == kHost ? Source::host : Source::plain);
  allocation.context = current_context();
  allocation.is_managed = is_managed;
  allocation.accounting = std::move(accounting);
  return allocation;
}

std::shared_ptr<Allocation> remove_allocation(Address base, std::initializer_list<Source> sources) {
  const Allocation* found = allocation_holding(base);
  if (!found || found->base != base || std::ranges::count(sources, found->source) == 0) {
    misuse("this call cannot free " + describe_address(base), CUDA_ERROR_INVALID_VALUE);
  }
  auto allocation = share<Allocation>(found->handle);
  unlist(*allocation);
  remove_object(allocation->handle);
  allocation->accounting.reset();
  return allocation;
}

Allocation* allocation_holding(Address address) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  Allocation* allocation = (--after)->second;
  return address - allocation->base < allocation->size ? allocation : nullptr;
}

bool check_range(Address address, std::size_t size) {
  require(address != 0 && size <= UINT64_MAX - address);
  const Allocation* allocation = allocation_holding(address);
  if (!allocation && !is_device_address(address)) return true;
  // Mappings that lie side by side count as one range.
  Address reached = address;
  for (; allocation; allocation = allocation_holding(reached)) {
    reached = allocation->base + allocation->size;
    if (reached >= address + size) return false;
  }
  fail(CUDA_ERROR_INVALID_VALUE,
       concat("the ", size, " bytes at ", hex(address), " reach ", describe_address(reached)));
}

DRIVER_FUNCTION(cuMemGetInfo, 3020, size_t* free, size_t* total) {
  const std::size_t taken = used[current_device()];
  if (free) *free = kDeviceBytes - taken;
  if (total) *total = kDeviceBytes;
}

DRIVER_FUNCTION(cuMemAlloc, 3020, CUdeviceptr* pointer, size_t size) {
  require(pointer != nullptr);
  *pointer = allocate_in_context("allocation", size, current_device()).base;
}

DRIVER_FUNCTION(cuMemAllocPitch, 3020, CUdeviceptr* pointer, size_t* pitch, size_t width, size_t height,
                unsigned element_size) {
  require(element_size == 4 || element_size == 8 || element_size == 16);
  require(width <= kDeviceBytes && height <= kDeviceBytes / std::max<size_t>(width, 1), CUDA_ERROR_OUT_OF_MEMORY);
  deref(pitch) = round_up_to(width, 512);
  cuMemAlloc_3020(pointer, *pitch * height);
}

DRIVER_FUNCTION(cuMemAllocManaged, 6000, CUdeviceptr* pointer, size_t size, unsigned flags) {
  require(pointer && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
  *pointer = allocate_in_context("allocation", size, current_device(), true).base;
}

DRIVER_FUNCTION(cuMemFree, 3020, CUdeviceptr pointer) {
  if (const auto memory = find_graph_memory(pointer)) {
    memory->note_free();
    wait_for_all_contexts();
    memory->release({});
  } else if (pointer) {
    free_now(pointer, {Source::plain, Source::pooled});
  }
}

DRIVER_FUNCTION(cuMemHostAlloc, 2020, void** pointer, size_t size, unsigned flags) {
  require(pointer && flags <= (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  current_context();
  *pointer = nullptr;
  if (size == 0) return;
  Allocation& allocation = allocate_in_context("allocation", size, kHost);
  allocation.flags = flags;
  *pointer = reinterpret_cast<void*>(allocation.base);
}

DRIVER_FUNCTION(cuMemAllocHost, 3020, void** pointer, size_t size) { cuMemHostAlloc_2020(pointer, size, 0); }

DRIVER_FUNCTION(cuMemFreeHost, 2000, void* pointer) {
  if (pointer) free_now(address_of(pointer), {Source::host});
}

DRIVER_FUNCTION(cuMemHostRegister, 6050, void* pointer, size_t size, unsigned flags) {
  CUcontext context = current_context();
  const Address base = address_of(pointer);
  require(pointer && size > 0 && size <= kDeviceBytes);
  refuse_unsafe_call();
  const Allocation* around = allocation_holding(base);
  require(!around || around->source == Source::registered);
  const auto next = allocations.lower_bound(base);
  require(!around && (next == allocations.end() || next->first - base >= size),
          CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  const std::uint32_t writers = flags & CU_MEMHOSTREGISTER_READ_ONLY ? 0 : ~0U;
  register_host(pointer, size, {.kind = MemoryKind::registered, .access = {.write = writers}});
  Allocation& allocation = add_allocation("registration", base, size, kHost, Source::registered);
  allocation.context = context;
  allocation.flags = flags & (CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
}
DRIVER_ALIAS(cuMemHostRegister, 4000, 6050)

DRIVER_FUNCTION(cuMemHostUnregister, 4000, void* pointer) {
  require(allocation_holding(address_of(pointer)) != nullptr, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  free_now(address_of(pointer), {Source::registered});
}

DRIVER_FUNCTION(cuCtxEnablePeerAccess, 4000, CUcontext peer, unsigned flags) {
  require(flags == 0);
  set_peer_access(peer, true);
}

DRIVER_FUNCTION(cuCtxDisablePeerAccess, 4000, CUcontext peer) { set_peer_access(peer, false); }

}  // namespace cupola::emulator::driver
