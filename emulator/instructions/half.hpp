#pragma once

#include "program/decoder.hpp"

namespace cupola::emulator {

/// Arithmetic on f16, bf16 and pairs of them.
void decode_half_arithmetic(Decoder& decoder);

/// Of one half or of a pair.
std::uint64_t add_halves(std::uint64_t a, std::uint64_t b, Type type);

}  // namespace cupola::emulator
