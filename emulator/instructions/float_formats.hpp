#pragma once

#include <cstdint>

#include "program/types.hpp"

/// Conversions among f16, bf16, tf32, f32 and f64, in software and with any rounding.
namespace cupola::emulator {

/// Of a NaN in an f64.
inline constexpr std::uint64_t kQuietBit = 1ULL << 51;

/// Exact. For a pair type it reads the low half.
double to_double(std::uint64_t bits, Type type);

/// The bits of the `type` that `magnitude` * 2^`exponent` rounds to. A tf32 has the layout of an f32.
std::uint64_t round_to(Type type, bool is_negative, std::uint64_t magnitude, int exponent, Rounding rounding);
/// A NaN becomes the GPU's own, with all bits set but the sign.
std::uint64_t round_to(Type type, double value, Rounding rounding = Rounding::nearest);

/// `a + b`, rounded so that a second rounding to a narrower type is right.
double add_to_odd(double a, double b);

/// Zero, with its sign, for a subnormal.
std::uint64_t flush(std::uint64_t bits, Type type);

}  // namespace cupola::emulator
