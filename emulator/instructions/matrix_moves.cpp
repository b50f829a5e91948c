// ldmatrix, movmatrix, wmma.load and wmma.store.

#include <algorithm>

#include "checks/divergence.hpp"
#include "execute/access.hpp"
#include "instructions/common.hpp"
#include "instructions/matrix_fragments.hpp"

namespace cupola::emulator {
namespace {

/// `bits` bits of a word from bit `from` on, moved to bit `to` of `target`, which has zeros there.
void move_bits(Word& target, unsigned to, const Word& source, unsigned from, unsigned bits) {
  const auto field = [&](std::uint32_t word) {
    return static_cast<std::uint32_t>((word >> from & low_bits(bits)) << to);
  };
  target.bits |= field(source.bits);
  target.undefined |= field(source.undefined);
  if (field(source.undefined)) target.origin = std::max(target.origin, source.origin);
}

/// An 8 by 8 matrix of halves, with a word in each lane.
using Square = std::array<Word, kLanes>;

void set_square(Warp& warp, Row row, const Square& square, bool transposes) {
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    Word word = transposes ? Word{} : square[lane];
    for (unsigned half = 0; transposes && half < 2; ++half) {
      move_bits(word, 16 * half, square[(lane % 4 * 2 + half) * 4 + lane / 8], lane / 4 % 2 * 16, 16);
    }
    warp.set_word(row, lane, word);
  }
}

/// Each of the first lanes names one row.
const Op* load_squares(Warp& warp, const Op& op) {
  require_whole_warp(warp, op);
  std::array<Square, 4> squares;
  for (unsigned lane = 0; lane < 8U * op.outputs; ++lane) {
    const Thread thread{warp, op, lane};
    const Place place = locate_operand(thread, false);
    if (place.region->space != Space::shared) {
      thread.fail(Fault::Kind::out_of_bounds, "ldmatrix of an address that is not in shared memory",
                  place.region->name);
    }
    std::ranges::copy(load(thread, place, op.mode.size), &squares[lane / 8][lane % 8 * 4]);
  }
  for (unsigned i = 0; i < op.outputs; ++i) set_square(warp, op.output(i), squares[i], op.mode.variant);
  return op.next();
}

const Op* transpose_square(Warp& warp, const Op& op) {
  require_whole_warp(warp, op);
  Square square;
  for (unsigned lane = 0; lane < kLanes; ++lane) square[lane] = warp.word(op.input(0), lane);
  set_square(warp, op.output(0), square, true);
  return op.next();
}

/// In `Mode::flags`, above those of every access.
constexpr unsigned kColumnMajor = 1U << 13;
constexpr unsigned kPartShift = 14;

/// The address and the stride are the first inputs.
constexpr unsigned kFirstElementInput = 3;

Fragment fragment_of(const Mode& mode) {
  return {matrix_shape(mode.variant), static_cast<MatrixPart>(mode.flags >> kPartShift), mode.type, true};
}

/// Calls `visit` with each piece of the lane's fragment that lies together: its place, its size and its first bit.
template <class Visit>
void for_each_piece(const Thread& thread, const Fragment& fragment, bool writes, Visit visit) {
  const Op& op = thread.op;
  const bool is_column_major = op.mode.flags & kColumnMajor;
  const unsigned bits = bits_of(fragment.type);
  const unsigned step = is_column_major == fragment.is_transposed ? std::max(32 / bits, 1U) : 1;
  const Address start = address_in(thread, 0, op.immediate);
  const std::int64_t stride = static_cast<std::int32_t>(thread.defined(2, "is a matrix's stride"));
  for (unsigned i = 0; i < fragment.elements(); i += step) {
    const auto [row, column] = fragment.position(thread.lane, i);
    const std::int64_t index = is_column_major ? column * stride + row : row * stride + column;
    const unsigned size = step * bits / 8;
    visit(locate(thread, op.mode.space, start + index * bits / 8, size, writes), size, i * bits);
  }
}

const Op* load_fragment(Warp& warp, const Op& op) {
  require_whole_warp(warp, op);
  const Fragment fragment = fragment_of(op.mode);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Thread thread{warp, op, lane};
    std::array<Word, 8> words;
    for_each_piece(thread, fragment, false, [&](Place place, unsigned size, unsigned bit) {
      const Words value = load(thread, place, size);
      move_bits(words[bit / 32], bit % 32, value[0], 0, std::min(8 * size, 32U));
      if (size == 8) words[bit / 32 + 1] = value[1];
    });
    for (unsigned i = 0; i < op.outputs; ++i) thread.set(i, words[i % fragment.distinct_words()]);
  }
  return op.next();
}

