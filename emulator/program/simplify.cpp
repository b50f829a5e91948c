// Each op costs about the same, whatever it does, so these passes make fewer of them run.

#include <algorithm>

#include "program/basic_blocks.hpp"

namespace cupola::emulator {
namespace {

/// Each needs a row of its own in every warp, and they should stay in the cache.
constexpr std::size_t kMaxHoistedRows = 48;

struct Counts {
  std::uint32_t writes = 0;
  std::uint32_t reads = 0;
};

std::vector<Counts> count_uses(const std::vector<BasicBlock>& blocks, std::uint32_t virtual_rows,
                               const Function& function) {
  std::vector<Counts> counts(virtual_rows);
  for (const Row row : function.parameters) ++counts[index_of(row)].writes;
  for (const Row row : function.results) ++counts[index_of(row)].reads;
  for (const BasicBlock& block : blocks) {
    for (const Draft& draft : block.ops) {
      for (const Row row : draft.outputs()) ++counts[index_of(row)].writes;
      for (const Row row : draft.inputs()) {
        if (!is_constant(row)) ++counts[index_of(row)].reads;
      }
    }
  }
  return counts;
}

/// Lets an op write straight to where the next one would only copy its result.
void fold_copies(BasicBlock& block, const std::vector<Counts>& counts) {
  std::vector<Draft> kept;
  for (Draft& draft : block.ops) {
    const auto is_passing = [&](Row row) { return is_virtual(row) && counts[index_of(row)].reads == 1; };
    if (draft.op.flow == Flow::copy && draft.op.outputs == 1 && !kept.empty() && kept.back().op.flow != Flow::custom &&
        std::ranges::equal(kept.back().outputs(), draft.inputs()) && is_passing(draft.inputs()[0])) {
      kept.back().rows[0] = draft.rows[0];
    } else {
      kept.push_back(std::move(draft));
    }
  }
  block.ops = std::move(kept);
}

/// Takes out the ops that give a thread the same result in every block of a launch.
BasicBlock hoist_invariants(std::vector<BasicBlock>& blocks, std::span<const std::uint32_t> order,
                            const std::vector<Counts>& counts) {
  BasicBlock setup;
  std::set<Row> invariant{kFrame, kThreadIndex, kThreadIndex + register_row(1), kThreadIndex + register_row(2)};
  const auto is_invariant = [&](Row row) { return is_constant(row) || invariant.contains(row); };
  const auto is_written_once = [&](Row row) { return is_virtual(row) && counts[index_of(row)].writes == 1; };
  for (const std::uint32_t index : order) {
    std::vector<Draft> kept;
    bool is_rounded = false;
    for (Draft& draft : blocks[index].ops) {
      const Op& op = draft.op;
      if (op.flow == Flow::custom) is_rounded = op.mode.rounding != Rounding::nearest;
      const bool moves = op.flow != Flow::custom && op.role <= Role::mask && !is_rounded &&
                         invariant.size() < kMaxHoistedRows && std::ranges::all_of(draft.inputs(), is_invariant) &&
                         std::ranges::all_of(draft.outputs(), is_written_once);
      if (moves) invariant.insert(draft.outputs().begin(), draft.outputs().end());
      (moves ? setup.ops : kept).push_back(std::move(draft));
    }
    blocks[index].ops = std::move(kept);
  }
  return setup;
}

}  // namespace

BasicBlock simplify(std::vector<BasicBlock>& blocks, std::span<const std::uint32_t> order, std::uint32_t virtual_rows,
                    const Function& function) {
  const std::vector<Counts> counts = count_uses(blocks, virtual_rows, function);
  for (BasicBlock& block : blocks) fold_copies(block, counts);
  return function.is_kernel ? hoist_invariants(blocks, order, counts) : BasicBlock();
}

}  // namespace cupola::emulator
