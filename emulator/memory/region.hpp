#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "checks/shadow.hpp"
#include "checks/thread_clock.hpp"
#include "memory/address_space.hpp"
#include "program/types.hpp"

namespace cupola::emulator {

/// Bytes that are bounded together, with their shadow: an allocation, a shared array, or a warp's stacks.
struct Region {
  Address base = 0;
  std::uint64_t size = 0;
  Space space = Space::global;
  std::byte* data = nullptr;
  /// A set bit has been written. Null where all count as written.
  std::uint8_t* defined = nullptr;
  /// For each byte that is not wholly defined, where its value came from.
  Origin* origins = nullptr;
  /// One for each aligned four bytes. Null where races are not looked for.
  Cell* cells = nullptr;
  Line* lines = nullptr;
  /// All bytes before this offset are defined. Loads move it on.
  std::atomic<std::uint64_t> defined_prefix = 0;
  /// Until it is set, `origins` is all zero and is left untouched.
  std::atomic<bool> has_origins = false;
  std::atomic<bool> is_freed = false;
  std::string name;

  bool holds(Address address, std::uint64_t bytes) const {
    return address - base < size && bytes <= size - (address - base);
  }
  Cell& cell(std::uint64_t offset) const { return cells[(offset + base % kLineBytes) / 4]; }
  Line& line(std::uint64_t offset) const { return lines[(offset + base % kLineBytes) / kLineBytes]; }
  bool is_all_defined() const { return !defined || defined_prefix.load(std::memory_order_relaxed) == size; }
  void mark_written(std::uint64_t offset, std::uint64_t bytes);
  /// Call it when the byte at `offset` may no longer be defined.
  void shorten_defined_prefix(std::uint64_t offset);
  /// Looks at a bounded number of bytes.
  void extend_defined_prefix();
  /// Such as "2 bytes past the end of tile, of 64 bytes".
  std::string describe(Address address) const;
};

/// Zeroed memory of the host's, which takes room only where it is touched.
class Pages {
 public:
  Pages() = default;
  explicit Pages(std::uint64_t size, bool page_aligned = false);
  /// Takes over a mapping.
  Pages(void* mapping, std::uint64_t size) : data_(static_cast<std::byte*>(mapping), {size}) {}

  std::byte* data() const { return data_.get(); }

 private:
  struct Release {
    /// 0 for memory from calloc.
    std::uint64_t mapped;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Release> data_{nullptr, {}};
};

/// The bytes that `attach_shadow` needs for a region of `size`.
std::uint64_t shadow_size(std::uint64_t size);
void attach_shadow(Region& region, std::byte* shadow);

struct StreamUse;

/// A region of the address space. A running kernel keeps it alive past its free.
struct Allocation : Region {
  Allocation();
  ~Allocation();

  bool is_host_visible() const { return options.kind >= MemoryKind::pinned; }

  std::uint64_t id = 0;
  /// Its `access` is not kept up to date; `readers` and `writers` are.
  AllocationOptions options;
  std::atomic<std::uint32_t> readers = 0;
  std::atomic<std::uint32_t> writers = 0;
  /// Keeps its addresses from being used again.
  std::shared_ptr<void> reservation;
  Pages storage;
  Pages shadow;
  int descriptor = -1;

  std::mutex uses_mutex;
  std::vector<StreamUse> uses;

  /// What a thread learns by reading a word that others have released.
  struct Release {
    ThreadClock clock;
    std::uint32_t last_block = 0;
  };
  std::atomic<bool> has_releases = false;
  std::mutex releases_mutex;
  std::map<std::uint64_t, Release> releases;
};

/// The live allocation that holds `address`, or null.
std::shared_ptr<Allocation> allocation_at(Address address);

/// The fault for an access that no live allocation holds. Its message is only the description of the address.
Fault address_fault(Address address);

}  // namespace cupola::emulator
