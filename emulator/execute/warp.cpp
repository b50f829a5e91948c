#include "execute/warp.hpp"

#include <algorithm>

#include "checks/definedness.hpp"
#include "execute/block.hpp"
#include "execute/dispatch.hpp"

namespace cupola::emulator {

void Warp::prepare(Block& owner, unsigned number) {
  const Grid& grid = owner.grid;
  block = &owner;
  index = number;
  is_checked = grid.is_checked;
  bases[0] = owner.registers + std::size_t{number} * grid.rows * sizeof(Lanes);
  bases[1] = reinterpret_cast<std::byte*>(reinterpret_cast<std::uintptr_t>(grid.program.constants.data()) - 1);
  stack.space = Space::local;
  stack.size = std::uint64_t{grid.stack_bytes} * kLanes;
  stack.data = owner.stacks.data() + stack.size * number;
  Dim3 position = coordinates(thread(0), grid.launch.block);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned axis = 0; axis < 3; ++axis) row(kThreadIndex + register_row(axis))[lane] = position[axis];
    for (unsigned axis = 0; ++position[axis] == grid.launch.block[axis] && axis < 2; ++axis) position[axis] = 0;
  }
  std::ranges::fill(row(kFrame).words, kFrameGap);
  activate(kAllLanes);
  for (const Op& op : grid.function.setup) op.run(*this, op);
}

void Warp::start() {
  live = low_bits(std::min(kLanes, block->grid.threads - thread(0)));
  paths.assign(1, {block->grid.function.code.data(), live, 0, Path::State::ready});
  wake_time = 0;
  if (!states.empty()) {
    states.clear();
    std::ranges::fill(row(kFrame).words, kFrameGap);
  }
  if (!is_checked) return;
  order = {};
  last_store = {};
  stack.defined = nullptr;
  if (std::exchange(is_tracking, false)) std::ranges::fill(undefined_lanes, 0);
  undefined_rows = 0;
}

void Warp::take_turn() {
  iterations_left = kTurnLength;
  has_worked = false;
  polls = 0;
  for (std::size_t i = 0; i < paths.size();) {
    if (paths[i].state != Path::State::yielded) {
      ++i;
      continue;
    }
    const Path path = paths[i];
    paths.erase(paths.begin() + static_cast<std::ptrdiff_t>(i));
    suspend({path.op, path.lanes, path.depth, Path::State::ready});
  }
  dispatch(*this, resume());
  has_worked |= iterations_left != kTurnLength;
}

void Warp::activate(LaneMask lanes) {
  if (lanes == active) return;
  active = lanes;
  for (unsigned lane = 0; lane < kLanes; ++lane) enabled[lane] = (lanes & kLaneBits[lane]) == kLaneBits[lane] ? ~0U : 0;
}

void Warp::suspend(const Path& path) {
  for (Path& other : paths) {
    if (other.op != path.op || other.depth != path.depth || other.state != path.state) continue;
    other.lanes |= path.lanes;
    return;
  }
  paths.push_back(path);
}

const Op* Warp::resume() {
  Path* best = nullptr;
  for (Path& path : paths) {
    if (path.state != Path::State::ready) continue;
    if (!best || path.depth > best->depth || (path.depth == best->depth && std::less()(path.op, best->op)))
      best = &path;
  }
  if (!best) return nullptr;
  const Op* op = best->op;
  depth = best->depth;
  activate(best->lanes);
  if (best != &paths.back()) *best = paths.back();
  paths.pop_back();
  earliest_ready = UINTPTR_MAX;
  for (const Path& path : paths) {
    if (path.state != Path::State::ready || path.depth != depth) continue;
    earliest_ready = std::min(earliest_ready, reinterpret_cast<std::uintptr_t>(path.op));
  }
  return op;
}

LaneState& Warp::state(unsigned lane) {
  if (states.empty()) states.resize(kLanes);
  return states[lane];
}

std::uint32_t Warp::calling_site(const Op& op, unsigned lane) const {
  if (states.empty()) return op.site;
  const std::vector<Site>& sites = *block->grid.program.sites;
  const std::vector<Call>& calls = states[lane].calls;
  std::uint32_t result = op.site;
  for (auto call = calls.rbegin(); call != calls.rend() && sites[result].is_in_toolkit; ++call) result = call->op->site;
  return result;
}

const Op& Warp::kernel_op(const Op& op, unsigned lane) const {
  return *(states.empty() || states[lane].calls.empty() ? &op : states[lane].calls[0].op);
}

void Warp::mark_defined(Row row, LaneMask lanes) {
  if (!(undefined_in(row) & lanes)) return;
  undefined_lanes[index_of(row)] &= ~lanes;
  if (undefined_lanes[index_of(row)] == 0) is_tracking = --undefined_rows != 0;
}

void Warp::set_shadow(Row row, unsigned lane, std::uint32_t undefined, Origin origin) {
  if (!undefined) return mark_defined(row, 1U << lane);
  if (row == kSink) return;
  if (!shadows) {
    undefined_lanes.resize(block->grid.rows);
    shadow_storage = Pages(block->grid.rows * sizeof(RowShadow), true);
    shadows = reinterpret_cast<RowShadow*>(shadow_storage.data());
  }
  LaneMask& lanes = undefined_lanes[index_of(row)];
  undefined_rows += lanes == 0;
  lanes |= 1U << lane;
  is_tracking = true;
  shadows[index_of(row)].undefined[lane] = undefined;
  shadows[index_of(row)].origins[lane] = origin;
}

Fault Thread::fault(Fault::Kind kind, const std::string& problem) const {
  return warp.block->grid.record->fault(kind, problem, warp.calling_site(op, lane), warp.block->index,
                                        warp.thread(lane));
}

void Thread::fail(Fault::Kind kind, const std::string& problem, const std::string& object) const {
  Fault result = fault(kind, problem);
  result.object = object;
  throw FaultError(std::move(result));
}

std::uint32_t Thread::defined(unsigned input, const char* use) const {
  const Word value = word(input);
  if (value.undefined) fail_undefined(*this, value.origin, use);
  return value.bits;
}

}  // namespace cupola::emulator
