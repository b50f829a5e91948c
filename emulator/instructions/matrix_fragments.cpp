#include "instructions/matrix_fragments.hpp"

#include <algorithm>

#include "cupola/support/text.hpp"
#include "instructions/common.hpp"

namespace cupola::emulator {
namespace {

constexpr MatrixShape kShapes[] = {
    {"m8n8k4", 8, 8, 4},       {"m8n8k16", 8, 8, 16},     {"m8n8k32", 8, 8, 32},     {"m8n8k128", 8, 8, 128},
    {"m16n8k4", 16, 8, 4},     {"m16n8k8", 16, 8, 8},     {"m16n8k16", 16, 8, 16},   {"m16n8k32", 16, 8, 32},
    {"m16n8k64", 16, 8, 64},   {"m16n8k128", 16, 8, 128}, {"m16n8k256", 16, 8, 256}, {"m16n16k8", 16, 16, 8},
    {"m16n16k16", 16, 16, 16}, {"m32n8k16", 32, 8, 16},   {"m8n32k16", 8, 32, 16},
};

}  // namespace

std::uint8_t take_matrix_shape(Decoder& d) {
  for (std::size_t number = 0; number < std::size(kShapes); ++number) {
    if (d.take(kShapes[number].name)) return number;
  }
  d.unsupported();
}

const MatrixShape& matrix_shape(std::uint8_t number) { return kShapes[number]; }

// A matrix is cut into tiles of 8 lines, each shared by 4 lanes. A GPU computes m8n32 as the transpose of m32n8.
Fragment::Fragment(const MatrixShape& shape, MatrixPart part, Type type, bool is_wmma)
    : type(type),
      rows(part == MatrixPart::b ? shape.k : shape.m),
      columns(part == MatrixPart::a ? shape.k : shape.n),
      run(part == MatrixPart::accumulator ? 2 : std::max(32 / bits_of(type), 1U)),
      is_transposed(part == MatrixPart::b || (part == MatrixPart::accumulator && shape.n == 32)),
      has_copies(is_wmma && part != MatrixPart::accumulator && type == Type::f16),
      tiles_across_((is_transposed ? rows : columns) / (4 * run)),
      tiles_down_(is_transposed ? (shape.n == 32 ? 2 : 1) : std::min(rows / 8, 2U)) {}

Fragment::Position Fragment::position(unsigned lane, unsigned element) const {
  // Tiles go down a band of one or two, then across it, and then on to the next band.
  const unsigned tile = element / run;
  const unsigned band = tile / (tiles_down_ * tiles_across_);
  const unsigned line = (band * tiles_down_ + tile % tiles_down_) * 8 + lane / 4;
  const unsigned place = (tile / tiles_down_ % tiles_across_ * 4 + lane % 4) * run + element % run;
  return is_transposed ? Position{place, line} : Position{line, place};
}

void Fragment::append_operand(Decoder& d, unsigned operand, bool is_written, std::vector<Row>& list) const {
  if (tiles_across_ == 0) d.unsupported();
  const Type held = is_wide(type) || type == Type::f32 ? type : Type::b32;
  const unsigned count = words() * 32 / bits_of(held);
  const auto& registers = d.operand(operand);
  for (const Value each : is_written ? d.destinations(registers, held, count) : d.sources(registers, held, count)) {
    append_rows(list, each, held);
  }
}

Matrix gather(const Warp& warp, const Op& op, unsigned first, const Fragment& fragment) {
  Matrix matrix(std::size_t{fragment.rows} * fragment.columns);
  const unsigned bits = bits_of(fragment.type);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned i = 0; i < fragment.elements(); ++i) {
      const unsigned input = first + i * bits / 32;
      const Word low = warp.word(op.input(input), lane);
      const Word high = bits == 64 ? warp.word(op.input(input + 1), lane) : Word{};
      const auto field = [&](std::uint32_t lower, std::uint64_t upper) {
        return (lower | upper << 32) >> i * bits % 32 & low_bits(bits);
      };
      const auto [row, column] = fragment.position(lane, i);
      Element& element = matrix[row * fragment.columns + column];
      element.bits = field(low.bits, high.bits);
      if (field(low.undefined, high.undefined)) element.origin = (low.undefined ? low : high).origin | kResult;
    }
  }
  return matrix;
}

void scatter(Warp& warp, const Op& op, const Fragment& fragment, const Matrix& matrix) {
  const unsigned bits = bits_of(fragment.type);
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    for (unsigned output = 0; output < fragment.words(); ++output) {
      Word word;
      for (unsigned shift = 0; shift < 32; shift += bits) {
        const auto [row, column] = fragment.position(lane, (output * 32 + shift) / bits);
        const Element& element = matrix[row * fragment.columns + column];
        word.bits |= element.bits >> output * 32 % bits << shift;
        if (!element.origin) continue;
        word.undefined |= low_bits(bits) << shift;
        word.origin = element.origin;
      }
      warp.set_word(op.output(output), lane, word);
    }
  }
}

void emit_whole_warp(Decoder& d) {
  d.require("sync");
  d.require("aligned");
  emit_convergence(d, d.constant(kAllLanes), Meeting::same_instruction);
}

void require_whole_warp(Warp& warp, const Op& op) {
  if (warp.active == kAllLanes) return;
  Thread{warp, op, warp.first_lane()}.fail(Fault::Kind::divergent_barrier,
                                           concat("a matrix instruction needs all 32 lanes of its warp, and lane ",
                                                  std::countr_one(warp.active), " never reaches it"));
}

}  // namespace cupola::emulator
