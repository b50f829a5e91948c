#pragma once

#include <cstdint>

#include "ptx/flow_graph.hpp"
#include "ptx/instructions.hpp"

namespace cupola::ptx {

/// How an instruction moves data.
enum class Effect : std::uint8_t {
  /// It may do anything with its operands.
  unknown,
  /// It moves no data: a branch, a barrier, a fence.
  none,
  /// Its first operand is computed from the others.
  compute,
  /// Its result is a truth value, which cannot hold an address.
  compare,
  /// It reads the memory at its address, if only into a cache.
  load,
  store,
  /// It loads and stores.
  atomic,
  /// It copies from its second address to its first.
  copy,
  /// It moves data between its operands and memory of the block's own.
  on_chip,
  call,
};

Effect effect_of(const Instruction& instruction);

/// For an instruction that computes, how its result follows from the operand at `index`.
Flow flow_of(const Instruction& instruction, std::size_t index);

/// Whether its result may be an address that no operand was: one put together from parts, or one of another space.
bool may_make_address(const Instruction& instruction);

/// Whether it reaches memory through a texture, a surface or a tensor map.
bool has_descriptor(const Instruction& instruction);

/// Whether it works on integers of 64 bits or more, which can be addresses.
bool is_wide(const Instruction& instruction);

}  // namespace cupola::ptx
