#pragma once

#include <bit>
#include <cstdint>

#include "program/types.hpp"

/// Decoded code. A PTX instruction becomes a few ops, and each op runs for a whole warp.
namespace cupola::emulator {

inline constexpr unsigned kLanes = 32;
using LaneMask = std::uint32_t;
inline constexpr LaneMask kAllLanes = ~0U;

/// The set bits of a mask, for a range-based loop.
struct LanesOf {
  LaneMask rest;

  LanesOf begin() const { return *this; }
  static LanesOf end() { return {0}; }
  unsigned operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LanesOf&) const = default;
};

/// One word for each lane.
struct alignas(64) Lanes {
  std::uint32_t words[kLanes];

  std::uint32_t& operator[](unsigned lane) { return words[lane]; }
  std::uint32_t operator[](unsigned lane) const { return words[lane]; }
};

inline constexpr Lanes kLaneBits = [] {
  Lanes bits{};
  for (unsigned lane = 0; lane < kLanes; ++lane) bits.words[lane] = 1U << lane;
  return bits;
}();

/// The byte offset of a `Lanes` among a warp's registers or, plus one, among the program's constants.
/// A register of 64 bits takes two rows. One of fewer than 32 is extended with zeros.
using Row = std::uint32_t;

constexpr Row register_row(std::uint32_t index) { return index * sizeof(Lanes); }
constexpr Row constant_row(std::uint32_t index) { return register_row(index) + 1; }
constexpr bool is_constant(Row row) { return row & 1; }
constexpr std::uint32_t index_of(Row row) { return row / sizeof(Lanes); }

inline constexpr Row kZero = constant_row(0);
/// Takes results that nothing reads.
inline constexpr Row kSink = register_row(0);
inline constexpr Row kCarry = register_row(1);
/// The local address of the running function's variables.
inline constexpr Row kFrame = register_row(2);
/// What each lane offers to a shuffle or a vote, which the lanes may reach at different instructions.
inline constexpr Row kExchange = register_row(3);
inline constexpr Row kExchangeHigh = register_row(4);
/// Three rows.
inline constexpr Row kThreadIndex = register_row(5);
inline constexpr std::uint32_t kReservedRows = 8;

/// How uninitialized bits pass from an op's inputs to its outputs.
enum class Flow : std::uint8_t {
  /// The handler sees to it. Only such ops have side effects, or can fault.
  custom,
  /// Output n is input n.
  copy,
  /// The bits that change when the uninitialized ones do. It may be a move of padding.
  bits,
  /// The same, for arithmetic.
  integer,
  /// All of the result, unless the initialized bits of the two operands differ.
  equality,
  /// Each half of the result, from that half of the operands.
  halves,
  /// All of the result.
  whole,
};

/// What the analyses of code need to know of an op.
enum class Role : std::uint8_t {
  other,
  /// It keeps some bits of a value, and clears or replaces the rest.
  mask,
  load,
  store,
  /// It reads something that differs between blocks, or with the active lanes.
  varying,
  /// It reads a clock, or calls what may.
  clock,
  jump,
  branch,
  leave,
};

/// The modifiers that a handler reads at run time.
struct Mode {
  Type type = Type::b32;
  Type from = Type::b32;
  Rounding rounding = Rounding::nearest;
  Space space = Space::generic;
  /// Of a memory access, in bytes.
  std::uint8_t size = 0;
  /// These two mean what the handler says.
  std::uint8_t variant = 0;
  std::uint16_t flags = 0;
};

/// The operands of one lane.
struct Scalars {
  std::uint64_t a;
  std::uint64_t b;
  std::uint64_t c;
  std::uint64_t d;
  Mode mode;
};

struct Op;
struct Warp;

/// Returns the next op, or null when the warp has no lanes that can run.
using Handler = const Op* (*)(Warp&, const Op&);
using ScalarFunction = std::uint64_t (*)(const Scalars&);

struct Op {
  Handler run = nullptr;
  /// The outputs, then the inputs.
  const Row* rows = nullptr;
  std::uint64_t immediate = 0;
  ScalarFunction scalar = nullptr;
  /// For a jump or a branch, the distances to the next ops. A branch takes the first where its predicate holds.
  std::int32_t targets[2] = {};
  Mode mode;
  std::uint32_t site = 0;
  /// The size of its function's local variables.
  std::uint32_t frame_bytes = 0;
  std::uint16_t outputs = 0;
  std::uint16_t inputs = 0;
  Flow flow = Flow::custom;
  Role role = Role::other;

  Row output(unsigned index) const { return rows[index]; }
  Row input(unsigned index) const { return rows[outputs + index]; }
  const Op* next() const { return this + 1; }
};

}  // namespace cupola::emulator
