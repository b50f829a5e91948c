#include "checks/divergence.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"

namespace cupola::emulator {
namespace {

/// Whether the kernel's code leads from one of its ops to another.
bool reaches(Block& block, const Op* from, const Op* to) {
  const auto [entry, is_new] = block.worker.reaches.try_emplace({from, to}, false);
  if (!is_new) return entry->second;
  std::set<const Op*> seen;
  for (std::vector<const Op*> pending{from->next()}; !pending.empty();) {
    const Op* op = pending.back();
    pending.pop_back();
    while (op != to && op->role < Role::jump) ++op;
    if (op == to) return entry->second = true;
    const int successors = op->role == Role::leave ? 0 : op->role == Role::jump ? 1 : 2;
    for (int i = 0; i < successors; ++i) {
      if (seen.insert(op + op->targets[i]).second) pending.push_back(op + op->targets[i]);
    }
  }
  return false;
}

/// Whether a store may be two that the compiler has merged, one of them before a return. What it stores, or where,
/// then comes from a register that is set on each way there.
bool may_be_merged(Block& block, const Op* store) {
  const auto [entry, is_new] = block.worker.merged_stores.try_emplace(store, false);
  if (!is_new) return entry->second;
  const std::vector<Op>& code = block.grid.function.code;
  const auto outputs = [](const Op& op) { return std::span(op.rows, op.outputs); };
  const auto inputs = [](const Op& op) { return std::span(op.rows + op.outputs, op.inputs); };
  std::set<Row> sources(inputs(*store).begin(), inputs(*store).end());
  for (const Op* op = store; op != code.data() && op[-1].role < Role::jump;) {
    --op;
    std::size_t found = 0;
    for (const Row row : outputs(*op)) found += sources.erase(row);
    if (found) sources.insert(inputs(*op).begin(), inputs(*op).end());
  }
  return entry->second = std::ranges::any_of(sources, [&](Row row) {
           return std::ranges::count_if(code, [&](const Op& op) { return std::ranges::count(outputs(op), row); }) > 1;
         });
}

const char* what_it_waits_at(const Path& path) {
  return path.state == Path::State::at_barrier ? "a barrier" : "a warp intrinsic";
}

}  // namespace

std::string name_thread(const Block& block, unsigned thread) {
  const Dim3 position = coordinates(thread, block.grid.launch.block);
  return concat("thread (", position[0], ", ", position[1], ", ", position[2], ')');
}

void note_store(Warp& warp, const Op& op) {
  const Op* code = warp.block->grid.function.code.data();
  if (warp.depth != 0) {
    for (const unsigned lane : LanesOf{warp.active}) warp.last_store[lane] = &warp.kernel_op(op, lane) - code + 1;
    return;
  }
  const std::uint32_t place = &op - code + 1;
  for (unsigned i = 0; i < kLanes; ++i) warp.last_store[i] ^= (warp.last_store[i] ^ place) & warp.enabled[i];
}

void check_absent_lanes(const Thread& waiter, const Warp& absent, LaneMask lanes, const char* what) {
  Block& block = *waiter.warp.block;
  const Op* meeting = &waiter.warp.kernel_op(waiter.op, waiter.lane);
  std::uint32_t cleared = 0;
  for (const unsigned lane : LanesOf{lanes}) {
    if (absent.last_store[lane] == 0 || absent.last_store[lane] == cleared) continue;
    cleared = absent.last_store[lane];
    const Op* store = &block.grid.function.code[cleared - 1];
    if (!reaches(block, meeting, store) || reaches(block, store, meeting) || may_be_merged(block, store)) continue;
    const Site& site = (*block.grid.program.sites)[store->site];
    Fault fault =
        waiter.fault(Fault::Kind::divergent_barrier, concat("some threads never reach ", what, " that others wait at"));
    fault.message += concat("\n  ", name_thread(block, absent.thread(lane)), " went around it, to ", site);
    fault.other_line = site.line;
    throw FaultError(std::move(fault));
  }
}

void fail_blocked(Block& block) {
  std::optional<Fault> fault;
  std::set<std::uint32_t> sites;
  // An intrinsic that waits for lanes at a barrier is the likelier cause.
  for (const Path::State state : {Path::State::converging, Path::State::at_barrier}) {
    for (Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        const unsigned lane = std::countr_zero(path.lanes);
        const std::uint32_t site = warp.calling_site(*path.op, lane);
        if (path.state != state || sites.size() == 4 || !sites.insert(site).second) continue;
        if (!fault) {
          fault = Thread{warp, *path.op, lane}.fault(
              Fault::Kind::divergent_barrier,
              concat("deadlock: some threads never reach ", what_it_waits_at(path), " that others wait at"));
          continue;
        }
        const Site& other = (*block.grid.program.sites)[site];
        fault->message +=
            concat("\n  ", name_thread(block, warp.thread(lane)), " waits at ", what_it_waits_at(path), " at ", other);
        fault->other_line = other.line;
      }
    }
  }
  throw FaultError(fault.value());
}

}  // namespace cupola::emulator
