#pragma once

#include <vector>

#include "execute/warp.hpp"

/// The check for races: two accesses to a byte, one of them a write, that nothing orders.
namespace cupola::emulator {

/// Reads of a shared array that nothing has written since the last barrier. They can race only with a later write,
/// and mostly the next barrier comes first, so they are not put in the cells until a write comes.
struct DeferredReads {
  struct Read {
    Read(const Lanes& offsets, Warp* warp, const Op* op, LaneMask lanes, std::uint32_t time, std::uint32_t site)
        : offsets(offsets), warp(warp), op(op), lanes(lanes), time(time), site(site) {}

    Lanes offsets;
    Warp* warp;
    const Op* op;
    LaneMask lanes;
    std::uint32_t time;
    std::uint32_t site;
  };

  void clear() {
    reads.clear();
    write_time = 0;
  }

  std::vector<Read> reads;
  std::uint32_t write_time = 0;
};

/// Checks and records one thread's access. For a write, `stored` has the new bytes, and memory still has the old.
/// In global memory the caller holds the stripe's lock.
void check_access(const Thread& thread, Region& region, std::uint64_t offset, unsigned size, AccessKind kind,
                  const void* stored = nullptr);

/// The same for a plain load by all active lanes. `is_contiguous` says that each half of the warp is known to be.
void check_load(Warp& warp, const Op& op, Region& region, const Lanes& offsets, bool is_contiguous);

/// The same for a plain store, which it also does. `words` has a row for each word of the value.
void check_and_store(Warp& warp, const Op& op, Region& region, const Lanes& offsets, bool is_contiguous,
                     const Lanes* const* words);

}  // namespace cupola::emulator
