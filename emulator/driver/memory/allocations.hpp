#pragma once

// The driver's record of memory. It follows the program's calls, and the engine's follows the streams.

#include <map>
#include <set>

#include "driver/runtime/context.hpp"
#include "memory/address_space.hpp"

namespace cupola::emulator::driver {

/// The device of memory that is the host's.
constexpr int kHost = -1;

/// What has been said of a range of managed memory.
struct Advice {
  bool read_mostly = false;
  CUmemLocation preferred{};
  CUmemLocation prefetched{};
  std::set<int> accessed_by;
};

struct Allocation : Object {
  /// The call that frees it. cuMemFree also frees pooled memory.
  enum class Source : std::uint8_t { plain, host, registered, pooled, mapped, imported, graph, module };

  ~Allocation() override;
  /// Ends the engine's allocation now, which the destructor otherwise does.
  Outcome release(const Order& order);

  Address base = 0;
  std::size_t size = 0;
  int device = kHost;
  Source source = Source::plain;
  bool is_managed = false;
  /// Calls that are not asynchronous wait for all that they do to it.
  bool syncs_operations = false;
  /// Of cuMemHostAlloc or cuMemHostRegister.
  unsigned flags = 0;
  CUmemoryPool pool = nullptr;
  /// Where it is in a shared pool's file.
  std::size_t file_offset = 0;
  /// By the offset at which each range starts.
  std::map<std::size_t, Advice> advice;

  /// It goes after the memory.
  std::shared_ptr<void> owner;
  /// It goes at the call that frees the memory, which may be earlier.
  std::shared_ptr<void> accounting;
  bool needs_release = true;
  void* handle = nullptr;
};

inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }
constexpr std::uint64_t round_up_to(std::uint64_t value, std::uint64_t unit) {
  return (value + unit - 1) / unit * unit;
}

/// Fails unless the device has this much free.
void require_free_memory(int device, std::size_t size);
/// Counts the bytes as used, for as long as the result lives.
std::shared_ptr<void> use_memory(int device, std::size_t size);
/// Where a pool's memory lies. Managed memory counts as a device's.
int device_of(const CUmemPoolProps& properties);
/// How the engine is to make memory on a device, which only that device can use, or on the host.
AllocationOptions options_for(int device, bool is_managed = false);

/// Records memory that the engine has made. `kind` is as for `add_object`.
Allocation& add_allocation(const char* kind, Address base, std::size_t size, int device, Allocation::Source source);
/// New memory of the current context's.
Allocation& allocate_in_context(const char* kind, std::size_t size, int device, bool is_managed = false);
/// Ends the record of one that starts at `base`, and comes from one of `sources`.
std::shared_ptr<Allocation> remove_allocation(Address base, std::initializer_list<Allocation::Source> sources);
/// Null if there is none.
Allocation* allocation_holding(Address address);

/// Fails unless the bytes lie in allocations, or may be the host's pageable memory. Returns whether they are that.
bool check_range(Address address, std::size_t size);

/// Memory with no address yet.
CUmemGenericAllocationHandle create_physical(std::size_t size, const CUmemAllocationProp& properties);

}  // namespace cupola::emulator::driver
