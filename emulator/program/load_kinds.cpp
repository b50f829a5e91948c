#include <map>

#include "instructions/memory.hpp"
#include "program/basic_blocks.hpp"

namespace cupola::emulator {
namespace {

/// The row of an access's address, and its offset.
using Target = std::pair<Row, std::uint64_t>;

Target target_of(const Draft& draft) { return {draft.inputs()[0], draft.op.immediate}; }

/// Padding follows a member, which the same block copies through the same register.
void mark_members(BasicBlock& block) {
  std::set<Target> loaded;
  for (const Draft& draft : block.ops) {
    if (draft.op.role == Role::load) loaded.insert(target_of(draft));
  }
  for (Draft& draft : block.ops) {
    if (draft.op.role != Role::load) continue;
    const auto found = loaded.find(target_of(draft));
    if (found == loaded.begin()) continue;
    const auto [row, offset] = *std::prev(found);
    if (row == found->first && found->second - offset < 16) draft.op.mode.flags |= kFollowsMember;
  }
}

}  // namespace

void classify_loads(std::vector<BasicBlock>& blocks, std::span<const std::uint32_t> order) {
  // A compiler may copy an address before each use.
  std::map<Row, Row> copies;
  std::map<Target, std::vector<Op*>> loads;
  const auto source_of = [&](Row row) { return copies.contains(row) ? copies[row] : row; };
  for (const std::uint32_t index : order) {
    mark_members(blocks[index]);
    for (Draft& draft : blocks[index].ops) {
      if (draft.op.flow == Flow::copy) copies[draft.rows[0]] = source_of(draft.inputs()[0]);
      const bool is_update = draft.op.role == Role::store && (draft.op.mode.flags & kIdempotent);
      if (draft.op.role != Role::load && !is_update) continue;
      std::vector<Op*>& earlier = loads[{source_of(draft.inputs()[0]), draft.op.immediate}];
      if (is_update) {
        for (Op* load : earlier) load->mode.flags |= kPrecedesAtomic;
        earlier.clear();
      } else {
        earlier.push_back(&draft.op);
      }
    }
  }
}

}  // namespace cupola::emulator
