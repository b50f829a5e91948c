#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "program/op.hpp"
#include "ptx/syntax.hpp"

namespace cupola::emulator {

class FunctionBuilder;
struct Symbol;

/// The rows of one value. `high` is a row of zeros, or the sink, unless the value has 64 bits.
struct Value {
  Row low = kZero;
  Row high = kZero;
};

/// A memory operand: the address is `base` plus `offset`.
struct Pointer {
  Value base;
  std::uint64_t offset = 0;
  Space space = Space::generic;
};

using Rows32 = std::initializer_list<Row>;

/// Reads one instruction's modifiers and operands, and adds its ops. A modifier that is not taken is refused.
class Decoder {
 public:
  using Operand = ptx::syntax::Operand;

  Decoder(FunctionBuilder& builder, const ptx::syntax::Instruction& instruction);
  void decode();

  [[noreturn]] void invalid(const std::string& problem) const;
  /// Refuses the instruction by its name.
  [[noreturn]] void unsupported() const;

  std::string_view opcode() const { return opcode_; }
  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  /// The position of the one that is there.
  std::optional<unsigned> take_any(std::initializer_list<std::string_view> modifiers);
  unsigned take_one(std::initializer_list<std::string_view> modifiers);
  void require(std::string_view modifier) { take_one({modifier}); }
  /// The first type that has not been taken.
  Type next_type() const;
  Type take_type(Types allowed);
  std::optional<Rounding> take_rounding();
  Space take_space();

  std::size_t operand_count() const { return instruction_.operands.size(); }
  /// Each operand must be asked for.
  const Operand& operand(unsigned index);
  /// The members of `{a, b}` or of a vector register. With a count of 1 it may be a plain operand.
  std::vector<Value> sources(const Operand& operand, Type type, unsigned count);
  std::vector<Value> destinations(const Operand& operand, Type type, unsigned count);
  Value source(const Operand& operand, Type type);
  Value source(unsigned index, Type type) { return source(operand(index), type); }
  Value destination(const Operand& operand, Type type);
  Value destination(unsigned index, Type type) { return destination(operand(index), type); }
  /// `a` and `b` of `a|b`. The second is the sink if there is none.
  std::pair<Value, Row> destination_and_predicate(unsigned index, Type type);
  /// The width of the register, which loads and conversions fill. It is `type`'s for the sink.
  unsigned register_bits(const Operand& operand, Type type);
  bool is_predicate(const Operand& operand);
  std::uint64_t literal(unsigned index);
  Pointer pointer(unsigned index, Space space);
  /// The symbol that an operand names, or that an address starts from. Null if there is none.
  const Symbol* symbol(const Operand& operand);

  Row temporary();
  Value temporary(Type type) { return {temporary(), is_wide(type) ? temporary() : kSink}; }
  Row constant(std::uint32_t value);
  Row constant(const Lanes& values);
  Value constant64(std::uint64_t value) { return {constant(value), constant(value >> 32)}; }

  Op& emit(Handler handler, std::span<const Row> outputs, std::span<const Row> inputs, Flow flow = Flow::custom);
  Op& emit(Handler handler, Rows32 outputs, Rows32 inputs, Flow flow = Flow::custom) {
    return emit(handler, std::span(outputs), std::span(inputs), flow);
  }
  /// For a handler whose operands all have the width of `type`.
  void emit(Handler handler, Type type, Value result, std::initializer_list<Value> operands, Flow flow);
  /// Calls `function` for each lane, and keeps as many bits as `mode.type` has. It is for the rarer instructions.
  void emit_scalar(ScalarFunction function, Mode mode, Value result, std::initializer_list<Value> operands, Flow flow);
  /// An op with one word of result, in a new row.
  Row compute(Handler handler, Rows32 inputs, Flow flow);

  FunctionBuilder& builder;

 private:
  Value address_of(const Symbol& symbol, const Operand& operand);
  std::optional<Value> find_register(const Operand& operand, Type type, bool is_written);
  std::vector<Value> members(const Operand& operand, Type type, unsigned count, bool is_written);

  const ptx::syntax::Instruction& instruction_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  std::size_t operands_used_ = 0;
};

/// Null for an opcode that is not supported.
using DecodeFunction = void (*)(Decoder&);
DecodeFunction find_opcode(std::string_view opcode);

/// Reads %tid.x and the like. Nothing if there is no such register.
std::optional<Value> read_special_register(Decoder& decoder, std::string_view name);

}  // namespace cupola::emulator
