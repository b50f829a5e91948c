// Reserved addresses and the memory mapped into them, which is a file so that it can be mapped twice.

#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <span>

#include "driver/core/shared_file.hpp"
#include "driver/memory/allocations.hpp"

namespace cupola::emulator::driver {
namespace {

constexpr std::size_t kGranularity = 2 << 20;
/// Reservations lie side by side in here, so that one can be continued.
constexpr std::size_t kArena = std::size_t{512} << 30;

struct Physical : Object {
  std::shared_ptr<SharedFile> file;
  std::size_t size = 0;
  CUmemAllocationProp properties{};
  std::shared_ptr<void> accounting;

  int device() const {
    return properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE ? properties.location.id : kHost;
  }
};

struct Reservation {
  std::size_t size;
  void* handle;
};

auto& reservations = *new std::map<Address, Reservation>;

Address arena() {
  static const Address start = reserve_addresses(kArena, kGranularity);
  return start;
}

bool is_free(Address start, std::size_t size) {
  if (start < arena() || start - arena() > kArena || size > kArena - (start - arena())) return false;
  const auto after = reservations.lower_bound(start + size);
  return after == reservations.begin() || std::prev(after)->first + std::prev(after)->second.size <= start;
}

/// The hint, or else the place after the last reservation, or else the first gap.
Address find_addresses(std::size_t size, std::size_t alignment, Address hint) {
  std::vector<Address> starts{hint};
  if (!reservations.empty()) starts.push_back(reservations.rbegin()->first + reservations.rbegin()->second.size);
  starts.push_back(arena());
  for (const auto& [start, reservation] : reservations) starts.push_back(start + reservation.size);
  for (const Address start : starts) {
    if (is_free(round_up_to(start, alignment), size)) return round_up_to(start, alignment);
  }
  fail(CUDA_ERROR_OUT_OF_MEMORY, "the emulated GPU can reserve 512 GiB of addresses in all");
}

/// The mappings that make up a range.
std::vector<Address> mappings(Address start, std::size_t size) {
  std::vector<Address> bases;
  Address at = start;
  while (at - start < size) {
    const Allocation& mapping = deref(allocation_holding(at));
    require(mapping.source == Allocation::Source::mapped && mapping.base == at);
    bases.push_back(at);
    at += mapping.size;
  }
  require(size > 0 && at - start == size);
  return bases;
}

}  // namespace

DRIVER_FUNCTION(cuMemGetAllocationGranularity, 10020, size_t* size, const CUmemAllocationProp* /*properties*/,
                CUmemAllocationGranularity_flags /*kind*/) {
  deref(size) = kGranularity;
}

CUmemGenericAllocationHandle create_physical(std::size_t size, const CUmemAllocationProp& properties) {
  const CUmemLocation& location = properties.location;
  require(size && size % kGranularity == 0);
  require(location.id >= 0 && location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
  require(location.type != CU_MEM_LOCATION_TYPE_HOST || !properties.requestedHandleTypes);
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) check_device(location.id);
  const auto memory = std::make_shared<Physical>();
  memory->size = size;
  memory->properties = properties;
  memory->accounting = use_memory(memory->device(), size);
  memory->file = SharedFile::create(size);
  return as_number(add_object("physical memory", memory));
}

DRIVER_FUNCTION(cuMemCreate, 10020, CUmemGenericAllocationHandle* handle, size_t size,
                const CUmemAllocationProp* properties, unsigned long long flags) {
  require(handle && flags == 0);
  *handle = create_physical(size, deref(properties));
}

DRIVER_FUNCTION(cuMemRelease, 10020, CUmemGenericAllocationHandle handle) { remove<Physical>(as_handle(handle)); }

DRIVER_FUNCTION(cuMemGetAllocationPropertiesFromHandle, 10020, CUmemAllocationProp* properties,
                CUmemGenericAllocationHandle handle) {
  deref(properties) = get<Physical>(as_handle(handle)).properties;
}

DRIVER_FUNCTION(cuMemRetainAllocationHandle, 11000, CUmemGenericAllocationHandle* handle, void* address) {
  const Allocation& mapping = deref(allocation_holding(address_of(address)));
  require(handle && mapping.source == Allocation::Source::mapped);
  *handle = as_number(add_object("physical memory", std::static_pointer_cast<Physical>(mapping.owner)));
}

DRIVER_FUNCTION(cuMemExportToShareableHandle, 10020, void* out, CUmemGenericAllocationHandle handle,
                CUmemAllocationHandleType type, unsigned long long /*flags*/) {
  const Physical& memory = get<Physical>(as_handle(handle));
  require(out && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && (memory.properties.requestedHandleTypes & type));
  *static_cast<int*>(out) = duplicate(memory.file->descriptor());
}

/// The memory is taken to be the current device's.
DRIVER_FUNCTION(cuMemImportFromShareableHandle, 10020, CUmemGenericAllocationHandle* handle, void* shareable,
                CUmemAllocationHandleType type) {
  require(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  const auto memory = std::make_shared<Physical>();
  memory->file = std::make_shared<SharedFile>(duplicate(static_cast<int>(as_number(shareable))));
  struct stat status{};
  require(fstat(memory->file->descriptor(), &status) == 0 && status.st_size > 0 && status.st_size % kGranularity == 0);
  memory->size = status.st_size;
  memory->properties = {CU_MEM_ALLOCATION_TYPE_PINNED, type, {CU_MEM_LOCATION_TYPE_DEVICE, {current_device()}}};
  *handle = as_number(add_object("physical memory", memory));
}

DRIVER_FUNCTION(cuMemAddressReserve, 10020, CUdeviceptr* start, size_t size, size_t alignment, CUdeviceptr hint,
                unsigned long long flags) {
  require(size && size % kGranularity == 0 && (alignment == 0 || std::has_single_bit(alignment)) && flags == 0);
  deref(start) = find_addresses(size, std::max(alignment, kGranularity), hint);
  reservations[*start] = {size, add_object("reservation", std::make_shared<Object>())};
}

DRIVER_FUNCTION(cuMemAddressFree, 10020, CUdeviceptr start, size_t size) {
  const auto found = reservations.find(start);
  bool is_whole = found != reservations.end() && found->second.size == size;
  for (std::size_t at = 0; is_whole && at < size; at += kGranularity) is_whole = !allocation_holding(start + at);
  if (!is_whole) misuse("this is not a whole reservation with nothing mapped", CUDA_ERROR_INVALID_VALUE);
  remove_object(found->second.handle);
  reservations.erase(found);
}

DRIVER_FUNCTION(cuMemMap, 10020, CUdeviceptr start, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                unsigned long long flags) {
  const auto memory = share<Physical>(as_handle(handle));
  require(offset == 0 && size == memory->size && start % kGranularity == 0 && flags == 0);
  for (std::size_t at = 0; at < size; at += kGranularity) {
    require(start + at - arena() < kArena && !is_free(start + at, kGranularity));
  }
  AllocationOptions options = options_for(memory->device());
  if (options.kind == MemoryKind::device) options.kind = MemoryKind::mapped;
  options.access = {0, 0};
  map_file(start, size, memory->file->descriptor(), 0, options);
  add_allocation("mapping", start, size, memory->device(), Allocation::Source::mapped).owner = memory;
}

/// It does not wait for queued work, as a GPU's may not.
DRIVER_FUNCTION(cuMemUnmap, 10020, CUdeviceptr start, size_t size) {
  for (const Address base : mappings(start, size)) remove_allocation(base, {Allocation::Source::mapped});
}

DRIVER_FUNCTION(cuMemSetAccess, 10020, CUdeviceptr start, size_t size, const CUmemAccessDesc* grants, size_t count) {
  for (const Address base : mappings(start, size)) {
    Access access = find_allocation(base)->options.access;
    for (const CUmemAccessDesc& grant : std::span(&deref(grants), count)) {
      if (grant.location.type != CU_MEM_LOCATION_TYPE_DEVICE) continue;
      check_device(grant.location.id);
      const std::uint32_t bit = 1U << grant.location.id;
      access.read = grant.flags ? access.read | bit : access.read & ~bit;
      access.write = grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? access.write | bit : access.write & ~bit;
    }
    set_access(base, access);
  }
}

DRIVER_FUNCTION(cuMemGetAccess, 10020, unsigned long long* flags, const CUmemLocation* location, CUdeviceptr address) {
  require(deref(allocation_holding(address)).source == Allocation::Source::mapped);
  require(deref(location).type == CU_MEM_LOCATION_TYPE_DEVICE);
  check_device(location->id);
  const Access access = find_allocation(address)->options.access;
  deref(flags) =
      access.write >> location->id & 1 ? unsigned{CU_MEM_ACCESS_FLAGS_PROT_READWRITE} : access.read >> location->id & 1;
}

}  // namespace cupola::emulator::driver
