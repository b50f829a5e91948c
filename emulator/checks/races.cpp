#include "checks/races.hpp"

#include <algorithm>
#include <cstring>

#include "checks/streams.hpp"
#include "cupola/support/text.hpp"
#include "execute/block.hpp"
#include "instructions/memory.hpp"

namespace cupola::emulator {
namespace {

constexpr std::size_t kMaxDeferredReads = 1024;
constexpr unsigned kLineWords = kLineBytes / 4;
constexpr std::uint32_t kBytesField = 15 << 10;

constexpr bool can_race(AccessKind a, AccessKind b) {
  if (is_atomic(a) && is_atomic(b)) return false;
  const AccessKind lesser = std::min(a, b);
  const AccessKind greater = std::max(a, b);
  if (lesser == AccessKind::read) return greater == AccessKind::write || greater == AccessKind::atomic_write;
  return lesser == AccessKind::write || greater != AccessKind::atomic_read;
}

/// For each kind, a bit for each kind that it can race with.
constexpr auto kRacingKinds = [] {
  std::array<std::uint8_t, 6> table{};
  for (unsigned a = 0; a < 6; ++a) {
    for (unsigned b = 0; b < 6; ++b) table[a] |= can_race(AccessKind(a), AccessKind(b)) << b;
  }
  return table;
}();

/// The accesses of one op to one region.
class Checker {
 public:
  Checker(Warp& warp, const Op& op, Region& region, AccessKind kind)
      : warp_(warp),
        op_(op),
        block_(*warp.block),
        region_(region),
        kind_(kind),
        is_shared_(region.space == Space::shared),
        number_(block_.number),
        floor_(is_shared_ ? UINT32_MAX : block_.grid.first_unordered_block),
        barrier_time_(block_.order.barrier_time),
        time_(block_.order.time) {}

  void set_time(std::uint32_t time) { time_ = time; }

  void access(unsigned lane, std::uint32_t site, std::uint64_t offset, unsigned size, const void* stored) {
    split(offset);
    const unsigned bytes = size >= 4 ? 15 : low_bits(size) << (region_.base + offset) % 4;
    const Record now = record(lane, bytes, site);
    for (unsigned done = 0; done < size; done += 4) {
      Cell& cell = region_.cell(offset + done);
      if (const Record* old = conflict(cell, now)) [[unlikely]] {
        resolve(cell, *old, now, offset + done, std::min(size, 4U),
                stored ? static_cast<const std::byte*>(stored) + done : nullptr);
      } else if (kind_ == AccessKind::write) {
        add_write(cell, now);
      } else {
        add_other(cell, now);
      }
    }
  }

  /// For lanes from `lane` on that cover a line. False if it takes a look at each word.
  bool access_line(unsigned lane, std::uint32_t site, std::uint64_t offset, unsigned size) {
    Line& line = region_.line(offset);
    if (line.split_block) {
      // Another stream may yet race with the old writes, unless this one replaces them.
      if (!is_past({line.split_block, line.split_time, 0}) || (!is_shared_ && line.split_block >= floor_)) return false;
      if (!is_shared_ && kind_ != AccessKind::write) return false;
      line = {};
    }
    const Record now = record(lane, size / 4, site);
    const auto all_follow = [&](const Record& old) {
      if (is_past(old)) return true;
      if (old.block != number_ || old.thread() / kLanes != warp_.index) return false;
      return old.time < warp_.order.sync_time || (old.thread() == now.thread() && old.bytes() == now.bytes());
    };
    Cell& cell = line.whole;
    if (!all_follow(cell.write)) return false;
    if (kind_ == AccessKind::write) {
      if (!all_follow(cell.latest) || !all_follow(cell.earlier)) return false;
      cell = {now, {}, {}};
      return true;
    }
    if (!all_follow(cell.latest) && distance(cell.latest) >= distance(cell.earlier)) cell.earlier = cell.latest;
    cell.latest = now;
    return true;
  }

 private:
  Record record(unsigned lane, unsigned bytes, std::uint32_t site) const {
    return {number_, time_, Record::pack(warp_.thread(lane), bytes, kind_, site <= Record::kMaxSite ? site : 0)};
  }

