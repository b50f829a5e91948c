#include "memory/address_space.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <deque>
#include <map>

#include "checks/streams.hpp"
#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"
#include "memory/region.hpp"

namespace cupola::emulator {
namespace {

constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 42;
constexpr std::uint64_t kChunk = std::uint64_t{1} << 30;
/// It is a multiple of every page size.
constexpr std::uint64_t kLeastGap = 64 << 10;
constexpr std::uint64_t kMostGap = 64 << 20;
constexpr std::size_t kRememberedFrees = 16384;
constexpr std::uint64_t kRememberedBytes = std::uint64_t{256} << 30;
constexpr int kNoMemory = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void* pointer(Address address) { return reinterpret_cast<void*>(address); }

/// Addresses that the host cannot use.
struct Reservation {
  Pages pages;
  Address begin;
  Address end;
};

struct Freed {
  Address base;
  std::uint64_t size;
  std::string name;
  std::shared_ptr<void> reservation;
};

struct AddressSpace {
  std::mutex mutex;
  std::map<Address, std::shared_ptr<Allocation>> live;
  std::deque<Freed> freed;
  std::uint64_t freed_bytes = 0;
  std::map<Address, std::weak_ptr<Reservation>> reservations;
  /// Those of `reserve_addresses`.
  std::map<Address, std::shared_ptr<Reservation>> held;
  std::shared_ptr<Reservation> chunk;
  Address next = 0;
  std::uint64_t ids = 0;
  std::uint64_t unnamed = 0;

  std::shared_ptr<Reservation> reserve(std::uint64_t size) {
    void* mapping = mmap(nullptr, size, PROT_NONE, kNoMemory, -1, 0);
    if (mapping == MAP_FAILED) throw std::bad_alloc();
    const auto begin = reinterpret_cast<Address>(mapping);
    auto result = std::make_shared<Reservation>(Reservation{Pages(mapping, size), begin, begin + size});
    std::erase_if(reservations, [](const auto& entry) { return entry.second.expired(); });
    reservations[begin] = result;
    return result;
  }

  std::shared_ptr<Reservation> reservation_at(Address address) const {
    auto found = reservations.upper_bound(address);
    if (found == reservations.begin()) return nullptr;
    auto result = (--found)->second.lock();
    return result && address < result->end ? result : nullptr;
  }

  std::shared_ptr<Allocation> find(Address address) const {
    const auto after = live.upper_bound(address);
    if (after == live.begin() || !std::prev(after)->second->holds(address, 1)) return nullptr;
    return std::prev(after)->second;
  }

  const std::shared_ptr<Allocation>& starting_at(Address base) const {
    const auto found = live.find(base);
    if (found == live.end()) throw ValueError(concat("no allocation starts at ", hex(base)));
    return found->second;
  }

  void require_unused(Address base, std::uint64_t size) const {
    const auto after = live.lower_bound(base);
    if (find(base) || (after != live.end() && after->first - base < size)) {
      throw ValueError(concat("the ", size, " bytes at ", hex(base), " overlap an allocation"));
    }
  }

  /// Gives it reserved addresses, or new ones with a gap on both sides.
  void place(Allocation& allocation, Address at) {
    if (at) {
      const auto reservation = reservation_at(at);
      if (!reservation || allocation.size > reservation->end - at) {
        throw ValueError(concat("the ", allocation.size, " bytes at ", hex(at), " are not reserved"));
      }
      require_unused(at, allocation.size);
      allocation.base = at;
      allocation.reservation = reservation;
      return;
    }
    const std::uint64_t gap = std::min(round_up(allocation.size, kLeastGap), kMostGap);
    const std::uint64_t span = round_up(allocation.size, kLeastGap) + 2 * gap;
    if (!chunk || span > chunk->end - next) {
      chunk = reserve(std::max(span, kChunk));
      next = chunk->begin;
    }
    allocation.base = next + gap;
    allocation.reservation = chunk;
    next += span;
  }

  Address add(const std::shared_ptr<Allocation>& allocation) {
    allocation->id = ++ids;
    if (allocation->options.name.empty()) allocation->options.name = concat("allocation ", ++unnamed);
    allocation->name = allocation->options.name;
    live[allocation->base] = allocation;
    return allocation->base;
  }