const Op* store_fragment(Warp& warp, const Op& op) {
  require_whole_warp(warp, op);
  const Fragment fragment = fragment_of(op.mode);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    const Thread thread{warp, op, lane};
    for_each_piece(thread, fragment, true, [&](Place place, unsigned size, unsigned bit) {
      Words value;
      move_bits(value[0], 0, thread.word(kFirstElementInput + bit / 32), bit % 32, std::min(8 * size, 32U));
      if (size == 8) value[1] = thread.word(kFirstElementInput + bit / 32 + 1);
      store(thread, place, size, value);
    });
  }
  if (warp.is_checked) note_store(warp, op);
  return op.next();
}

/// The warp accesses memory as one, so the access is ordered against what each of its lanes does before and after.
void emit_warp_access(Decoder& d, Handler handler, std::span<const Row> outputs, std::span<const Row> inputs, Mode mode,
                      const Pointer& pointer) {
  emit_whole_warp(d);
  Op& op = d.emit(handler, outputs, inputs);
  op.mode = mode;
  op.mode.space = pointer.space;
  op.immediate = pointer.offset;
  emit_convergence(d, d.constant(kAllLanes), Meeting::same_instruction);
}

void decode_fragment_access(Decoder& d, MatrixPart part, bool writes) {
  constexpr Types kSums{Type::f16, Type::f32, Type::f64, Type::s32};
  constexpr Types kFactors{Type::f16, Type::bf16, Type::tf32, Type::f64, Type::s8,
                           Type::u8,  Type::s4,   Type::u4,   Type::b1};
  const bool is_column_major = d.take_one({"row", "col"});
  Mode mode{.type = d.take_type(part == MatrixPart::accumulator ? kSums : kFactors), .variant = take_matrix_shape(d)};
  mode.flags = static_cast<unsigned>(part) << kPartShift | (is_column_major ? kColumnMajor : 0);
  const Fragment fragment = fragment_of(mode);
  if (fragment.words() > 8 || (bits_of(mode.type) < 8 && is_column_major != fragment.is_transposed)) d.unsupported();
  const Pointer pointer = d.pointer(writes ? 0 : 1, d.take_space());
  const Row stride = d.operand_count() > 2 ? d.source(2, Type::u32).low
                                           : d.constant(is_column_major ? fragment.rows : fragment.columns);
  std::vector<Row> outputs;
  std::vector<Row> inputs{pointer.base.low, pointer.base.high, stride};
  fragment.append_operand(d, writes ? 1 : 0, !writes, writes ? inputs : outputs);
  emit_warp_access(d, writes ? store_fragment : load_fragment, outputs, inputs, mode, pointer);
}

}  // namespace

void decode_wmma_load(Decoder& d) {
  decode_fragment_access(d, static_cast<MatrixPart>(d.take_one({"a", "b", "c"})), false);
}

void decode_wmma_store(Decoder& d) {
  d.require("d");
  decode_fragment_access(d, MatrixPart::accumulator, true);
}

void decode_ldmatrix(Decoder& d) {
  d.require("m8n8");
  d.take_type(Type::b16);
  const unsigned count = 1U << d.take_one({"x1", "x2", "x4"});
  const Pointer pointer = d.pointer(1, d.take_space());
  std::vector<Row> outputs;
  for (const Value each : d.destinations(d.operand(0), Type::b32, count)) outputs.push_back(each.low);
  emit_warp_access(d, load_squares, outputs, std::array{pointer.base.low, pointer.base.high},
                   {.size = 16, .variant = d.take("trans")}, pointer);
}

void decode_movmatrix(Decoder& d) {
  d.require("m8n8");
  d.require("trans");
  d.take_type(Type::b16);
  const Row source = d.source(1, Type::b32).low;
  emit_whole_warp(d);
  d.emit(transpose_square, {d.destination(0, Type::b32).low}, {source});
}

}  // namespace cupola::emulator
