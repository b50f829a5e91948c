// Arithmetic on f32 and f64.

#include <cfenv>
#include <cmath>

#include "instructions/common.hpp"
#include "instructions/float_formats.hpp"
#include "instructions/half.hpp"
#include "instructions/lanewise.hpp"

namespace cupola::emulator {
namespace {

float with_nan_of(float result, auto...) { return canonical(result); }

/// A double keeps the sign and payload of a NaN among its operands, of which the last wins.
double with_nan_of(double result, auto... operands) {
  uint64_t bits = std::isnan(result) ? 0xFFF8000000000000 : std::bit_cast<uint64_t>(result);
  ((bits = std::isnan(operands) ? std::bit_cast<uint64_t>(operands) | kQuietBit : bits), ...);
  return std::bit_cast<double>(bits);
}

const Op* set_rounding(Warp&, const Op& op) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[static_cast<unsigned>(op.mode.rounding)]);
  return op.next();
}

/// Either operand that is a number wins over a NaN, and -0 is less than +0.
template <class T, bool kMax>
T extreme(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const auto x = std::bit_cast<Bits>(a);
  const auto y = std::bit_cast<Bits>(b);
  const Bits tie = kMax ? x & y : x | y;
  const Bits chosen = ((kMax ? a < b : b < a) | std::isnan(a)) ? y : x;
  const auto result = std::bit_cast<T>(a == b ? tie : chosen);
  return with_nan_of(result, result);
}

template <bool kMax>
float extreme_or_nan(float a, float b) {
  return std::isunordered(a, b) ? canonical(NAN) : extreme<float, kMax>(a, b);
}

template <class T>
Handler arithmetic_handler(std::string_view name) {
  if (name == "add") return lanewise([](T a, T b) { return with_nan_of(a + b, a, b); });
  if (name == "sub") return lanewise([](T a, T b) { return with_nan_of(a - b, a, b); });
  if (name == "mul") return lanewise([](T a, T b) { return with_nan_of(a * b, a, b); });
  if (name == "div" || name == "rcp") return lanewise([](T a, T b) { return with_nan_of(a / b, b, a); });
  if (name == "sqrt") return lanewise([](T a) { return with_nan_of(std::sqrt(a), a); });
  if (name == "abs") return lanewise([](T a) { return with_nan_of(std::abs(a), a); });
  if (name == "neg") return lanewise([](T a) { return with_nan_of(-a, a); });
  if (name == "min") return lanewise([](T a, T b) { return extreme<T, false>(a, b); });
  if (name == "max") return lanewise([](T a, T b) { return extreme<T, true>(a, b); });
  return lanewise([](T a, T b, T c) { return with_nan_of(std::fma(a, b, c), a, c, b); });
}

/// .ftz flushes a result even if rounding it as a subnormal would make it normal. Twice the result shows that.
float unless_tiny(float result, float doubled) {
  return canonical(std::abs(doubled) < 0x1p-125F ? std::copysign(0.0F, result) : result);
}

/// Null for an operation whose tiny results are exact.
Handler flushing_handler(std::string_view name) {
  if (name == "mul") return lanewise([](float a, float b) { return unless_tiny(a * b, 2 * a * b); });
  if (name == "div" || name == "rcp") return lanewise([](float a, float b) { return unless_tiny(a / b, 2 * a / b); });
  if (name != "fma" && name != "mad") return nullptr;
  return lanewise([](float a, float b, float c) { return unless_tiny(std::fma(a, b, c), std::fma(2 * a, b, 2 * c)); });
}

/// Takes .ftz and, if it is allowed, .sat, and puts them around an op.
class Finisher {
 public:
  Finisher(Decoder& d, Type type, bool may_saturate)
      : d_(d),
        type_(type),
        flushes_(type == Type::f32 && d.take("ftz")),
        saturates_(may_saturate && type == Type::f32 && d.take("sat")),
        destination_(d.destination(0, type)),
        result_(flushes_ || saturates_ ? d.temporary(type) : destination_) {}