  void remember(const Allocation& allocation) {
    freed.push_back({allocation.base, allocation.size, allocation.name, allocation.reservation});
    freed_bytes += allocation.size;
    while (freed.size() > kRememberedFrees || freed_bytes > kRememberedBytes) {
      freed_bytes -= freed.front().size;
      freed.pop_front();
    }
  }
};

// Leaked, since kernels may still be running at exit.
AddressSpace& space() {
  static auto* const instance = new AddressSpace;
  return *instance;
}

std::shared_ptr<Allocation> make_allocation(std::uint64_t size, AllocationOptions options, bool starts_unwritten) {
  if (size == 0) throw ValueError("an allocation cannot be empty");
  if (size > kMaxSize) throw std::bad_alloc();
  auto allocation = std::make_shared<Allocation>();
  allocation->size = size;
  allocation->readers = options.access.read;
  allocation->writers = options.access.write;
  allocation->options = std::move(options);
  if (checks_enabled()) {
    allocation->shadow = Pages(shadow_size(size));
    attach_shadow(*allocation, allocation->shadow.data());
    if (!starts_unwritten || allocation->is_host_visible()) allocation->defined = nullptr;
  }
  return allocation;
}

std::byte* map(void* at, std::uint64_t size, int flags, int descriptor = -1, std::uint64_t offset = 0) {
  void* mapping =
      mmap(at, size, PROT_READ | PROT_WRITE, flags | (at ? MAP_FIXED : 0), descriptor, static_cast<off_t>(offset));
  if (mapping != MAP_FAILED) return static_cast<std::byte*>(mapping);
  if (errno == ENOMEM) throw std::bad_alloc();
  throw ValueError(concat("cannot map ", size, " bytes of descriptor ", descriptor, ": ", std::strerror(errno)));
}

Address allocate_anonymous(Address at, std::uint64_t size, AllocationOptions options) {
  const auto allocation = make_allocation(size, std::move(options), true);
  const MemoryKind kind = allocation->options.kind;
  if (!allocation->is_host_visible()) {
    // Whole pages can be moved into a file later.
    allocation->storage = Pages(size, kind != MemoryKind::variable && kind != MemoryKind::heap);
    allocation->data = allocation->storage.data();
  }
  const std::lock_guard lock(space().mutex);
  space().place(*allocation, at);
  if (allocation->is_host_visible()) allocation->data = map(pointer(allocation->base), size, kNoMemory);
  return space().add(allocation);
}

}  // namespace

Allocation::Allocation() = default;

Allocation::~Allocation() {
  if (descriptor >= 0) close(descriptor);
  if (!reservation || !data || !is_host_visible()) return;
  // A later mapping may have taken reserved addresses while a kernel held this one.
  const std::lock_guard lock(emulator::space().mutex);
  if (!emulator::space().find(base)) std::ignore = mmap(data, size, PROT_NONE, kNoMemory | MAP_FIXED, -1, 0);
}

Address allocate(std::uint64_t size, AllocationOptions options) {
  return allocate_anonymous(0, size, std::move(options));
}

void allocate_at(Address at, std::uint64_t size, AllocationOptions options) {
  if (at == 0) throw ValueError("the address 0 is not reserved");
  allocate_anonymous(at, size, std::move(options));
}

void register_host(void* memory, std::uint64_t size, AllocationOptions options) {
  if (options.kind < MemoryKind::pinned) options.kind = MemoryKind::registered;
  const auto allocation = make_allocation(size, std::move(options), false);
  allocation->data = static_cast<std::byte*>(memory);
  allocation->base = reinterpret_cast<Address>(memory);
  const std::lock_guard lock(space().mutex);
  space().require_unused(allocation->base, size);
  if (space().reservation_at(allocation->base)) throw ValueError(concat(memory, " is not the host's memory"));
  space().add(allocation);
}

Address map_file(Address at, std::uint64_t size, int descriptor, std::uint64_t offset, AllocationOptions options) {
  const auto allocation = make_allocation(size, std::move(options), false);
  if (!allocation->is_host_visible()) {
    allocation->data = map(nullptr, size, MAP_SHARED, descriptor, offset);
    allocation->storage = Pages(allocation->data, size);
  }
  const std::lock_guard lock(space().mutex);
  space().place(*allocation, at);
  if (!allocation->data) allocation->data = map(pointer(allocation->base), size, MAP_SHARED, descriptor, offset);
  return space().add(allocation);
}

int share_allocation(Address base) {
  const std::lock_guard lock(space().mutex);
  Allocation& allocation = *space().starting_at(base);
  if (allocation.descriptor >= 0) return allocation.descriptor;
  if (const MemoryKind kind = allocation.options.kind; kind != MemoryKind::device && kind != MemoryKind::pinned) {
    throw ValueError(concat(allocation.name, " cannot be shared"));
  }
  const int descriptor = memfd_create("cupola-device-memory", MFD_CLOEXEC);
  bool is_copied = descriptor >= 0 && ftruncate(descriptor, static_cast<off_t>(allocation.size)) == 0;
  for (std::uint64_t offset = 0; is_copied && offset < allocation.size; offset += kLeastGap) {
    const std::byte* piece = allocation.data + offset;
    const std::uint64_t size = std::min(kLeastGap, allocation.size - offset);
    const bool is_zero = piece[0] == std::byte{0} && std::memcmp(piece, piece + 1, size - 1) == 0;
    is_copied = is_zero || pwrite(descriptor, piece, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
  }
  if (!is_copied) {
    if (descriptor >= 0) close(descriptor);
    throw std::bad_alloc();
  }
  allocation.descriptor = descriptor;
  map(allocation.data, allocation.size, MAP_SHARED, descriptor);
  // Another process may write it unseen.
  allocation.defined = nullptr;
  return descriptor;
}

Outcome release(Address base, const Order& order) {
  std::shared_ptr<Allocation> allocation;
  {
    const std::lock_guard lock(space().mutex);
    allocation = space().starting_at(base);
    allocation->is_freed = true;
    space().live.erase(base);
    if (allocation->reservation) space().remember(*allocation);
  }
  return note_stream_use(*allocation, {.what = "a free", .writes = true, .rows = {0, 0, 0, {allocation->size}}}, order);
}

Address reserve_addresses(std::uint64_t size, std::uint64_t alignment) {
  if (size == 0 || (alignment && !std::has_single_bit(alignment))) {
    throw ValueError(concat("cannot reserve ", size, " bytes aligned to ", alignment));
  }
  if (size > kMaxSize || alignment > kMaxSize) throw std::bad_alloc();
  alignment = std::max<std::uint64_t>(alignment, 2 << 20);
  const std::lock_guard lock(space().mutex);
  const auto reservation = space().reserve(round_up(size, kLeastGap) + alignment + 2 * kLeastGap);
  const Address base = round_up(reservation->begin + kLeastGap, alignment);
  space().held[base] = reservation;
  return base;
}

void release_addresses(Address base) {
  const std::lock_guard lock(space().mutex);
  if (space().held.erase(base) == 0) throw ValueError(concat("no reservation starts at ", hex(base)));
}

std::shared_ptr<Allocation> allocation_at(Address address) {
  const std::lock_guard lock(space().mutex);
  return space().find(address);
}

std::optional<AllocationInfo> find_allocation(Address address) {
  const auto allocation = allocation_at(address);
  if (!allocation) return std::nullopt;
  AllocationInfo info{allocation->base, allocation->size, allocation->id, allocation->options};
  info.options.access = {allocation->readers, allocation->writers};
  return info;
}

void set_access(Address base, Access access) {
  const std::lock_guard lock(space().mutex);
  space().starting_at(base)->readers = access.read;
  space().starting_at(base)->writers = access.write;
}

bool is_device_address(Address address) {
  const std::lock_guard lock(space().mutex);
  const auto allocation = space().find(address);
  return allocation ? !allocation->is_host_visible() : space().reservation_at(address) != nullptr;
}

Fault address_fault(Address address) {
  const std::lock_guard lock(space().mutex);
  const auto near = [&](const Allocation& allocation) {
    return Fault{
        .kind = Fault::Kind::out_of_bounds, .message = allocation.describe(address), .object = allocation.name};
  };
  if (const auto allocation = space().find(address)) return near(*allocation);
  for (auto each = space().freed.rbegin(); each != space().freed.rend(); ++each) {
    if (address - each->base >= each->size) continue;
    return {.kind = Fault::Kind::use_after_free,
            .message = concat("offset ", address - each->base, " of ", each->name, ", which has been freed"),
            .object = each->name};
  }
  const Allocation* nearest = nullptr;
  std::uint64_t distance = kMostGap;
  const auto after = space().live.upper_bound(address);
  if (after != space().live.end() && after->first - address < distance) {
    nearest = after->second.get();
    distance = after->first - address;
  }
  if (after != space().live.begin()) {
    const Allocation& before = *std::prev(after)->second;
    if (address - before.base - before.size < distance) nearest = &before;
  }
  const bool is_reserved = space().reservation_at(address) != nullptr;
  if (nearest && (is_reserved || !nearest->reservation)) return near(*nearest);
  const char* hint = address < kLeastGap ? " (a null pointer)" : is_reserved ? "" : " (is it the host's memory?)";
  return {.kind = Fault::Kind::out_of_bounds, .message = concat(hex(address), ", which is in no allocation", hint)};
}

std::string describe_address(Address address) { return address_fault(address).message; }

}  // namespace cupola::emulator