  /// All threads of the block follow it.
  bool is_past(const Record& old) const { return old.block == number_ ? old.time < barrier_time_ : old.block < floor_; }

  /// Of two records, the further one is the less likely to be ordered before the next access.
  unsigned distance(const Record& old) const {
    if (is_past(old)) return 0;
    if (old.block == number_) return old.thread() / kLanes == warp_.index ? 1 : 2;
    return block_.grid.record->has_block(old.block) ? 3 : 4;
  }

  bool follows(const Record& old, unsigned thread) const {
    if (is_past(old) || (old.block == number_ && old.thread() == thread)) return true;
    if (old.block == number_ && old.thread() / kLanes == warp_.index && old.time < warp_.order.sync_time) return true;
    if (!warp_.order.lanes && !block_.order.acquired && block_.grid.record->has_block(old.block)) return false;
    return follows_by_knowledge(old, thread % kLanes);
  }

  [[gnu::noinline]] bool follows_by_knowledge(const Record& old, unsigned lane) const {
    if (!block_.grid.record->has_block(old.block) && follows_launch(old.block)) return true;
    const auto knows = [&](const ThreadClock& clock) {
      return clock && (old.time < clock.time_of(ThreadClock::of_block(old.block)) ||
                       old.time < clock.time_of(ThreadClock::of_warp(old.block, old.thread() / kLanes)) ||
                       old.time < clock.time_of(ThreadClock::of_thread(old.block, old.thread())));
    };
    if (const LaneOrders* orders = warp_.order.lanes.get()) {
      const bool is_same_warp = old.block == number_ && old.thread() / kLanes == warp_.index;
      if (is_same_warp && old.time < orders->synced[lane][old.thread() % kLanes]) return true;
      if (knows(orders->acquired[lane])) return true;
    }
    return knows(block_.order.acquired);
  }

  bool follows_launch(std::uint32_t block) const {
    Worker& worker = block_.worker;
    if (!worker.other_launch || !worker.other_launch->has_block(block)) {
      const auto other = launch_of_block(block);
      if (!other) return true;
      worker.other_launch = other;
      worker.follows_other_launch = block_.grid.launch.order.follows(other->stream, other->tick);
    }
    return worker.follows_other_launch;
  }

  const Record* conflict(const Cell& cell, const Record& now) const {
    const unsigned kinds = kRacingKinds[static_cast<unsigned>(kind_)];
    const auto races = [&](const Record& old) {
      return (old.packed & now.packed & kBytesField) && (kinds >> static_cast<unsigned>(old.kind()) & 1) &&
             !follows(old, now.thread());
    };
    if (races(cell.write)) return &cell.write;
    if (races(cell.latest)) return &cell.latest;
    return races(cell.earlier) ? &cell.earlier : nullptr;
  }

  static bool covers(const Record& now, const Record& old) { return (old.packed & ~now.packed & kBytesField) == 0; }

  void add_write(Cell& cell, Record now) const {
    if (now.bytes() == 15) {
      cell = {now, {}, {}};
      return;
    }
    if (covers(now, cell.earlier)) cell.earlier = {};
    if (covers(now, cell.latest)) cell.latest = {};
    const Record old = cell.write;
    if (old.block == now.block && old.time == now.time && old.thread() == now.thread()) {
      now.packed |= old.packed & kBytesField;
    } else if (!covers(now, old) && !is_past(old)) {
      add_other(cell, {old.block, old.time, old.packed & ~(now.packed & kBytesField)});
    }
    cell.write = now;
  }

  void add_other(Cell& cell, const Record& now) const {
    // Atomics on a word have one order, so whatever follows this one follows the earlier ones.
    const auto is_replaced = [&](const Record& old) {
      return is_atomic(now.kind()) && is_atomic(old.kind()) && is_write(old.kind()) && covers(now, old);
    };
    if (is_replaced(cell.earlier)) cell.earlier = {};
    const Record& old = cell.latest;
    const bool is_implied =
        covers(now, old) && !is_write(old.kind()) && old.block == now.block && old.thread() == now.thread();
    if (!is_implied && !is_replaced(old) && distance(old) >= distance(cell.earlier)) cell.earlier = old;
    cell.latest = now;
  }

