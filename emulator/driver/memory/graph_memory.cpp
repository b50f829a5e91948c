#include "driver/memory/graph_memory.hpp"

#include <algorithm>

namespace cupola::emulator::driver {
namespace {

struct Usage {
  cuuint64_t now = 0;
  cuuint64_t used_high = 0;
  cuuint64_t reserved_high = 0;
};

auto& memories = *new std::map<Address, GraphMemory*>;
auto& usages = *new std::map<int, Usage>;

cuuint64_t& figure(int device, CUgraphMem_attribute which) {
  check_device(device);
  if (which == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH) return usages[device].used_high;
  return which == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH ? usages[device].reserved_high : usages[device].now;
}

}  // namespace

GraphMemory::GraphMemory(std::size_t size, const CUmemPoolProps& properties, std::span<const CUmemAccessDesc> peers)
    : size_(size), device_(device_of(properties)) {
  const bool is_managed = properties.allocType == CU_MEM_ALLOCATION_TYPE_MANAGED;
  require(size > 0);
  require_free_memory(device_, size);
  options_ = options_for(device_, is_managed);
  for (const CUmemAccessDesc& peer : peers) {
    check_device(peer.location.id);
    if (peer.flags) options_.access.read = options_.access.write |= 1U << peer.location.id;
  }
  base_ = reserve_addresses(size);
  Allocation& allocation = add_allocation(nullptr, base_, size, device_, Allocation::Source::graph);
  allocation.needs_release = false;
  allocation.is_managed = is_managed;
  memories[base_] = this;
}

GraphMemory::~GraphMemory() {
  release({});
  memories.erase(base_);
  remove_allocation(base_, {Allocation::Source::graph});
  release_addresses(base_);
}

void GraphMemory::note_allocation() {
  if (is_allocated()) return;
  accounting_ = use_memory(device_, size_);
  self_ = shared_from_this();
  Usage& usage = usages[device_];
  usage.now += size_;
  usage.used_high = std::max(usage.used_high, usage.now);
  usage.reserved_high = std::max(usage.reserved_high, usage.now);
}

void GraphMemory::note_free() {
  if (!is_allocated()) fail(CUDA_ERROR_INVALID_VALUE, "no graph has allocated this memory since it was last freed");
  usages[device_].now -= size_;
  accounting_.reset();
  self_.reset();
}

void GraphMemory::allocate() {
  release({});
  allocate_at(base_, size_, options_);
}

Outcome GraphMemory::release(const Order& order) {
  return find_allocation(base_) ? emulator::release(base_, order) : std::nullopt;
}

std::shared_ptr<GraphMemory> find_graph_memory(Address base) {
  const auto found = memories.find(base);
  return found == memories.end() ? nullptr : found->second->shared_from_this();
}

DRIVER_FUNCTION(cuDeviceGetGraphMemAttribute, 11040, CUdevice device, CUgraphMem_attribute which, void* out) {
  deref(static_cast<cuuint64_t*>(out)) = figure(device, which);
}

DRIVER_FUNCTION(cuDeviceSetGraphMemAttribute, 11040, CUdevice device, CUgraphMem_attribute which, void* value) {
  cuuint64_t& high = figure(device, which);
  require(&high != &usages[device].now && deref(static_cast<cuuint64_t*>(value)) == 0);
  high = usages[device].now;
}

/// Nothing is kept past its free.
DRIVER_FUNCTION(cuDeviceGraphMemTrim, 11040, CUdevice device) { check_device(device); }

}  // namespace cupola::emulator::driver
