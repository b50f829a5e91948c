#include "cupola/memory/virtual_resource.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "api/explained.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/support/host.hpp"
#include "cupola/support/text.hpp"
#include "memory/virtual_ranges.hpp"

namespace cupola {
namespace {

using namespace virtual_memory;
using Options = VirtualMemoryResourceOptions;

constexpr const char* kNotShared =
    "this VirtualMemoryResource is not IPC-enabled: that needs a GPU's memory, and the handle_type posix_fd or fabric";

MemoryKind kind_for(const Device& device, const Options& options) {
  if (options.location_type == Location::device) return {.device = device.id(), .device_accessible = true};
  return {.device_accessible = !options.peers.empty() && options.peer_access != VirtualMemoryAccessType::none,
          .host_accessible = true};
}

CUmemLocation location_for(const Device& device, const Options& options) {
  const Location::Type type = options.location_type;
  if (type == Location::device) return to_driver(device);
  if (type == Location::host) return to_driver(Host{});
  if (type == Location::host_numa) return to_driver(Host{options.numa_id.value_or(nearest_numa_node(device))});
  // The driver's allocator wants the node by number.
  unsigned node = 0;
  syscall(SYS_getcpu, nullptr, &node, nullptr);  // glibc 2.28 has no wrapper.
  return to_driver(Host{static_cast<int>(node)});
}

/// One call's options, in the driver's terms.
class Mapper {
 public:
  Mapper(const Device& device, Options options)
      : options_(std::move(options)), kind_(kind_for(device, options_)), scope_(device.context()) {
    properties_.type = static_cast<CUmemAllocationType>(options_.allocation_type);
    properties_.location = location_for(device, options_);
    if (options_.location_type != Location::host) {
      properties_.requestedHandleTypes = static_cast<CUmemAllocationHandleType>(options_.handle_type);
    }
    properties_.allocFlags.gpuDirectRDMACapable = options_.gpu_direct_rdma;
    api::cuMemGetAllocationGranularity(&granularity_, &properties_,
                                       static_cast<CUmemAllocationGranularity_flags>(options_.granularity));
  }

  MemoryKind kind() const noexcept { return kind_; }
  std::size_t rounded(std::size_t size) const { return (size + granularity_ - 1) / granularity_ * granularity_; }

  Chunk create(std::size_t size) const {
    CUmemGenericAllocationHandle handle = 0;
    if (const CUresult status = api::cuMemCreate.unchecked(&handle, size, &properties_, 0)) {
      throw_allocation_error(api::cuMemCreate, status, size, kind_);
    }
    return own_chunk(handle, size, grants());
  }

  Chunk import(const VirtualMemoryDescriptor& descriptor, std::size_t index) const {
    CUmemGenericAllocationHandle handle = 0;
    if (descriptor.fds.empty()) {
      FabricHandle bytes = descriptor.fabric_handles[index];
      api::cuMemImportFromShareableHandle(&handle, bytes.data(), CU_MEM_HANDLE_TYPE_FABRIC);
    } else {
      const auto held = descriptor.fds[index].share();
      handle = import_handle(descriptor.fds[index].handle());
    }
    Chunk chunk = own_chunk(handle, descriptor.sizes[index], grants());
    chunk.is_imported = true;
    CUmemAllocationProp found{};
    api::cuMemGetAllocationPropertiesFromHandle(&found, handle);
    if (found.location.type != CU_MEM_LOCATION_TYPE_DEVICE || found.location.id != kind_.device) {
      const std::string& owner = descriptor.owner_uuid;
      throw ValueError(concat("the memory is not on device ", kind_.device,
                              "; import it with a resource of its own GPU", owner.empty() ? "" : ", " + owner,
                              ", and name the others in peers"));
    }
    return chunk;
  }

  std::shared_ptr<Range> reserve(std::size_t size) const {
    return std::make_shared<Range>(size, std::max(options_.addr_align, granularity_), options_.addr_hint);
  }

