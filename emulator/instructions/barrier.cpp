// The barriers of a block. An op's inputs are the barrier's number, its count of threads, and a vote.

#include "checks/definedness.hpp"
#include "checks/divergence.hpp"
#include "cupola/support/text.hpp"
#include "instructions/common.hpp"
#include "instructions/control.hpp"

namespace cupola::emulator {
namespace {

enum class BarrierAction : std::uint8_t { sync, arrive, count, all, any };
constexpr std::uint16_t kAligned = 1;

bool is_complete(const Block& block, const Barrier& barrier) {
  if (barrier.expected == 0) return barrier.threads >= block.live_threads;
  // A warp counts whole once all of its threads are there.
  unsigned threads = 0;
  for (const Warp& warp : block.warps) {
    const LaneMask arrived = barrier.arrived[warp.index];
    if (arrived && !(warp.live & ~arrived)) threads += kLanes;
  }
  return threads >= barrier.expected;
}

void give_result(Warp& warp, const Path& path, const Barrier& barrier) {
  const auto action = static_cast<BarrierAction>(path.op->mode.variant);
  const bool holds = action == BarrierAction::all ? barrier.ayes == barrier.threads : barrier.ayes != 0;
  Word result{action == BarrierAction::count ? barrier.ayes : holds ? ~0U : 0};
  spoil(result, barrier.undefined_vote);
  for (const unsigned lane : LanesOf{path.lanes}) warp.set_word(path.op->output(0), lane, result);
}

void check_ended_threads(Block& block, const Thread& waiter) {
  for (Warp& warp : block.warps) {
    check_absent_lanes(waiter, warp, ~warp.live, "a barrier");
    warp.last_store = {};
  }
}

void open_barrier(Block& block, unsigned number) {
  Barrier& barrier = block.barriers[number];
  const bool is_whole = barrier.expected == 0;
  bool needs_check = block.grid.is_checked && is_whole;
  if (needs_check) order_block(block);
  for (Warp& warp : block.warps) {
    const LaneMask waiting = barrier.waiting[warp.index];
    if (!is_whole && warp.is_checked) learn(warp, waiting, barrier.clock);
    for (std::size_t i = 0; waiting && i < warp.paths.size();) {
      Path path = warp.paths[i];
      if (path.state != Path::State::at_barrier || !(path.lanes & waiting)) {
        ++i;
        continue;
      }
      warp.paths[i].lanes &= ~waiting;
      if (!warp.paths[i].lanes) warp.paths.erase(warp.paths.begin() + static_cast<std::ptrdiff_t>(i));
      path.lanes &= waiting;
      if (std::exchange(needs_check, false)) check_ended_threads(block, {warp, *path.op, *LanesOf{path.lanes}});
      if (path.op->outputs) give_result(warp, path, barrier);
      // They wait for the next round, so that no warp runs ahead and each turn ends.
      warp.suspend({path.op->next(), path.lanes, path.depth, Path::State::yielded});
    }
  }
  barrier = {};
  block.open_barriers &= ~(1U << number);
}

/// All threads must reach __syncthreads at the same line.
void check_same_site(Warp& warp, const Op& op, Barrier& barrier) {
  for (const unsigned lane : LanesOf{warp.depth == 0 ? 1U << warp.first_lane() : warp.active}) {
    const std::uint32_t site = warp.site(op, lane);
    if (!barrier.site) barrier.first_thread = warp.thread(lane);
    if (barrier.site.value_or(site) == site) {
      barrier.site = site;
      continue;
    }
    const Site& other = (*warp.block->grid.program.sites)[*barrier.site];
    Fault fault = Thread{warp, op, lane}.fault(Fault::Kind::divergent_barrier,
                                               "the threads of a block wait at different barriers");
    fault.message += concat("\n  ", name_thread(*warp.block, barrier.first_thread), " waits at ", other);
    fault.other_line = other.line;
    throw FaultError(std::move(fault));
  }
}

const Op* run_barrier(Warp& warp, const Op& op) {
  Block& block = *warp.block;
  const Thread first{warp, op, warp.first_lane()};
  const std::uint32_t number = first.defined(0, "names a barrier");
  std::uint32_t expected = first.defined(1, "is a barrier's count");
  if (number >= block.barriers.size() || expected % kLanes != 0) {
    first.fail(Fault::Kind::illegal_instruction, concat("there is no barrier ", number, " for ", expected, " threads"));
  }
  const auto action = static_cast<BarrierAction>(op.mode.variant);
  Barrier& barrier = block.barriers[number];
  block.open_barriers |= 1U << number;
  barrier.expected = expected;
  barrier.threads += std::popcount(warp.active);
  barrier.arrived[warp.index] |= warp.active;
  for (const unsigned lane : LanesOf{op.outputs ? warp.active : 0}) {
    const Word vote = warp.word(op.input(2), lane);
    barrier.ayes += vote.bits != 0;
    spoil(barrier.undefined_vote, vote);
  }
  if (warp.is_checked && expected != 0) {
    fence(warp, warp.active, Scope::block);
    barrier.clock.join(fenced_clock(warp, warp.active, Scope::block));
  } else if (warp.is_checked && (op.mode.flags & kAligned)) {
    check_same_site(warp, op, barrier);
  }
  if (action == BarrierAction::arrive) {
    warp.suspend(op.next(), warp.active);
  } else {
    barrier.waiting[warp.index] |= warp.active;
    warp.suspend(&op, warp.active, Path::State::at_barrier);
  }
  if (is_complete(block, barrier)) open_barrier(block, number);
  return warp.resume();
}

const Op* run_nothing(Warp&, const Op& op) { return op.next(); }

void decode_barrier(Decoder& d) {
  if (d.opcode() == "bar" && d.take("warp")) {
    d.require("sync");
    emit_convergence(d, d.source(0, Type::b32).low, Meeting::sync);
    d.emit(run_nothing, Rows32{}, Rows32{});
    return;
  }
  d.take("cta");
  const bool is_aligned = d.opcode() == "bar" || d.take("aligned");
  unsigned action = d.take_one({"sync", "arrive", "red"});
  const bool reduces = action == static_cast<unsigned>(BarrierAction::count);
  std::vector<Row> outputs;
  if (reduces) {
    action += d.take_one({"popc", "and", "or"});
    outputs.push_back(
        d.destination(0, d.take_type(action == static_cast<unsigned>(BarrierAction::count) ? Type::u32 : Type::pred))
            .low);
  }
  unsigned next = reduces;
  const Row number = d.source(next++, Type::u32).low;
  const bool has_count = action == static_cast<unsigned>(BarrierAction::arrive) || d.operand_count() > next + reduces;
  const Row count = has_count ? d.source(next++, Type::u32).low : kZero;
  const Row vote = reduces ? d.source(next, Type::pred).low : kZero;
  d.emit(run_barrier, outputs, std::array{number, count, vote}).mode = {.variant = static_cast<std::uint8_t>(action),
                                                                        .flags = is_aligned};
}

}  // namespace

void release_barriers(Warp& warp) {
  Block& block = *warp.block;
  for (const unsigned number : LanesOf{block.open_barriers}) {
    if (is_complete(block, block.barriers[number])) open_barrier(block, number);
  }
}

Opcodes barrier_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"bar", decode_barrier}, {"barrier", decode_barrier}};
  return kOpcodes;
}

}  // namespace cupola::emulator
