#pragma once

#include <vector>

#include "program/program.hpp"

/// A function between its decoding and its final form. Its registers are still virtual.
namespace cupola::emulator {

constexpr bool is_virtual(Row row) { return !is_constant(row) && index_of(row) >= kReservedRows; }

struct Draft {
  Op op;
  std::vector<Row> rows;

  std::span<const Row> outputs() const { return std::span(rows).first(op.outputs); }
  std::span<const Row> inputs() const { return std::span(rows).subspan(op.outputs); }
};

/// Its last op is a jump or a branch to the successors, or leaves the function.
struct BasicBlock {
  std::vector<Draft> ops;
  std::vector<std::uint32_t> successors;
};

inline constexpr unsigned kMaxLoopDepth = 200;

/// The blocks that block 0 reaches, each after those that lead to it and with each loop in one piece. Running the
/// earliest op first then joins lanes as soon as they can meet. Adds a block that ends each loop's iterations.
/// Returns nothing if loops nest deeper than `kMaxLoopDepth`.
std::optional<std::vector<std::uint32_t>> order_blocks(std::vector<BasicBlock>& blocks);

/// Folds copies into the ops before them. From a kernel it takes the ops that need run only once, and returns them.
BasicBlock simplify(std::vector<BasicBlock>& blocks, std::span<const std::uint32_t> order, std::uint32_t virtual_rows,
                    const Function& function);

/// Gives the virtual registers rows from `function.first_row` on. Those that live within a block share rows.
void allocate_rows(std::vector<BasicBlock>& blocks, std::uint32_t virtual_rows, Function& function);

/// Marks the loads that may copy padding, those that were widened, and those that only look before an atomic.
void classify_loads(std::vector<BasicBlock>& blocks, std::span<const std::uint32_t> order);

}  // namespace cupola::emulator
