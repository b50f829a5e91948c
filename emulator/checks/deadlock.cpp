#include "checks/deadlock.hpp"

#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

/// Enough for any value in a waiting loop to have settled.
constexpr unsigned kIdleRounds = 64;

/// Over all launches, since a kernel may wait for one on another stream.
std::atomic<unsigned> busy_workers = 0;
std::atomic<std::uint64_t> epochs = 0;

/// A thread that can run, if there is one.
Thread some_thread(Block& block) {
  for (const bool must_run : {true, false}) {
    for (Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        if (must_run && path.state > Path::State::yielded) continue;
        const Op* op = path.op;
        while (op->flow != Flow::custom) ++op;
        return {warp, *op, static_cast<unsigned>(std::countr_zero(path.lanes))};
      }
    }
  }
  return {block.warps[0], block.grid.function.code.back(), 0};
}

[[noreturn]] void fail_spinning(Block& block) {
  const Poll& poll = block.last_poll;
  const Grid& grid = block.grid;
  const char* hint =
      grid.next_block < grid.blocks ? "\n  The blocks that have not started cannot, until one of these ends." : "";
  if (!poll.region) {
    some_thread(block).fail(Fault::Kind::deadlock,
                            concat("deadlock: a thread spins, and no other can end its wait", hint));
  }
  Fault fault = grid.record->fault(
      Fault::Kind::deadlock,
      concat("deadlock: a thread spins on ", poll.region->describe(poll.address), ", and no other can change it"),
      poll.site, block.index, poll.thread);
  fault.message += hint;
  fault.object = poll.region->name;
  throw FaultError(std::move(fault));
}

}  // namespace

DeadlockDetector::DeadlockDetector(const Grid& grid) : grid_(grid) { set_stuck(false); }

DeadlockDetector::~DeadlockDetector() {
  if (!is_stuck_) set_stuck(true);
}

void DeadlockDetector::set_stuck(bool is_stuck) {
  is_stuck_ = is_stuck;
  is_stuck ? --busy_workers : ++busy_workers;
  ++epochs;
}

void DeadlockDetector::check(std::span<const std::unique_ptr<Block>> blocks) {
  bool all_are_idle = true;
  for (const auto& block : blocks) {
    const bool is_idle = ++block->idle_rounds > kIdleRounds && !block->polls_host;
    // Only its own threads can write a block's shared memory.
    if (is_idle && block->polls_shared && !block->polls_global) fail_spinning(*block);
    all_are_idle &= is_idle;
  }
  if (all_are_idle != is_stuck_) set_stuck(all_are_idle);
  if (!is_stuck_) return;
  if (busy_workers != 0 || std::exchange(epoch_, epochs) != epochs) since_ = nanoseconds();
  if (std::chrono::nanoseconds(nanoseconds() - since_) > grid_.launch.deadlock_timeout) fail_spinning(*blocks[0]);
}

void fail_cancelled(Block& block) { some_thread(block).fail(Fault::Kind::cancelled, "the kernel was interrupted"); }

}  // namespace cupola::emulator
