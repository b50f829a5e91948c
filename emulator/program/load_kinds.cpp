#include <map>
#include <unordered_set>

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
    // Debug code takes a register for each member.
    if (draft.op.mode.space == Space::generic && draft.op.immediate != 0) draft.op.mode.flags |= kFollowsMember;
    const auto found = loaded.find(target_of(draft));
    if (found == loaded.begin()) continue;
    const auto [row, offset] = *std::prev(found);
    if (row == found->first && found->second - offset <= 16) draft.op.mode.flags |= kFollowsMember;
  }
}

void mark_bit_fields(BasicBlock& block) {
  std::set<Row> masked;
  std::set<Target> stored;
  for (auto draft = block.ops.rbegin(); draft != block.ops.rend(); ++draft) {
    Op& op = draft->op;
    if (op.role == Role::mask) masked.insert(draft->inputs()[0]);
    if (op.role == Role::store) stored.insert(target_of(*draft));
    if (op.role == Role::load && masked.contains(draft->rows[0]) && stored.contains(target_of(*draft))) {
      op.mode.flags |= kSetsBitField;
    }
  }
}

/// A compiler may load a whole aligned vector for some of its elements, even past the end of an array.
void skip_unused_elements(std::vector<BasicBlock>& blocks) {
  std::unordered_set<Row> used;
  for (const BasicBlock& block : blocks) {
    for (const Draft& draft : block.ops) used.insert(draft.inputs().begin(), draft.inputs().end());
  }
  for (BasicBlock& block : blocks) {
    for (Draft& draft : block.ops) {
      Op& op = draft.op;
      if (op.role != Role::load || op.outputs != 4 || bits_of(op.mode.type) != 32 || op.run != load_handler(16))
        continue;
      unsigned words = 0;
      for (unsigned i = 0; i < op.outputs; ++i) words |= unsigned{used.contains(draft.outputs()[i])} << i;
      if (words == 0 || words == 0b1111) continue;
      op.run = load_some_words;
      op.mode.variant = words;
    }
  }
}

}  // namespace

void classify_loads(std::vector<BasicBlock>& blocks, std::span<const std::uint32_t> order) {
  skip_unused_elements(blocks);
  // A compiler may copy an address before each use.
  std::map<Row, Row> copies;
  std::map<Target, std::vector<Op*>> loads;
  const auto source_of = [&](Row row) { return copies.contains(row) ? copies[row] : row; };
  for (const std::uint32_t index : order) {
    mark_members(blocks[index]);
    mark_bit_fields(blocks[index]);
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
