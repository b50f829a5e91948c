// mma and wmma.mma.

#include <algorithm>
#include <cmath>

#include "instructions/common.hpp"
#include "instructions/float_formats.hpp"
#include "instructions/matrix_fragments.hpp"

namespace cupola::emulator {
namespace {

/// It is kept in the op's immediate.
struct Product {
  std::uint8_t shape = 0;
  Type a = Type::f16;
  Type b = Type::f16;
  Type c = Type::f32;
  Type d = Type::f32;
  bool is_wmma = false;
  bool saturates = false;
  /// Of single bits.
  bool takes_xor = false;

  Fragment fragment(MatrixPart part, Type type) const { return {matrix_shape(shape), part, type, is_wmma}; }
};

struct Number {
  double value;
  int exponent;
};

constexpr int kZeroExponent = -1000;

Number number_of(std::uint64_t bits, Type type) {
  const double value = to_double(bits, type);
  if (value == 0 || !std::isfinite(value)) return {value, kZeroExponent};
  return {value, std::max(std::ilogb(value), type == Type::f16 ? -14 : -126)};
}

std::vector<Number> numbers_of(const Matrix& matrix, Type type) {
  std::vector<Number> numbers;
  numbers.reserve(matrix.size());
  for (const Element& each : matrix) numbers.push_back(number_of(each.bits, type));
  return numbers;
}

/// PTX leaves the rounding open. This is an H200's: all terms are aligned to the largest, cut off after 25 bits of
/// fraction, and added exactly.
std::uint64_t sum_of(std::span<const Number> terms, Type type) {
  double plain = 0;
  int largest = kZeroExponent;
  for (const Number& term : terms) {
    plain += term.value;
    largest = std::max(largest, term.exponent);
  }
  if (!std::isfinite(plain) || largest < kZeroExponent / 2) return round_to(type, plain);
  const double scale = std::ldexp(1.0, 25 - largest);
  std::int64_t units = 0;
  for (const Number& term : terms) units += static_cast<std::int64_t>(term.value * scale);
  const double sum = static_cast<double>(units) / scale;
  return round_to(type, sum, type == Type::f16 || std::abs(sum) >= 0x1p128 ? Rounding::nearest : Rounding::zero);
}

void add_floats(const Product& product, const Matrix& a, const Matrix& b, Matrix& c) {
  const auto [name, m, n, k] = matrix_shape(product.shape);
  const std::vector<Number> left = numbers_of(a, product.a);
  const std::vector<Number> right = numbers_of(b, product.b);
  // wmma takes two steps for tf32.
  const unsigned step = product.is_wmma && product.a == Type::tf32 ? 4 : k;
  std::vector<Number> terms(step + 1);
  for (unsigned at = 0; at < m * n; ++at) {
    for (unsigned first = 0; first < k; first += step) {
      for (unsigned i = 0; i < step; ++i) {
        const Number& x = left[at / n * k + first + i];
        const Number& y = right[(first + i) * n + at % n];
        terms[i] = {x.value * y.value, x.exponent + y.exponent};
      }
      terms[step] = number_of(c[at].bits, product.c);
      c[at].bits = sum_of(terms, product.d);
    }
  }
}

void add_doubles(const Product& product, const Matrix& a, const Matrix& b, Matrix& c) {
  const auto [name, m, n, k] = matrix_shape(product.shape);
  const auto value = [](const Element& element) { return std::bit_cast<double>(element.bits); };
  for (unsigned at = 0; at < m * n; ++at) {
    double sum = value(c[at]);
    for (unsigned i = 0; i < k; ++i) sum = std::fma(value(a[at / n * k + i]), value(b[i * n + at % n]), sum);
    c[at].bits = std::bit_cast<std::uint64_t>(sum);
  }
}

void add_integers(const Product& product, const Matrix& a, const Matrix& b, Matrix& c) {
  const auto [name, m, n, k] = matrix_shape(product.shape);
  const auto value = [](const Element& element, Type type) {
    return is_signed(type) ? sign_extend(element.bits, bits_of(type)) : static_cast<std::int64_t>(element.bits);
  };
  for (unsigned at = 0; at < m * n; ++at) {
    std::int64_t sum = value(c[at], Type::s32);
    for (unsigned i = 0; i < k; ++i) {
      const std::int64_t x = value(a[at / n * k + i], product.a);
      const std::int64_t y = value(b[i * n + at % n], product.b);
      sum += product.takes_xor ? x ^ y : x * y;
    }
    c[at].bits =
        static_cast<std::uint32_t>(product.saturates ? std::clamp<std::int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
  }
}

/// An uninitialized element spoils only its own row or column, since tiles are often padded.
void spread_origins(const MatrixShape& shape, const Matrix& a, const Matrix& b, Matrix& c) {
  for (unsigned at = 0; at < shape.m * shape.n; ++at) {
    for (unsigned i = 0; i < shape.k && !c[at].origin; ++i) {
      c[at].origin = std::max(a[at / shape.n * shape.k + i].origin, b[i * shape.n + at % shape.n].origin);
    }
  }
}

const Op* multiply(Warp& warp, const Op& op) {
  require_whole_warp(warp, op);
  const auto product = std::bit_cast<Product>(op.immediate);
  const Fragment left = product.fragment(MatrixPart::a, product.a);
  const Fragment right = product.fragment(MatrixPart::b, product.b);
  const Matrix a = gather(warp, op, 0, left);
  const Matrix b = gather(warp, op, left.words(), right);
  Matrix c = gather(warp, op, left.words() + right.words(), product.fragment(MatrixPart::accumulator, product.c));
  (product.d == Type::s32 ? add_integers : product.d == Type::f64 ? add_doubles : add_floats)(product, a, b, c);
  if (warp.is_tracking) spread_origins(matrix_shape(product.shape), a, b, c);
  scatter(warp, op, product.fragment(MatrixPart::accumulator, product.d), c);
  return op.next();
}

void take_types(Decoder& d, Product& product) {
  constexpr Types kHalfSums{Type::f16, Type::f32};
  product.d = d.take_type(kHalfSums | Types{Type::f64, Type::s32});
  if (product.is_wmma && kHalfSums.has(d.next_type())) {
    // This form names only D and C.
    if (!kHalfSums.has(product.d)) d.unsupported();
    product.c = d.take_type(kHalfSums);
    return;
  }
  switch (product.d) {
    case Type::s32: product.a = d.take_type({Type::s8, Type::u8, Type::s4, Type::u4, Type::b1}); break;
    case Type::f32: product.a = d.take_type({Type::f16, Type::bf16, Type::tf32}); break;
    default: product.a = d.take_type(product.d);
  }
  product.b = d.take_type(product.d == Type::s32 ? Types{Type::s8, Type::u8, Type::s4, Type::u4, Type::b1} : product.a);
  if (bits_of(product.a) != bits_of(product.b)) d.unsupported();
  product.c = d.take_type(product.a == Type::f16 ? kHalfSums : product.d);
}

void decode_matrix_multiply(Decoder& d) {
  Product product{.shape = take_matrix_shape(d), .is_wmma = d.opcode() == "wmma"};
  // Loading has already put wmma's fragments in one order, whatever their layout in memory.
  const unsigned left_layout = d.take_one({"row", "col"});
  const unsigned right_layout = d.take_one({"row", "col"});
  if (!product.is_wmma && (left_layout != 0 || right_layout != 1)) d.unsupported();
  take_types(d, product);
  if (product.a == Type::b1) {
    product.takes_xor = d.take_one({"and", "xor"});
    d.require("popc");
  } else if (product.d == Type::s32) {
    product.saturates = d.take("satfinite");
  } else if (product.d == Type::f64) {
    d.take("rn");
  }
  std::vector<Row> outputs;
  std::vector<Row> inputs;
  product.fragment(MatrixPart::a, product.a).append_operand(d, 1, false, inputs);
  product.fragment(MatrixPart::b, product.b).append_operand(d, 2, false, inputs);
  product.fragment(MatrixPart::accumulator, product.c).append_operand(d, 3, false, inputs);
  product.fragment(MatrixPart::accumulator, product.d).append_operand(d, 0, true, outputs);
  emit_whole_warp(d);
  d.emit(multiply, outputs, inputs).immediate = std::bit_cast<std::uint64_t>(product);
}

void decode_wmma(Decoder& d) {
  constexpr DecodeFunction kKinds[] = {decode_wmma_load, decode_wmma_store, decode_matrix_multiply};
  kKinds[d.take_one({"load", "store", "mma"})](d);
}

}  // namespace

Opcodes matrix_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"mma", decode_matrix_multiply},
                                        {"wmma", decode_wmma},
                                        {"ldmatrix", decode_ldmatrix},
                                        {"movmatrix", decode_movmatrix}};
  return kOpcodes;
}

}  // namespace cupola::emulator
