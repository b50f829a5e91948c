#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>

/// What the checks keep beside memory. All zero means never written and never accessed.
namespace cupola::emulator {

/// The number of the read that first gave an uninitialized value, with the flags below.
using Origin = std::uint32_t;
/// The value is no copy of padding, so it must not reach the host.
inline constexpr Origin kResult = 1U << 31;
/// In shared memory: the bytes are the target of a cp.async, and the rest of the origin is its site.
inline constexpr Origin kInFlight = 1U << 30;

/// Volatile accesses count as atomic. An atomic that changes nothing is a read.
enum class AccessKind : std::uint8_t {
  read,
  write,
  /// It stored what was there already.
  silent_write,
  atomic_read,
  atomic_write,
  /// An atomic that programs try after a plain read of the same word, such as a compare-and-swap.
  atomic_retry,
};

constexpr bool is_atomic(AccessKind kind) { return kind >= AccessKind::atomic_read; }
constexpr bool is_write(AccessKind kind) { return kind != AccessKind::read && kind != AccessKind::atomic_read; }

/// One access to a word.
struct Record {
  static constexpr std::uint32_t kMaxSite = (1U << 15) - 1;

  /// Blocks are numbered through all launches, from 1.
  std::uint32_t block;
  /// By that block's clock.
  std::uint32_t time;
  /// From the lowest bit: 10 for the thread, 4 for the word's bytes, 3 for the kind and 15 for the site.
  std::uint32_t packed;

  static constexpr std::uint32_t pack(unsigned thread, unsigned bytes, AccessKind kind, unsigned site) {
    return thread | bytes << 10 | static_cast<unsigned>(kind) << 14 | site << 17;
  }
  unsigned thread() const { return packed & 1023; }
  unsigned bytes() const { return packed >> 10 & 15; }
  AccessKind kind() const { return static_cast<AccessKind>(packed >> 14 & 7); }
  unsigned site() const { return packed >> 17; }
};

struct Cell {
  /// The last plain write.
  Record write;
  /// Reads and atomics since then: the last one, and an earlier one that it may not follow.
  Record latest;
  Record earlier;
};

inline constexpr unsigned kLineBytes = 64;

/// Stands for the cells of an aligned line while each access covers all of it, with neighbouring threads in order.
struct Line {
  /// A record has the first thread and, in place of the bytes, the number of words for each thread.
  Cell whole;
  /// Not 0 while the cells hold the records: the latest block that used them, and its time.
  std::uint32_t split_block;
  std::uint32_t split_time;

  Cell cell(unsigned word) const {
    const auto part = [&](Record record) {
      if (record.block) record.packed = (record.packed + (word >> (record.bytes() >> 1))) | 15 << 10;
      return record;
    };
    return {part(whole.write), part(whole.latest), part(whole.earlier)};
  }
};

/// Holds the lock of one 512-byte stripe of global memory at a time. It guards the cells, and wide volatile accesses.
class StripeLock {
 public:
  static constexpr unsigned kStripes = 1024;
  static unsigned stripe_of(std::uint64_t address) { return (address >> 9 ^ address >> 19) % kStripes; }

  StripeLock() = default;
  StripeLock(const StripeLock&) = delete;
  StripeLock& operator=(const StripeLock&) = delete;
  ~StripeLock() { unlock(); }

  void lock(std::uint64_t address) {
    if (address >> 9 == line_) return;
    unlock();
    line_ = address >> 9;
    held_ = &stripes[stripe_of(address)].is_held;
    while (held_->exchange(true, std::memory_order_acquire)) {
      for (int spins = 0; held_->load(std::memory_order_relaxed); ++spins) {
        if (spins > 2000) std::this_thread::yield();
      }
    }
  }

  void unlock() {
    if (held_) std::exchange(held_, nullptr)->store(false, std::memory_order_release);
    line_ = UINT64_MAX;
  }

 private:
  struct alignas(64) Stripe {
    std::atomic<bool> is_held;
  };
  static inline Stripe stripes[kStripes];

  std::atomic<bool>* held_ = nullptr;
  std::uint64_t line_ = UINT64_MAX;
};

}  // namespace cupola::emulator
