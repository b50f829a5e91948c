#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cupola::emulator {

/// PTX's types.
enum class Type : std::uint8_t {
  pred,
  b8,
  b16,
  b32,
  b64,
  u8,
  u16,
  u32,
  u64,
  s8,
  s16,
  s32,
  s64,
  f16,
  bf16,
  f16x2,
  bf16x2,
  tf32,
  f32,
  f64,
  u4,
  s4,
  b1,
};

inline constexpr std::array<std::string_view, 23> kTypeNames{
    "pred", "b8",  "b16",  "b32",   "b64",    "u8",   "u16", "u32", "u64", "s8", "s16", "s32",
    "s64",  "f16", "bf16", "f16x2", "bf16x2", "tf32", "f32", "f64", "u4",  "s4", "b1"};

/// A predicate takes a whole word, with all bits equal.
constexpr unsigned bits_of(Type type) {
  constexpr std::array<std::uint8_t, 23> kBits{32, 8,  16, 32, 64, 8,  16, 32, 64, 8, 16, 32,
                                               64, 16, 16, 32, 32, 32, 32, 64, 4,  4, 1};
  return kBits[static_cast<unsigned>(type)];
}

constexpr bool is_signed(Type type) { return (type >= Type::s8 && type <= Type::s64) || type == Type::s4; }
constexpr bool is_float(Type type) { return type >= Type::f16 && type <= Type::f64; }
constexpr bool is_half(Type type) { return type >= Type::f16 && type <= Type::bf16x2; }
constexpr bool is_half_pair(Type type) { return type == Type::f16x2 || type == Type::bf16x2; }
constexpr bool is_wide(Type type) { return bits_of(type) == 64; }

constexpr std::optional<Type> find_type(std::string_view name) {
  for (unsigned i = 0; i < kTypeNames.size(); ++i) {
    if (kTypeNames[i] == name) return static_cast<Type>(i);
  }
  return std::nullopt;
}

/// A set of types.
struct Types {
  std::uint32_t bits;

  template <class... Each>
  constexpr Types(Type first, Each... rest)
      : bits(((1U << static_cast<unsigned>(first)) | ... | (1U << static_cast<unsigned>(rest)))) {}
  constexpr bool has(Type type) const { return bits >> static_cast<unsigned>(type) & 1; }
  constexpr Types operator|(Types other) const {
    other.bits |= bits;
    return other;
  }
};

inline constexpr Types kBitTypes{Type::b16, Type::b32, Type::b64};
inline constexpr Types kSignedTypes{Type::s16, Type::s32, Type::s64};
inline constexpr Types kIntegerTypes = kSignedTypes | Types{Type::u16, Type::u32, Type::u64};
inline constexpr Types kLongIntegerTypes{Type::u32, Type::u64, Type::s32, Type::s64};
inline constexpr Types kFloatTypes{Type::f32, Type::f64};
inline constexpr Types kHalfTypes{Type::f16, Type::bf16, Type::f16x2, Type::bf16x2};
inline constexpr Types kRegisterTypes = kBitTypes | kIntegerTypes | kFloatTypes;
inline constexpr Types kMemoryTypes = kRegisterTypes | Types{Type::b8, Type::u8, Type::s8};

/// In the order of "rn", "rz", "rm", "rp" and "rna".
enum class Rounding : std::uint8_t { nearest, zero, down, up, nearest_away };

/// PTX's state spaces. Constants are global memory that kernels cannot write.
enum class Space : std::uint8_t { generic, global, shared, local, param };

constexpr std::uint64_t low_bits(unsigned count) { return count >= 64 ? ~0ULL : (1ULL << count) - 1; }

constexpr std::int64_t sign_extend(std::uint64_t value, unsigned bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return (value + unit - 1) / unit * unit; }

}  // namespace cupola::emulator
