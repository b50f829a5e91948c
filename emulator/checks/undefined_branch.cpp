#include "checks/undefined_branch.hpp"

#include <optional>
#include <set>

#include "checks/definedness.hpp"
#include "execute/block.hpp"

namespace cupola::emulator {
namespace {

struct Arms {
  const Op* join = nullptr;
  std::set<Row> written;
};

/// Nothing if an arm has a side effect, leaves the function, or goes round a loop that holds the branch.
std::optional<Arms> find_arms(const Op& branch, const std::vector<Site>& sites) {
  Arms arms;
  bool stores_locals = false;
  bool loads_locals = false;
  std::set<const Op*> seen;
  // Blocks stand in topological order, so the arms have met once only one block is pending.
  std::set<const Op*> pending{&branch + branch.targets[0], &branch + branch.targets[1]};
  while (pending.size() > 1) {
    const Op* op = pending.extract(pending.begin()).value();
    if (op <= &branch) return std::nullopt;
    for (seen.insert(op); op->role < Role::jump; ++op) {
      // As debug code, libdevice reaches its local arrays through generic addresses.
      const bool is_local =
          op->mode.space == Space::local || (op->mode.space == Space::generic && sites[op->site].is_builtin);
      const bool stores_local = op->role == Role::store && is_local;
      if (op->flow == Flow::custom && op->role != Role::load && !stores_local) return std::nullopt;
      stores_locals |= stores_local;
      loads_locals |= op->role == Role::load && is_local;
      arms.written.insert(op->rows, op->rows + op->outputs);
    }
    if (op->role == Role::leave) return std::nullopt;
    for (int i = 0; i < (op->role == Role::jump ? 1 : 2); ++i) {
      if (!seen.contains(op + op->targets[i])) pending.insert(op + op->targets[i]);
    }
  }
  // A local array that the arms also read is their scratch space.
  if (pending.empty() || *pending.begin() <= &branch || (stores_locals && !loads_locals)) return std::nullopt;
  arms.join = *pending.begin();
  return arms;
}

}  // namespace

const Op* branch_on_undefined(Warp& warp, const Op& branch, LaneMask lanes) {
  const std::optional<Arms> arms = find_arms(branch, *warp.block->grid.program.sites);
  for (const unsigned lane : LanesOf{lanes}) {
    const Thread thread{warp, branch, lane};
    const Origin origin = thread.word(0).origin;
    if (!arms) fail_undefined(thread, origin, "decides a branch");
    for (const Row row : arms->written) warp.set_shadow(row, lane, ~0U, origin | kResult);
  }
  warp.suspend(arms.value().join, lanes);
  if (const LaneMask others = warp.active & ~lanes) warp.suspend(&branch, others);
  return warp.resume();
}

}  // namespace cupola::emulator
