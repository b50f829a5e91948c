#include "program/basic_blocks.hpp"

namespace cupola::emulator {
namespace {

struct Usage {
  const BasicBlock* block = nullptr;
  const Draft* last = nullptr;
  /// Its value may come from another block, or from an earlier run of its own.
  bool is_lasting = false;
  Row row = kSink;
};

std::vector<Usage> find_usages(const std::vector<BasicBlock>& blocks, std::uint32_t virtual_rows) {
  std::vector<Usage> usages(virtual_rows);
  for (const BasicBlock& block : blocks) {
    for (const Draft& draft : block.ops) {
      const auto note = [&](Row row, bool reads) {
        if (!is_virtual(row)) return;
        Usage& usage = usages[index_of(row)];
        usage.is_lasting |= usage.block ? usage.block != &block : reads;
        usage.block = &block;
        usage.last = &draft;
      };
      for (const Row row : draft.inputs()) note(row, true);
      for (const Row row : draft.outputs()) note(row, false);
    }
  }
  return usages;
}

}  // namespace

void allocate_rows(std::vector<BasicBlock>& blocks, std::uint32_t virtual_rows, Function& function) {
  std::vector<Usage> usages = find_usages(blocks, virtual_rows);
  const auto new_row = [&] { return register_row(function.first_row + function.row_count++); };
  for (std::vector<Row>* rows : {&function.parameters, &function.results}) {
    for (Row& row : *rows) {
      Usage& usage = usages[index_of(row)];
      usage.is_lasting = true;
      row = usage.row = new_row();
    }
  }
  std::vector<Row> unused;
  std::vector<Row> ending;
  for (BasicBlock& block : blocks) {
    for (Draft& draft : block.ops) {
      for (Row& row : draft.rows) {
        if (!is_virtual(row)) continue;
        Usage& usage = usages[index_of(row)];
        if (usage.row == kSink && (usage.is_lasting || unused.empty())) usage.row = new_row();
        if (usage.row == kSink) {
          usage.row = unused.back();
          unused.pop_back();
        }
        if (!usage.is_lasting && usage.last == &draft) {
          ending.push_back(usage.row);
          usage.last = nullptr;
        }
        row = usage.row;
      }
      unused.insert(unused.end(), ending.begin(), ending.end());
      ending.clear();
    }
  }
}

}  // namespace cupola::emulator
