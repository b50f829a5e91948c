#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "checks/fault.hpp"
#include "checks/order.hpp"

/// The one address space of the process, which all emulated devices share. Any thread may call these functions.
/// They throw std::bad_alloc when the host is out of memory, and ValueError for a bad argument.
namespace cupola::emulator {

using Address = std::uint64_t;

enum class MemoryKind : std::uint8_t {
  // The host faults on these.
  device,
  variable,
  heap,
  mapped,
  // The host can use these at the same address.
  pinned,
  managed,
  registered,
};

/// Who may use an allocation in a kernel: bit n stands for device n. Copies and fills ignore it.
struct Access {
  std::uint32_t read = ~0U;
  std::uint32_t write = ~0U;
};

struct AllocationOptions {
  MemoryKind kind = MemoryKind::device;
  /// For reports, such as "allocation 3 (cuMemAlloc)". By default it is numbered.
  std::string name;
  int device = 0;
  Access access;
  /// The driver's own record, which `find_allocation` gives back.
  std::shared_ptr<void> owner;
};

struct AllocationInfo {
  Address base = 0;
  std::uint64_t size = 0;
  /// Never used twice.
  std::uint64_t id = 0;
  AllocationOptions options;
};

/// Aligned to 512 bytes, with unused addresses on both sides. Only the pages that are touched take memory.
Address allocate(std::uint64_t size, AllocationOptions options = {});
/// Lets kernels use the caller's memory. Throws ValueError if it overlaps an allocation.
void register_host(void* memory, std::uint64_t size, AllocationOptions options = {});
/// Ends an allocation, a registration or a mapping, and remembers it for reports. With an `order` it counts as a write.
/// Throws ValueError unless one starts at `base`.
Outcome release(Address base, const Order& order = {});

/// The live allocation that holds `address`.
std::optional<AllocationInfo> find_allocation(Address address);
void set_access(Address base, Access access);
/// Such as "4 bytes past the end of allocation 3, of 400 bytes", also for freed memory and wild addresses.
std::string describe_address(Address address);
/// Whether `address` is in a range kept for device memory, allocated or not. The host must not touch it.
bool is_device_address(Address address);

/// Addresses with no memory, for `map_file`.
Address reserve_addresses(std::uint64_t size, std::uint64_t alignment = 0);
void release_addresses(Address base);
/// New device memory at reserved addresses. `release` leaves them reserved.
void allocate_at(Address at, std::uint64_t size, AllocationOptions options = {});
/// Maps part of a file at reserved addresses, or at new ones if `at` is 0. The descriptor stays the caller's.
/// All of it counts as written, since another mapping may write it. Pinned and managed kinds are visible to the host.
Address map_file(Address at, std::uint64_t size, int descriptor, std::uint64_t offset, AllocationOptions options = {});
/// Moves an allocation into a file, which another process can map from offset 0. The allocation owns the descriptor.
/// Nothing may be writing the allocation during the first call.
int share_allocation(Address base);

/// `height` rows of `width` bytes in each of `depth` slices.
struct Extent {
  std::uint64_t width = 0;
  std::uint64_t height = 1;
  std::uint64_t depth = 1;
};

/// One side of a copy. An address in no allocation and no device range is taken for the host's pageable memory.
struct Pitched {
  Address address = 0;
  std::uint64_t row_pitch = 0;
  std::uint64_t slice_pitch = 0;
};

/// Copies now, with the record of which bytes were written. It may span mappings that touch.
/// It faults out of bounds, on a race between streams, and when a kernel's uninitialized result reaches the host.
/// After the last two the bytes have been copied all the same.
Outcome copy(Pitched to, Pitched from, Extent extent, const Order& order = {});
/// Repeats the low `element_size` bytes of `value`: 1, 2 or 4. The width is in bytes.
Outcome fill(Pitched to, std::uint32_t value, unsigned element_size, Extent extent, const Order& order = {});

inline Outcome copy(Address to, Address from, std::uint64_t size, const Order& order = {}) {
  return copy(Pitched{to}, Pitched{from}, Extent{size}, order);
}

}  // namespace cupola::emulator