  void split(std::uint64_t offset) const {
    Line& line = region_.line(offset);
    // What shared memory had before the barrier no longer matters.
    if (!line.split_block && !(is_shared_ && is_past(line.whole.write) && is_past(line.whole.latest))) [[unlikely]] {
      Cell* cells = &region_.cell(offset) - (region_.base + offset) % kLineBytes / 4;
      for (unsigned word = 0; word < kLineWords; ++word) cells[word] = line.cell(word);
    }
    line.split_block = is_shared_ ? number_ : std::max(line.split_block, number_);
    line.split_time = block_.order.time;
  }

  /// Threads may store the same value, and then read it. Anything else is a race.
  [[gnu::noinline]] void resolve(Cell& cell, const Record& old, Record now, std::uint64_t offset, unsigned size,
                                 const std::byte* stored) const {
    if (!block_.grid.record->has_block(old.block)) fail(old, now, offset);
    const Address address = region_.base + offset;
    auto& same = block_.order.same_value_stores;
    if (stored && std::memcmp(stored, region_.data + offset, size) == 0) {
      same.try_emplace(address / 4, SameValueStores{time_}).first->second.threads.set(now.thread());
      now.packed = Record::pack(now.thread(), now.bytes(), AccessKind::silent_write, now.site());
      return add_other(cell, now);
    }
    const auto found = stored || old.kind() != AccessKind::write ? same.end() : same.find(address / 4);
    if (found != same.end()) {
      for (unsigned thread = 0; thread < block_.grid.threads; ++thread) {
        const unsigned each = (now.thread() + thread) % block_.grid.threads;
        if (found->second.threads[each] && follows({number_, found->second.first_time, each}, now.thread())) {
          return add_other(cell, now);
        }
      }
    }
    fail(old, now, offset);
  }

  [[noreturn]] void fail(const Record& old, const Record& now, std::uint64_t offset) const {
    const LaunchRecord& launch = *block_.grid.record;
    const bool is_own = launch.has_block(old.block);
    const LaunchRecord& other = is_own ? launch : *block_.worker.other_launch;
    const Fault earlier = other.fault(Fault::Kind::race, "", old);
    const auto on = [&](const LaunchRecord& each) { return is_own ? "" : concat(" on ", each.stream_name); };
    const std::string problem =
        is_own ? concat("race on ", region_.describe(region_.base + offset)) : stream_race_problem(region_, offset);
    Fault fault =
        Thread{warp_, op_, now.thread() % kLanes}.fault(is_own ? Fault::Kind::race : Fault::Kind::stream_race, "");
    fault.message = concat(problem, "\n  ", to_string(kind_), on(launch), " at ", where(fault), "\n  ",
                           to_string(old.kind()), on(other), " at ", where(earlier));
    fault.object = region_.name;
    fault.other_line = earlier.line;
    throw FaultError(std::move(fault));
  }

