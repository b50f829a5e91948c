#pragma once

#include <deque>

#include "checks/races.hpp"
#include "execute/grid.hpp"
#include "execute/warp.hpp"

namespace cupola::emulator {

struct SharedArray : Region {
  /// Makes all of it never written.
  void forget();

  Pages storage;
  Pages shadow;
  DeferredReads reads;
};

struct Barrier {
  /// By warp.
  std::array<LaneMask, 32> arrived{};
  std::array<LaneMask, 32> waiting{};
  unsigned threads = 0;
  /// 0 stands for all of the block's threads.
  unsigned expected = 0;
  /// The votes of a reduction.
  unsigned ayes = 0;
  Word undefined_vote;
  /// The first to arrive at a barrier that all must reach by the same instruction.
  std::optional<std::uint32_t> site;
  unsigned first_thread = 0;
  ThreadClock clock;
};

/// An mbarrier object. Its eight bytes of shared memory are not used.
struct MemoryBarrier {
  std::uint32_t expected = 0;
  std::uint32_t pending = 0;
  std::uint32_t phase = 0;
  ThreadClock arriving;
  ThreadClock completed;
};

/// The special registers that are the same for a whole block.
enum class Uniform : std::uint8_t {
  block_size = 0,
  block_index = 3,
  grid_size = 6,
  multiprocessor = 9,
  multiprocessors,
  dynamic_shared_bytes,
  total_shared_bytes,
  workspace_high,
  workspace_low,
  grid_id,
  count,
};

/// One turn of each of a block's warps.
struct Round {
  bool has_run = false;
  /// A thread did more than go round a loop that waits.
  bool has_worked = false;
  /// A thread yielded, so that another could change what it reads.
  bool has_yielded = false;
};

/// What a waiting thread read last.
struct Poll {
  const Region* region = nullptr;
  Address address = 0;
  std::uint32_t site = 0;
  unsigned thread = 0;
};

/// A resident block. Its memory serves one block of the grid after another.
struct Block {
  Block(Grid& grid, Worker& worker);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void start(std::uint64_t block_index);
  /// Throws the fault if threads are left and none can run.
  Round run_round();
  SharedArray* shared_at(std::uint32_t address) const {
    const std::uint32_t slot = address >> kSharedSlotBits;
    return slot < shared_by_slot.size() ? shared_by_slot[slot] : nullptr;
  }
  std::uint32_t& uniform(Uniform which, unsigned axis = 0) { return uniforms[static_cast<unsigned>(which) + axis]; }

  Grid& grid;
  Worker& worker;
  std::uint64_t index = 0;
  /// Among the blocks of all launches.
  std::uint32_t number = 0;
  unsigned live_threads = 0;
  std::array<std::uint32_t, static_cast<unsigned>(Uniform::count)> uniforms{};
  Pages register_storage;
  std::byte* registers = nullptr;
  Pages stacks;
  std::vector<Warp> warps;
  std::deque<SharedArray> shared;
  std::vector<SharedArray*> shared_by_slot;
  std::array<Barrier, 16> barriers;
  /// A bit for each barrier that threads have arrived at.
  std::uint32_t open_barriers = 0;
  std::unordered_map<std::uint32_t, MemoryBarrier> memory_barriers;
  BlockOrder order;

  Round round;
  Poll last_poll;
  /// Where threads have polled since the block last worked.
  bool polls_shared = false;
  bool polls_global = false;
  bool polls_host = false;
  unsigned idle_rounds = 0;
};

}  // namespace cupola::emulator