  Value source(unsigned index) const {
    const Value value = d_.source(index, type_);
    return flushes_ ? Value{flushed(d_, value.low)} : value;
  }
  Value result() const { return result_; }
  void finish() const {
    if (!flushes_ && !saturates_) return;
    const Row value = flushes_ ? flushed(d_, result_.low) : result_.low;
    if (!saturates_) return emit_move(d_, type_, destination_, {value});
    d_.emit(lanewise([](float a) { return a > 0 ? (a < 1 ? a : 1) : 0; }), {destination_.low}, {value}, Flow::whole);
  }

 private:
  Decoder& d_;
  Type type_;
  bool flushes_;
  bool saturates_;
  Value destination_;
  Value result_;
};

float single(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
uint64_t bits_of_single(float value) { return std::bit_cast<uint32_t>(canonical(value)); }

/// The host's own result stands in for a GPU's approximation.
ScalarFunction approximation(std::string_view name) {
  if (name == "sin") return [](const Scalars& x) { return bits_of_single(std::sin(single(x.a))); };
  if (name == "cos") return [](const Scalars& x) { return bits_of_single(std::cos(single(x.a))); };
  if (name == "lg2") return [](const Scalars& x) { return bits_of_single(std::log2(single(x.a))); };
  if (name == "ex2") return [](const Scalars& x) { return bits_of_single(std::exp2(single(x.a))); };
  if (name == "tanh") return [](const Scalars& x) { return bits_of_single(std::tanh(single(x.a))); };
  return [](const Scalars& x) { return round_to(x.mode.type, 1 / std::sqrt(to_double(x.a, x.mode.type))); };
}

/// rcp and rsqrt with .approx.ftz.f64 read and write only the high word.
void decode_coarse_reciprocal(Decoder& d) {
  const ScalarFunction function = [](const Scalars& x) -> uint64_t {
    const auto value = std::bit_cast<double>(flush(x.a, Type::f64) & ~low_bits(32));
    const double result = 1 / (x.mode.variant ? std::sqrt(value) : value);
    if (std::isnan(result)) return 0x7FFFFFFF00000000;
    return flush(std::bit_cast<uint64_t>(result), Type::f64) & ~low_bits(32);
  };
  d.emit_scalar(function, {.type = Type::f64, .variant = d.opcode() == "rsqrt"}, d.destination(0, Type::f64),
                {d.source(1, Type::f64)}, Flow::whole);
}

void decode_approximation(Decoder& d) {
  if (is_half(d.next_type())) return decode_half_arithmetic(d);
  d.require("approx");
  const Type type = d.take_type(d.opcode() == "rsqrt" ? kFloatTypes : Type::f32);
  if (type == Type::f64 && d.take("ftz")) return decode_coarse_reciprocal(d);
  const Finisher finisher(d, type, false);
  d.emit_scalar(approximation(d.opcode()), {.type = type}, finisher.result(), {finisher.source(1)}, Flow::whole);
  finisher.finish();
}

void decode_copysign(Decoder& d) {
  const Type type = d.take_type(kFloatTypes);
  const Value sign = d.source(1, type);
  const Value magnitude = d.source(2, type);
  const Value result = d.destination(0, type);
  const auto top = [&](Value value) { return is_wide(type) ? value.high : value.low; };
  d.emit(select_handler(), {top(result)}, {top(sign), top(magnitude), d.constant(1U << 31)}, Flow::bits);
  if (is_wide(type)) emit_move(d, Type::b32, result, magnitude);
}

void decode_testp(Decoder& d) {
  // A bit for each of NaN, infinite, subnormal, and normal or zero.
  constexpr std::uint8_t kClasses[] = {0b1100, 0b0010, 0b1110, 0b0001, 0b1000, 0b0100};
  const std::uint8_t classes =
      kClasses[d.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"})];
  const Type type = d.take_type(kFloatTypes);
  const ScalarFunction function = [](const Scalars& x) -> uint64_t {
    const double value = to_double(x.a, x.mode.from);
    const unsigned kind = std::isnan(value) ? 0 : std::isinf(value) ? 1 : flush(x.a, x.mode.from) != x.a ? 2 : 3;
    return x.mode.variant >> kind & 1 ? ~0ULL : 0;
  };
  d.emit_scalar(function, {.from = type, .variant = classes}, d.destination(0, Type::pred), {d.source(1, type)},
                Flow::whole);
}

}  // namespace

Row flushed(Decoder& d, Row value) {
  return d.compute(lanewise([](uint32_t a) { return a & 0x7F800000 ? a : a & 0x80000000; }), {value}, Flow::whole);
}

void decode_float_arithmetic(Decoder& d) {
  if (is_half(d.next_type())) return decode_half_arithmetic(d);
  const std::string_view name = d.opcode();
  const Type type = d.take_type(kFloatTypes);
  const bool is_sum = name == "add" || name == "sub" || name == "mul";
  const bool is_fused = name == "fma" || name == "mad";
  const bool is_quotient = name == "div" || name == "rcp" || name == "sqrt";
  const bool is_extreme = name == "min" || name == "max";
  if (name == "rcp" && type == Type::f64 && d.take("approx")) {
    d.require("ftz");
    return decode_coarse_reciprocal(d);
  }
  const bool is_approximate = is_quotient && type == Type::f32 && d.take("approx");
  const bool is_full = name == "div" && type == Type::f32 && !is_approximate && d.take("full");
  const bool rounds = (is_sum || is_fused || is_quotient) && !is_approximate && !is_full;
  Rounding rounding = Rounding::nearest;
  if (rounds) {
    rounding =
        is_sum ? d.take_rounding().value_or(rounding) : static_cast<Rounding>(d.take_one({"rn", "rz", "rm", "rp"}));
  }

  Handler handler = type == Type::f32 ? arithmetic_handler<float>(name) : arithmetic_handler<double>(name);
  if (is_approximate && name == "div") {
    // The reciprocal of a divisor above 2^126 is flushed to zero.
    handler = lanewise(
        [](float a, float b) { return canonical(std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b); });
  } else if (is_extreme && type == Type::f32 && d.take("NaN")) {
    handler = name == "max" ? lanewise([](float a, float b) { return extreme_or_nan<true>(a, b); })
                            : lanewise([](float a, float b) { return extreme_or_nan<false>(a, b); });
  } else if (const Handler flushing = d.has("ftz") ? flushing_handler(name) : nullptr) {
    handler = flushing;
  }
  const Finisher finisher(d, type, is_sum || is_fused);
  std::vector<Row> inputs;
  if (name == "rcp") append_rows(inputs, d.constant64(round_to(type, 1.0)), type);
  const unsigned count = is_fused ? 3 : is_sum || is_extreme || name == "div" ? 2 : 1;
  for (unsigned i = 1; i <= count; ++i) append_rows(inputs, finisher.source(i), type);
  std::vector<Row> outputs;
  append_rows(outputs, finisher.result(), type);
  const bool is_directed = rounding != Rounding::nearest;
  if (is_directed) d.emit(set_rounding, Rows32{}, Rows32{}).mode.rounding = rounding;
  d.emit(handler, outputs, inputs, Flow::whole);
  if (is_directed) d.emit(set_rounding, Rows32{}, Rows32{});
  finisher.finish();
}

Opcodes float_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"fma", decode_float_arithmetic}, {"rcp", decode_float_arithmetic}, {"sqrt", decode_float_arithmetic},
      {"rsqrt", decode_approximation},  {"sin", decode_approximation},    {"cos", decode_approximation},
      {"lg2", decode_approximation},    {"ex2", decode_approximation},    {"tanh", decode_approximation},
      {"copysign", decode_copysign},    {"testp", decode_testp},
  };
  return kOpcodes;
}

}  // namespace cupola::emulator
