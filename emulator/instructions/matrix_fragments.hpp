#pragma once

#include <vector>

#include "execute/warp.hpp"
#include "program/decoder.hpp"

/// How the matrices of mma and wmma are spread over a warp's registers.
namespace cupola::emulator {

/// A is m by k, B is k by n, and C and D are m by n.
struct MatrixShape {
  std::string_view name;
  unsigned m;
  unsigned n;
  unsigned k;
};

/// Takes the shape's modifier, and gives a number for `matrix_shape`.
std::uint8_t take_matrix_shape(Decoder& decoder);
const MatrixShape& matrix_shape(std::uint8_t number);

enum class MatrixPart : std::uint8_t { a, b, accumulator };

struct Fragment {
  Fragment(const MatrixShape& shape, MatrixPart part, Type type, bool is_wmma);

  struct Position {
    unsigned row;
    unsigned column;
  };

  /// Elements are counted from the low bits of a lane's first register.
  Position position(unsigned lane, unsigned element) const;
  /// Those of one lane, without the copies that wmma keeps of some.
  unsigned elements() const { return rows * columns / kLanes; }
  /// The words of one lane, without those copies and with them.
  unsigned distinct_words() const { return elements() * bits_of(type) / 32; }
  unsigned words() const { return has_copies ? 8 : distinct_words(); }
  /// Appends the rows of an operand's registers.
  void append_operand(Decoder& decoder, unsigned operand, bool is_written, std::vector<Row>& list) const;

  Type type;
  unsigned rows;
  unsigned columns;
  /// How many neighbouring elements a lane holds.
  unsigned run;
  /// They are neighbours in a column, and not in a row.
  bool is_transposed;
  bool has_copies;

 private:
  unsigned tiles_across_;
  unsigned tiles_down_;
};

struct Element {
  std::uint64_t bits = 0;
  /// Not 0 if some bit is uninitialized.
  Origin origin = 0;
};

/// In row-major order.
using Matrix = std::vector<Element>;

/// From the inputs from `first` on.
Matrix gather(const Warp& warp, const Op& op, unsigned first, const Fragment& fragment);
/// To the outputs. Its elements must have 16 bits or more.
void scatter(Warp& warp, const Op& op, const Fragment& fragment, const Matrix& matrix);

/// Takes .sync.aligned, and makes the whole warp meet.
void emit_whole_warp(Decoder& decoder);
/// Faults if some lanes have ended or never existed.
void require_whole_warp(Warp& warp, const Op& op);

void decode_wmma_load(Decoder& decoder);
void decode_wmma_store(Decoder& decoder);
void decode_ldmatrix(Decoder& decoder);
void decode_movmatrix(Decoder& decoder);

}  // namespace cupola::emulator
