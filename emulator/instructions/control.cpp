#include "instructions/control.hpp"

#include "checks/undefined_branch.hpp"
#include "execute/block.hpp"
#include "instructions/common.hpp"
#include "instructions/lanewise.hpp"
#include "program/function_builder.hpp"

namespace cupola::emulator {
namespace {

/// The reads that change nothing in one turn, after which a loop is taken to be waiting.
constexpr unsigned kPollsInTurn = 16;

const Op* branch(Warp& warp, const Op& op) {
  if (const LaneMask lanes = warp.undefined_in(op.input(0)) & warp.active) return branch_on_undefined(warp, op, lanes);
  const Lanes& predicate = warp.input(op, 0);
  LaneMask holds = 0;
  for (unsigned lane = 0; lane < kLanes; ++lane) holds |= predicate[lane] & kLaneBits[lane];
  const LaneMask taken = holds & warp.active;
  if (taken == 0 || taken == warp.active) return warp.go_to(&op + op.targets[taken == 0]);
  warp.suspend(&op + op.targets[0], taken);
  warp.suspend(&op + op.targets[1], warp.active & ~taken);
  return warp.resume();
}

/// Lets the warp's other lanes run, and then the other warps.
const Op* yield(Warp& warp, const Op* next) {
  warp.block->round.has_yielded = true;
  warp.suspend(next, warp.active, Path::State::yielded);
  return warp.resume();
}

const Op* run_sleep(Warp& warp, const Op& op) {
  // A GPU sleeps for at most 1 ms, and may wake at once. Only a long sleep is worth the host's time.
  const std::uint32_t duration = std::min(warp.input(op, 0)[warp.first_lane()], 1'000'000U);
  warp.polls += kPollsInTurn;
  if (duration < 20'000) return op.next();
  warp.wake_time = nanoseconds() + duration;
  return yield(warp, op.next());
}

const Op* run_trap(Warp& warp, const Op& op) {
  const Thread thread{warp, op, warp.first_lane()};
  Fault fault = thread.fault(Fault::Kind::trap, "the kernel ran a trap instruction");
  const Grid& grid = warp.block->grid;
  if (grid.program.reads_workspace && !grid.launch.cooperative) {
    fault.message += "\n  A grid's sync() traps unless the launch is cooperative, which this one is not.";
  }
  throw FaultError(std::move(fault));
}

const Op* run_bad_index(Warp& warp, const Op& op) {
  Thread{warp, op, warp.first_lane()}.fail(Fault::Kind::illegal_instruction, "a branch's index is past its table");
}

void decode_bra(Decoder& d) {
  d.take("uni");
  d.builder.jump_to(d.builder.block_of(d.operand(0).name));
}

void decode_brx(Decoder& d) {
  d.require("idx");
  d.take("uni");
  const Row index = d.source(0, Type::u32).low;
  std::uint32_t number = 0;
  for (const std::uint32_t target : d.builder.targets_of(d.operand(1).name)) {
    d.builder.branch_to(d.compute(equal_handler(), {index, d.constant(number++), kZero}, Flow::equality), false,
                        target);
  }
  d.builder.leave(run_bad_index);
}

void decode_ret(Decoder& d) {
  d.take("uni");
  d.builder.leave(d.builder.function.is_kernel || d.opcode() == "exit" ? exit_thread : return_from_call);
}

void decode_trap(Decoder& d) { d.builder.leave(run_trap); }

void decode_nanosleep(Decoder& d) { d.emit(run_sleep, {}, {d.source(0, d.take_type(Type::u32)).low}); }

/// There is no profiler to tell.
void decode_pmevent(Decoder& d) {
  d.take("mask");
  d.literal(0);
}

}  // namespace

const Op* jump(Warp& warp, const Op& op) { return warp.go_to(&op + op.targets[0]); }

Handler branch_handler() { return vectorized<branch>(); }

const Op* repeat(Warp& warp, const Op& op) {
  const Op* head = &op + op.targets[0];
  if (--warp.iterations_left > 0 && warp.polls < kPollsInTurn) [[likely]]
    return warp.go_to(head);
  if (std::exchange(warp.polls, 0) != 0) return yield(warp, head);
  // The lanes that wait after the loop stay there.
  warp.suspend(head, warp.active);
  return nullptr;
}

const Op* repeat_waiting(Warp& warp, const Op& op) { return yield(warp, &op + op.targets[0]); }

const Op* exit_thread(Warp& warp, const Op&) {
  warp.live &= ~warp.active;
  warp.has_worked = true;
  warp.block->live_threads -= std::popcount(warp.active);
  if (!warp.paths.empty()) release_converged(warp);
  if (warp.block->open_barriers) release_barriers(warp);
  return warp.resume();
}

Opcodes control_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"bra", decode_bra},
                                        {"brx", decode_brx},
                                        {"ret", decode_ret},
                                        {"exit", decode_ret},
                                        {"trap", decode_trap},
                                        {"brkpt", decode_trap},
                                        {"nanosleep", decode_nanosleep},
                                        {"pmevent", decode_pmevent}};
  return kOpcodes;
}

}  // namespace cupola::emulator
