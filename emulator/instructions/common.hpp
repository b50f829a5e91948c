#pragma once

#include "program/decoder.hpp"

/// What the files of instructions share.
namespace cupola::emulator {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

struct Opcode {
  std::string_view name;
  DecodeFunction decode;
};

/// One table from each file.
using Opcodes = std::span<const Opcode>;
Opcodes async_opcodes();
Opcodes atomic_opcodes();
Opcodes barrier_opcodes();
Opcodes bit_opcodes();
Opcodes call_opcodes();
Opcodes compare_opcodes();
Opcodes control_opcodes();
Opcodes convert_opcodes();
Opcodes float_opcodes();
Opcodes integer_opcodes();
Opcodes matrix_opcodes();
Opcodes memory_opcodes();
Opcodes move_opcodes();
Opcodes texture_opcodes();
Opcodes video_opcodes();
Opcodes warp_opcodes();

/// For the opcodes that integers have too.
void decode_float_arithmetic(Decoder& decoder);

inline void append_rows(std::vector<Row>& rows, Value value, Type type) {
  rows.push_back(value.low);
  if (is_wide(type)) rows.push_back(value.high);
}

/// A value that was just computed, as an operand.
inline Value as_source(Value result, Type type) { return {result.low, is_wide(type) ? result.high : kZero}; }

enum class Logic : std::uint8_t { both, either, exclusive };

Handler add_handler(Type type);
Handler logic_handler(Logic logic);
/// Takes the value where the predicate holds, the other value, and the predicate.
Handler select_handler();
/// Gives a predicate from two words and a predicate that inverts it.
Handler equal_handler();
const Op* run_scalar(Warp& warp, const Op& op);

void emit_move(Decoder& decoder, Type type, Value to, Value from);
/// Extends `bits` bits from bit `position` on, by their sign or with zeros, to fill a register of `width` bits.
void emit_extract(Decoder& decoder, Value to, unsigned width, Row from, unsigned position, unsigned bits,
                  bool is_signed);
/// `base` with the low `bits` of `field` at `position`, in a new row.
Row insert_field(Decoder& decoder, Row base, Row field, unsigned position, unsigned bits);
/// A source of 16 bits is extended to 32, by its sign if it has one.
Value widened_source(Decoder& decoder, unsigned index, Type type);
/// A float with its subnormals as zeros, in a new row.
Row flushed(Decoder& decoder, Row value);

/// Makes the lanes that `members` names wait for one another. The next op runs once they have met.
/// Lanes may meet at different instructions of one `kind`, and with `same_instruction` only at this one.
enum class Meeting : std::uint8_t { same_instruction, sync, shuffle, vote, match, reduce };
void emit_convergence(Decoder& decoder, Row members, Meeting kind);

}  // namespace cupola::emulator