  /// The addresses from `start` on, or null if they are taken.
  std::shared_ptr<Range> reserve_at(CUdeviceptr start, std::size_t size) const {
    auto range = std::make_shared<Range>(size, granularity_, start);
    return range->start == start ? range : nullptr;
  }

 private:
  std::vector<CUmemAccessDesc> grants() const {
    std::vector<CUmemAccessDesc> grants;
    const auto grant = [&](CUmemLocation location, VirtualMemoryAccessType access) {
      if (access != VirtualMemoryAccessType::none) grants.push_back({location, static_cast<CUmemAccess_flags>(access)});
    };
    grant(properties_.location, options_.self_access);
    for (const Device& peer : options_.peers) {
      if (peer.id() != kind_.device) grant(to_driver(peer), options_.peer_access);
    }
    return grants;
  }

  Options options_;
  MemoryKind kind_;
  Blocking blocking_;
  ContextScope scope_;
  RelaxedCapture relaxed_;
  CUmemAllocationProp properties_{};
  std::size_t granularity_ = 0;
};

void check_options(const Device& device, const Options& options) {
  const auto require = [&](CUdevice_attribute attribute, const char* lack) {
    require_support(supports(device, attribute), device, lack);
  };
  require(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "virtual memory management (VMM)");
  if (options.location_type == Location::host) {
    if (api::driver_version() < 13000) {
      throw StateError("virtual memory on the host needs a driver for CUDA 13.0 or later, unless it is on a NUMA node");
    }
    require(CU_DEVICE_ATTRIBUTE_HOST_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "virtual memory on the host");
  } else if (options.location_type == Location::device) {
    if (options.gpu_direct_rdma) require(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, "GPU Direct RDMA");
    if (options.handle_type == VirtualMemoryHandleType::fabric)
      require(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED, "fabric handles");
  }
  if (options.allocation_type == VirtualMemoryAllocationType::managed) {
    throw ValueError("the allocation_type of virtual memory must be pinned; use a ManagedMemoryResource for managed");
  }
  if (options.numa_id && (options.location_type != Location::host_numa || *options.numa_id < 0)) {
    throw ValueError("numa_id is a node's number from 0 on, and only for the location_type host_numa");
  }
  if (options.addr_align && !std::has_single_bit(options.addr_align)) {
    throw ValueError(concat("addr_align must be a power of two, not ", options.addr_align));
  }
}

}  // namespace

/// Each allocation has an entry. Those that were grown from one another share ranges, which go with the last of them.
struct VirtualMemoryResource::State {
  using Key = std::pair<CUdeviceptr, std::size_t>;

  Region find(CUdeviceptr pointer, std::size_t size) {
    const std::lock_guard lock(mutex);
    const auto found = regions.find({pointer, size});
    if (found != regions.end()) return found->second;
    throw ValueError(
        concat("no allocation of this VirtualMemoryResource starts at ", hex(pointer), " with ", size, " bytes"));
  }

  /// Whether one of its regions holds any of these addresses.
  bool overlaps(CUdeviceptr pointer, std::size_t size) {
    const std::lock_guard lock(mutex);
    const auto after = regions.lower_bound({pointer + std::max<std::size_t>(size, 1), 0});
    return after != regions.begin() && std::prev(after)->first.first + std::prev(after)->first.second > pointer;
  }

  /// Makes `region` the memory of `buffer`.
  void add(BufferState& buffer, Region region) {
    if (!buffer.shared_uses) buffer.shared_uses = std::make_shared<BufferState::Uses>();
    buffer.pointer = region.front()->start;
    buffer.size = region.back()->start + region.back()->size - buffer.pointer;
    const std::lock_guard lock(mutex);
    regions.emplace(Key(buffer.pointer, buffer.size), std::move(region));
  }

  /// The caller holds the region, so that nothing is unmapped under the lock.
  void remove(CUdeviceptr pointer, std::size_t size) {
    const std::lock_guard lock(mutex);
    if (const auto found = regions.find({pointer, size}); found != regions.end()) regions.erase(found);
  }

