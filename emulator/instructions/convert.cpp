// cvt.

#include <algorithm>
#include <cmath>

#include "instructions/common.hpp"
#include "instructions/float_formats.hpp"
#include "instructions/lanewise.hpp"

namespace cupola::emulator {
namespace {

enum Flag : std::uint16_t { kFlush = 1, kSaturate = 2, kRelu = 4, kFinite = 8, kToInteger = 16 };

constexpr Types kAllIntegers = kIntegerTypes | Types{Type::u8, Type::s8};

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::zero: return std::trunc(value);
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

/// .ftz flushes only f32, and a GPU ignores it on the way to f16.
double float_operand(const Scalars& x) {
  const bool flushes = (x.mode.flags & kFlush) && x.mode.from == Type::f32 && x.mode.type != Type::f16;
  const double value = to_double(flushes ? flush(x.a, Type::f32) : x.a, x.mode.from);
  return x.mode.flags & kToInteger ? round_to_integer(value, x.mode.rounding) : value;
}

uint64_t finish_float(uint64_t bits, const Mode& mode) {
  if (!(mode.flags & ~kToInteger)) return bits;
  if ((mode.flags & kFlush) && mode.type == Type::f32) bits = flush(bits, mode.type);
  const double value = to_double(bits, mode.type);
  if (mode.flags & kSaturate) return value > 0 ? round_to(mode.type, std::min(value, 1.0)) : 0;
  if ((mode.flags & kRelu) && value <= 0) return 0;
  if ((mode.flags & kFinite) && std::isinf(value)) return round_to(mode.type, value < 0, 1, 2000, Rounding::zero);
  return bits;
}

/// Conversions to and from f64 keep what they can of a NaN's sign and payload. The others give the GPU's own NaN.
uint64_t convert_nan(const Scalars& x, double value) {
  const Mode& mode = x.mode;
  if (mode.from == Type::bf16 && mode.type == Type::f32) return x.a << 16;
  if (mode.type == mode.from && bits_of(mode.type) > 16 && !mode.flags) return x.a;
  if (mode.from == Type::f32 && (mode.flags & kFlush)) value = to_double(0x7FFFFFFF, Type::f32);
  const uint64_t bits = std::bit_cast<uint64_t>(value) | kQuietBit;
  if (mode.type == Type::f64) return bits;
  if (mode.from != Type::f64 || mode.type == Type::bf16) return round_to(mode.type, value);
  const unsigned fraction = mode.type == Type::f32 ? 23 : 10;
  return round_to(mode.type, std::copysign(INFINITY, value)) | (bits >> (52 - fraction) & low_bits(fraction));
}

/// A GPU does this with integer arithmetic, which it applies to a NaN as well.
uint64_t round_away_to_tf32(const Scalars& x) {
  const auto is_special = [](uint64_t bits) { return (bits & 0x7F800000) == 0x7F800000; };
  const uint64_t bits = (is_special(x.a) ? x.a : x.a + 0x1000) & ~0x1FFFULL;
  return (x.mode.flags & kFinite) && is_special(bits) ? bits - 0x2000 : bits;
}

uint64_t float_to_float(const Scalars& x) {
  if (x.mode.rounding == Rounding::nearest_away) return round_away_to_tf32(x);
  double value = float_operand(x);
  if (std::isnan(value)) return finish_float(convert_nan(x, value), x.mode);
  // A result is flushed even if rounding it as a subnormal would make it normal.
  if ((x.mode.flags & kFlush) && x.mode.type == Type::f32 &&
      std::abs(to_double(round_to(Type::f32, 2 * value, x.mode.rounding), Type::f32)) < 0x1p-125) {
    value = std::copysign(0.0, value);
  }
  return finish_float(round_to(x.mode.type, value, x.mode.rounding), x.mode);
}

uint64_t integer_to_float(const Scalars& x) {
  const unsigned bits = bits_of(x.mode.from);
  const bool is_negative = is_signed(x.mode.from) && sign_extend(x.a, bits) < 0;
  const uint64_t magnitude = (is_negative ? 0 - x.a : x.a) & low_bits(bits);
  return finish_float(round_to(x.mode.type, is_negative, magnitude, 0, x.mode.rounding), x.mode);
}

uint64_t float_to_integer(const Scalars& x) {
  const unsigned bits = bits_of(x.mode.type);
  const double value = float_operand(x);
  if (std::isnan(value)) return x.mode.from == Type::f64 || bits == 64 ? 1ULL << (bits - 1) : 0;
  const unsigned digits = bits - is_signed(x.mode.type);
  const double limit = 2 * static_cast<double>(1ULL << (digits - 1));
  if (value >= limit) return low_bits(digits);
  if (!is_signed(x.mode.type)) return value > 0 ? static_cast<uint64_t>(value) : 0;
  return static_cast<int64_t>(std::max(value, -limit));
}

uint64_t clamp_integer(uint64_t value, Type from, unsigned bits, bool to_signed) {
  const int64_t number = sign_extend(value, bits_of(from));
  if (is_signed(from) && number < 0) return to_signed ? std::max(number, sign_extend(1ULL << (bits - 1), bits)) : 0;
  return std::min(value & low_bits(bits_of(from)), low_bits(bits - to_signed));
}

/// The commonest conversions, or null.
Handler vector_conversion(const Mode& mode) {
  const auto is = [&](Type to, Type from) { return mode.type == to && mode.from == from; };
  if (mode.flags == kToInteger && mode.rounding == Rounding::zero && is(Type::s32, Type::f32)) {
    return lanewise([](float a) {
      const auto whole = static_cast<int32_t>(a >= -0x1p31F && a < 0x1p31F ? a : 0);
      return a >= 0x1p31F ? INT32_MAX : a < -0x1p31F ? INT32_MIN : whole;
    });
  }
  if (mode.flags || mode.rounding != Rounding::nearest) return nullptr;
  if (is(Type::f32, Type::s32)) return lanewise([](int32_t a) { return static_cast<float>(a); });
  if (is(Type::f32, Type::u32)) return lanewise([](uint32_t a) { return static_cast<float>(a); });
  if (is(Type::f64, Type::s32)) return lanewise([](int32_t a) { return static_cast<double>(a); });
  if (is(Type::f64, Type::f32)) return lanewise([](float a) { return static_cast<double>(a); });
  if (is(Type::f32, Type::f64)) return lanewise([](double a) { return static_cast<float>(a); });
  return nullptr;
}

/// A register may be wider than the integer that it gets.
void emit_integer_result(Decoder& d, Type type, Value value) {
  const Value result = d.destination(0, type);
  if (is_wide(type)) return emit_move(d, type, result, value);
  emit_extract(d, result, d.register_bits(d.operand(0), type), value.low, 0, bits_of(type), is_signed(type));
}

void decode_between_integers(Decoder& d, Type type, Type from) {
  Value value = d.source(1, from);
  if (d.take("sat")) {
    const Value clamped = d.temporary(type);
    d.emit_scalar(
        [](const Scalars& x) { return clamp_integer(x.a, x.mode.from, bits_of(x.mode.type), is_signed(x.mode.type)); },
        {.type = type, .from = from}, clamped, {value}, Flow::integer);
    value = clamped;
  } else if (bits_of(from) < bits_of(type)) {
    const bool fills_register = d.register_bits(d.operand(0), type) == bits_of(type);
    const Value extended = fills_register ? d.destination(0, type) : d.temporary(type);
    emit_extract(d, extended, bits_of(type), value.low, 0, bits_of(from), is_signed(from));
    if (fills_register) return;
    value = extended;
  }
  emit_integer_result(d, type, value);
}

void decode_pack(Decoder& d) {
  d.require("sat");
  const unsigned form = d.take_one({"u16", "s16", "u8", "s8", "u4", "s4", "u2", "s2"});
  const auto bits = static_cast<std::uint8_t>(16 >> form / 2);
  d.take_type(Type::s32);
  if (bits < 16) d.take_type(Type::b32);
  const ScalarFunction function = [](const Scalars& x) {
    const unsigned width = x.mode.size;
    const auto field = [&](uint64_t value) {
      return clamp_integer(value, Type::s32, width, x.mode.variant) & low_bits(width);
    };
    return (x.c << width | field(x.a)) << width | field(x.b);
  };
  d.emit_scalar(function, {.size = bits, .variant = static_cast<std::uint8_t>(form % 2)}, d.destination(0, Type::b32),
                {d.source(1, Type::s32), d.source(2, Type::s32), bits < 16 ? d.source(3, Type::b32) : Value{}},
                Flow::integer);
}

Mode take_float_modifiers(Decoder& d, Type type, Type from) {
  Mode mode{.type = type, .from = from};
  const bool is_exact = is_float(from) && (type == from || bits_of(type) > bits_of(from)) && !is_half_pair(type);
  if (const auto rounding = !is_float(type) || type == from ? d.take_any({"rni", "rzi", "rmi", "rpi"}) : std::nullopt) {
    mode.rounding = static_cast<Rounding>(*rounding);
    mode.flags |= kToInteger;
  } else if (!is_float(type)) {
    d.unsupported();
  } else if (type == Type::tf32 && d.take("rna")) {
    mode.rounding = Rounding::nearest_away;
  } else if (!is_exact) {
    mode.rounding = static_cast<Rounding>(d.take_one({"rn", "rz", "rm", "rp"}));
  }
  if ((type == Type::f32 || from == Type::f32) && d.take("ftz")) mode.flags |= kFlush;
  if (d.take("sat")) mode.flags |= kSaturate;
  if (from == Type::f32 && (is_half(type) || type == Type::tf32)) {
    if (d.take("relu")) mode.flags |= kRelu;
    if (d.take("satfinite")) mode.flags |= kFinite;
  }
  return mode;
}

void decode_cvt(Decoder& d) {
  if (d.take("pack")) return decode_pack(d);
  const Type type = d.take_type(kAllIntegers | kFloatTypes | kHalfTypes | Type::tf32);
  const Type from = d.take_type(
      is_half_pair(type) || type == Type::tf32 ? Type::f32 : kAllIntegers | kFloatTypes | Types{Type::f16, Type::bf16});
  if (!is_float(type) && !is_float(from)) return decode_between_integers(d, type, from);
  Mode mode = take_float_modifiers(d, type, from);
  const Value source = d.source(1, from);
  if (is_half_pair(type)) {
    mode.type = type == Type::f16x2 ? Type::f16 : Type::bf16;
    const Value upper{d.temporary()};
    const Value lower{d.temporary()};
    d.emit_scalar(float_to_float, mode, upper, {source}, Flow::whole);
    d.emit_scalar(float_to_float, mode, lower, {d.source(2, from)}, Flow::whole);
    return emit_move(d, type, d.destination(0, type), {insert_field(d, lower.low, upper.low, 16, 16)});
  }
  const bool fills_register = is_float(type) || d.register_bits(d.operand(0), type) == bits_of(type);
  const Value result = fills_register ? d.destination(0, type) : d.temporary(type);
  if (const Handler handler = vector_conversion(mode)) {
    std::vector<Row> outputs;
    std::vector<Row> inputs;
    append_rows(outputs, result, type);
    append_rows(inputs, source, from);
    d.emit(handler, outputs, inputs, Flow::whole);
  } else {
    // The source's register may have other bits above it.
    Value operand = source;
    if (bits_of(from) < 32) emit_extract(d, operand = {d.temporary()}, 32, source.low, 0, bits_of(from), false);
    d.emit_scalar(!is_float(from)  ? integer_to_float
                  : is_float(type) ? float_to_float
                                   : float_to_integer,
                  mode, result, {operand}, Flow::whole);
  }
  if (!fills_register) emit_integer_result(d, type, result);
}

}  // namespace

Opcodes convert_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"cvt", decode_cvt}};
  return kOpcodes;
}

}  // namespace cupola::emulator