  Warp& warp_;
  const Op& op_;
  Block& block_;
  Region& region_;
  const AccessKind kind_;
  const bool is_shared_;
  const std::uint32_t number_;
  const std::uint32_t floor_;
  const std::uint32_t barrier_time_;
  std::uint32_t time_;
};

/// Calls `each(lane, count, is_line)` for each single lane, or for each run of lanes that the checker took as a line.
template <class Each>
void for_each_run(Checker& checker, const Region& region, LaneMask lanes, const Lanes& offsets, unsigned size,
                  bool is_contiguous, bool tries_lines, std::uint32_t site, Each each) {
  const unsigned run = kLineBytes / size;
  const auto whole = static_cast<LaneMask>(low_bits(run));
  StripeLock lock;
  while (lanes) {
    const unsigned lane = std::countr_zero(lanes);
    const std::uint32_t offset = offsets[lane];
    if (region.space == Space::global) lock.lock(region.base + offset);
    bool is_line =
        tries_lines && size >= 4 && (region.base + offset) % kLineBytes == 0 && (lanes >> lane & whole) == whole;
    if (is_line && !(is_contiguous && lane % 16 + run <= 16)) {
      std::uint32_t differences = 0;
      for (unsigned i = 0; i < run; ++i) differences |= offsets[lane + i] ^ (offset + i * size);
      is_line = differences == 0;
    }
    is_line = is_line && checker.access_line(lane, site, offset, size);
    each(lane, is_line ? run : 1, is_line);
    lanes &= ~((is_line ? whole : 1U) << lane);
  }
}

void record_reads(Checker& checker, const Op& op, Region& region, LaneMask lanes, const Lanes& offsets,
                  bool is_contiguous, std::uint32_t site) {
  const unsigned size = op.mode.size;
  for_each_run(checker, region, lanes, offsets, size, is_contiguous, !(op.mode.flags & kPrecedesAtomic), site,
               [&](unsigned lane, unsigned, bool is_line) {
                 if (!is_line) checker.access(lane, site, offsets[lane], size, nullptr);
               });
}

void record_deferred_reads(SharedArray& array, const BlockOrder& order) {
  for (const DeferredReads::Read& read : array.reads.reads) {
    if (read.time < order.barrier_time) break;
    Checker checker(*read.warp, *read.op, array, load_kind(*read.op));
    checker.set_time(read.time);
    record_reads(checker, *read.op, array, read.lanes, read.offsets, false, read.site);
  }
  array.reads.reads.clear();
}

void begin_write(const Warp& warp, Region& region) {
  if (region.space != Space::shared) return;
  auto& array = static_cast<SharedArray&>(region);
  if (!array.reads.reads.empty()) record_deferred_reads(array, warp.block->order);
  array.reads.write_time = warp.block->order.time;
}

/// Defers a read of shared memory, if nothing can race with it yet.
bool defer(Warp& warp, const Op& op, SharedArray& array, const Lanes& offsets, std::uint32_t site) {
  const BlockOrder& order = warp.block->order;
  auto& [reads, write_time] = array.reads;
  if (write_time >= order.barrier_time) return false;
  if (!reads.empty() && reads[0].time < order.barrier_time) reads.clear();
  if (reads.size() == kMaxDeferredReads) record_deferred_reads(array, order);
  reads.emplace_back(offsets, &warp, &op, warp.active, order.time, site);
  return true;
}

}  // namespace

void check_access(const Thread& thread, Region& region, std::uint64_t offset, unsigned size, AccessKind kind,
                  const void* stored) {
  if (is_write(kind)) begin_write(thread.warp, region);
  Checker(thread.warp, thread.op, region, kind)
      .access(thread.lane, thread.warp.site(thread.op, thread.lane), offset, size, stored);
}

void check_load(Warp& warp, const Op& op, Region& region, const Lanes& offsets, bool is_contiguous) {
  const std::uint32_t site = warp.site(op, warp.first_lane());
  if (region.space == Space::shared && defer(warp, op, static_cast<SharedArray&>(region), offsets, site)) return;
  Checker checker(warp, op, region, load_kind(op));
  record_reads(checker, op, region, warp.active, offsets, is_contiguous, site);
}

void check_and_store(Warp& warp, const Op& op, Region& region, const Lanes& offsets, bool is_contiguous,
                     const Lanes* const* words) {
  begin_write(warp, region);
  Checker checker(warp, op, region, AccessKind::write);
  const unsigned size = op.mode.size;
  const std::uint32_t site = warp.site(op, warp.first_lane());
  std::uint8_t* defined = region.is_all_defined() ? nullptr : region.defined;
  const auto store = [&](unsigned first, unsigned count, bool is_line) {
    if (is_line && defined) std::memset(defined + offsets[first], 0xFF, kLineBytes);
    if (is_line && size == 4)
      return void(std::memcpy(region.data + offsets[first], words[0]->words + first, kLineBytes));
    for (unsigned lane = first; lane < first + count; ++lane) {
      std::uint32_t value[4];
      for (unsigned i = 0; i * 4 < size; ++i) value[i] = (*words[i])[lane];
      if (!is_line) checker.access(lane, site, offsets[lane], size, value);
      copy_value(region.data + offsets[lane], value, size);
      if (!is_line && defined) copy_value(defined + offsets[lane], std::array{~0U, ~0U, ~0U, ~0U}.data(), size);
    }
  };
  for_each_run(checker, region, warp.active, offsets, size, is_contiguous, true, site, store);
}

}  // namespace cupola::emulator