  std::mutex mutex;
  Options options;
  std::multimap<Key, Region> regions;
};

VirtualMemoryResource::VirtualMemoryResource(const Device& device, const Options& options)
    : device_(device), state_(std::make_unique<State>()) {
  set_options(options);
}

VirtualMemoryResource::~VirtualMemoryResource() = default;

Options VirtualMemoryResource::options() const {
  const std::lock_guard lock(state_->mutex);
  return state_->options;
}

void VirtualMemoryResource::set_options(const Options& options) {
  check_options(device_, options);
  const std::lock_guard lock(state_->mutex);
  state_->options = options;
}

MemoryKind VirtualMemoryResource::kind_of(CUdeviceptr /*pointer*/) const { return kind_for(device_, options()); }

Buffer VirtualMemoryResource::allocate(std::size_t size, const Stream& stream) {
  return allocate_with(options(), size, stream);
}

Buffer VirtualMemoryResource::allocate_with(const Options& chosen, std::size_t size, const Stream& stream) {
  auto state = prepare_allocation(size, kind_for(device_, chosen), stream, stream.ref());
  auto self = shared();
  if (size) {
    const Mapper mapper(device_, chosen);
    const Chunk chunk = mapper.create(mapper.rounded(size));
    const auto range = mapper.reserve(chunk.size);
    range->map(chunk);
    state_->add(*state, {range});
  }
  state->resource = std::move(self);
  return Buffer(std::move(state));
}

void VirtualMemoryResource::deallocate(CUdeviceptr pointer, std::size_t size, const Stream& stream) {
  if (!pointer) return;
  const auto held = stream.share();
  const StreamRef where = stream.ref();
  const Blocking blocking;
  const ContextScope scope(where.context);
  if (!state_->overlaps(pointer, size)) {
    // The program has reserved and mapped it by itself.
    wait_before_freeing(where);
    if (const CUresult status = api::cuMemUnmap.unchecked(pointer, size)) {
      api::throw_explained(ValueError(concat("no allocation of this VirtualMemoryResource starts at ", hex(pointer),
                                             ", nor a mapping of ", size, " bytes")),
                           status);
    }
    return api::cuMemAddressFree(pointer, size);
  }
  const Region region = state_->find(pointer, size);
  wait_before_freeing(where);
  state_->remove(pointer, size);
}

Buffer VirtualMemoryResource::modify_allocation(const Buffer& buffer, std::size_t size,
                                                const std::optional<Options>& given) {
  const auto old = buffer.share();
  if (old->resource.get() != this || buffer.handle() != old->pointer) {
    throw TypeError("only a whole buffer from this VirtualMemoryResource can be modified by it");
  }
  const Options own = options(), added_options = given.value_or(own);
  const auto place_of = [](const Options& each) {
    return std::tuple(each.location_type, each.handle_type, each.numa_id);
  };
  if (place_of(added_options) != place_of(own)) {
    throw ValueError("a buffer grows with the location_type, handle_type and numa_id of its resource");
  }
  check_options(device_, added_options);
  const Stream stream = *buffer.stream();
  if (old->size == 0) return allocate_with(added_options, size, stream);
  auto grown = prepare_allocation(size, buffer.kind(), stream, old->stream_ref);
  grown->shared_uses = old->shared_uses;

  const Mapper mapper(device_, added_options);
  if (mapper.kind().device != Buffer(old).device_id())
    throw ValueError("a buffer cannot grow into memory of another location");
  Region region = state_->find(old->pointer, old->size);
  if (size > old->size) {
    const Chunk added = mapper.create(mapper.rounded(size - old->size));
    std::shared_ptr<Range> range = mapper.reserve_at(old->pointer + old->size, added.size);
    if (!range) {
      range = mapper.reserve(old->size + added.size);
      for (const auto& earlier : std::exchange(region, {})) {
        for (const Chunk& chunk : earlier->chunks) range->map(chunk);
      }
    }
    range->map(added);
    region.push_back(range);
  }

  state_->add(*grown, std::move(region));
  grown->resource = old->resource;
  return Buffer(std::move(grown));
}

bool VirtualMemoryResource::is_ipc_enabled() const {
  const Options own = options();
  return own.location_type == Location::device &&
         (own.handle_type == VirtualMemoryHandleType::posix_fd || own.handle_type == VirtualMemoryHandleType::fabric);
}

VirtualMemoryDescriptor VirtualMemoryResource::export_buffer(const Buffer& buffer) const {
  const auto held = buffer.share();
  if (held->resource.get() != this) throw TypeError("the buffer is not from this VirtualMemoryResource");
  if (!is_ipc_enabled()) throw StateError(kNotShared);
  if (buffer.handle() != held->pointer)
    throw ValueError("a slice of virtual memory can be shared only from its start; share it all, and slice it there");
  VirtualMemoryDescriptor descriptor{
      .handle_type = options().handle_type, .size = buffer.size(), .owner_uuid = device_.uuid()};
  const Blocking blocking;
  const ContextScope scope(device_.context());
  const RelaxedCapture relaxed;
  std::size_t covered = 0;
  for (const auto& range : held->size ? state_->find(held->pointer, held->size) : Region()) {
    for (const Chunk& chunk : range->chunks) {
      if (covered >= descriptor.size) return descriptor;
      if (chunk.is_imported) {
        throw StateError(
            "imported memory cannot be exported again; forward the descriptor that it came from, or copy it");
      }
      if (descriptor.handle_type == VirtualMemoryHandleType::fabric) {
        api::cuMemExportToShareableHandle(descriptor.fabric_handles.emplace_back().data(), chunk.handle,
                                          CU_MEM_HANDLE_TYPE_FABRIC, 0);
      } else {
        descriptor.fds.push_back(IPCAllocationHandle::adopt(export_handle(chunk.handle)));
      }
      covered += descriptor.sizes.emplace_back(chunk.size);
    }
  }
  return descriptor;
}

Buffer VirtualMemoryResource::import_buffer(const VirtualMemoryDescriptor& descriptor, const Stream& stream) {
  if (!is_ipc_enabled()) throw StateError(kNotShared);
  if (descriptor.handle_type != options().handle_type)
    throw ValueError("the descriptor's handle_type is not that of this VirtualMemoryResource");
  const std::size_t total = descriptor.checked_total();
  auto state = prepare_allocation(total, kind_of(0), stream, stream.ref());
  auto self = shared();
  state->mapped = true;
  if (total) {
    // The exporter may have rounded to less than this resource does.
    Options finest = options();
    finest.granularity = VirtualMemoryGranularityType::minimum;
    const Mapper mapper(device_, finest);
    for (const std::size_t size : descriptor.sizes) {
      if (mapper.rounded(size) != size)
        throw ValueError(concat("a size of ", size, " bytes is no multiple of the granularity, ", mapper.rounded(1)));
    }
    const auto range = mapper.reserve(total);
    for (std::size_t index = 0; index < descriptor.sizes.size(); ++index) range->map(mapper.import(descriptor, index));
    state_->add(*state, {range});
  }
  state->resource = std::move(self);
  return Buffer(std::move(state)).slice(0, descriptor.size);
}

std::size_t VirtualMemoryDescriptor::checked_total() const {
  const std::size_t count = handle_type == VirtualMemoryHandleType::fabric ? fabric_handles.size() : fds.size();
  if (count != sizes.size() || count != fds.size() + fabric_handles.size())
    throw ValueError(concat("the descriptor has ", count, " handles of its type and ", sizes.size(),
                            " sizes; it needs one size for each"));
  std::size_t total = 0;
  for (const std::size_t each : sizes) {
    if (each == 0) throw ValueError("each of the sizes must be positive");
    if (__builtin_add_overflow(total, each, &total)) throw ValueError("the sizes add up to more than 64 bits hold");
  }
  if (size > total) throw ValueError(concat("a size of ", size, " bytes exceeds the sum of the sizes, ", total));
  return total;
}

}  // namespace cupola
