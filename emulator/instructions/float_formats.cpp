#include "instructions/float_formats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cupola::emulator {
namespace {

struct FloatFormat {
  int exponent_bits;
  int fraction_bits;
  /// The unused bits below the fraction.
  int padding = 0;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr std::uint64_t infinity() const { return low_bits(exponent_bits) << fraction_bits; }
  constexpr std::uint64_t sign() const { return 1ULL << (exponent_bits + fraction_bits); }
};

constexpr FloatFormat format_of(Type type) {
  switch (type) {
    case Type::f16:
    case Type::f16x2: return {5, 10};
    case Type::bf16:
    case Type::bf16x2: return {8, 7};
    case Type::tf32: return {8, 10, 13};
    case Type::f32: return {8, 23};
    default: return {11, 52};
  }
}

}  // namespace

double to_double(std::uint64_t bits, Type type) {
  if (type == Type::f64) return std::bit_cast<double>(bits);
  const auto single = [](std::uint64_t word) -> double {
    return std::bit_cast<float>(static_cast<std::uint32_t>(word));
  };
  if (type == Type::f32) return single(bits);
  if (type == Type::tf32) return single(bits & ~0x1FFFULL);
  if (type == Type::bf16 || type == Type::bf16x2) return single(bits << 16);
  const std::uint64_t moved = (bits & 0x8000) << 16 | (bits & 0x7FFF) << 13;
  if ((bits & 0x7C00) == 0x7C00) return single(moved | 0x7F800000);
  return (bits & 0x7C00) ? single(moved + (112 << 23))
                         : std::copysign(static_cast<double>(bits & 0x3FF) * 0x1p-24, single(moved & 1U << 31));
}

std::uint64_t round_to(Type type, bool is_negative, std::uint64_t magnitude, int exponent, Rounding rounding) {
  const FloatFormat format = format_of(type);
  const std::uint64_t sign = is_negative ? format.sign() : 0;
  if (magnitude == 0) return sign << format.padding;
  const int leading = std::countl_zero(magnitude);
  magnitude <<= leading;
  const int biased = exponent + 63 - leading + format.bias();
  const int dropped = 63 - format.fraction_bits + std::max(1 - biased, 0);
  const std::uint64_t kept = dropped < 64 ? magnitude >> dropped : 0;
  // What is dropped, as a fraction of the last place.
  const std::uint64_t rest = dropped <= 64 ? magnitude << (64 - dropped) : 1;
  constexpr std::uint64_t kHalf = 1ULL << 63;
  const bool is_outward = rounding == (is_negative ? Rounding::down : Rounding::up);
  const bool is_nearest = rounding == Rounding::nearest || rounding == Rounding::nearest_away;
  const bool wins_tie = rounding == Rounding::nearest_away || (kept & 1);
  const bool goes_up = is_nearest ? rest > kHalf || (rest == kHalf && wins_tie) : is_outward && rest != 0;
  // The leading bit of a normal number adds the last 1 to the exponent.
  const std::uint64_t field = std::clamp(biased - 1, 0, 1 << format.exponent_bits);
  const std::uint64_t largest = format.infinity() - (is_nearest || is_outward ? 0 : 1);
  return (sign | std::min((field << format.fraction_bits) + kept + goes_up, largest)) << format.padding;
}

std::uint64_t round_to(Type type, double value, Rounding rounding) {
  const FloatFormat format = format_of(type);
  const auto bits = std::bit_cast<std::uint64_t>(value);
  if (type == Type::f64) return bits;
  if (std::isnan(value)) return (format.sign() - 1) << format.padding;
  if (std::isinf(value)) return ((value < 0 ? format.sign() : 0) | format.infinity()) << format.padding;
  const int field = static_cast<int>(bits >> 52 & 0x7FF);
  const std::uint64_t magnitude = (bits & low_bits(52)) | (field ? 1ULL << 52 : 0);
  return round_to(type, bits >> 63, magnitude, std::max(field, 1) - 1075, rounding);
}

double add_to_odd(double a, double b) {
  const double sum = a + b;
  const double part = sum - a;
  const double error = (a - (sum - part)) + (b - part);
  const auto bits = std::bit_cast<std::uint64_t>(sum);
  if (!std::isfinite(sum) || error == 0 || (bits & 1)) return sum;
  return std::bit_cast<double>((error > 0) == (sum > 0) ? bits + 1 : bits - 1);
}

std::uint64_t flush(std::uint64_t bits, Type type) {
  const FloatFormat format = format_of(type);
  return bits >> format.padding & format.infinity() ? bits : bits & format.sign() << format.padding;
}

}  // namespace cupola::emulator
