// Integer arithmetic. Types of 16 bits are widened, computed in 32, and cut back.

#include <algorithm>

#include "instructions/common.hpp"
#include "instructions/lanewise.hpp"

namespace cupola::emulator {
namespace {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

/// An operand's value, by its type.
Int128 number(uint64_t bits, Type type) {
  return is_signed(type) ? Int128{sign_extend(bits, bits_of(type))} : Int128{bits & low_bits(bits_of(type))};
}

uint64_t saturate32(Int128 value) { return static_cast<uint64_t>(std::clamp<Int128>(value, INT32_MIN, INT32_MAX)); }

uint64_t high_product(const Scalars& x) {
  const Type type = x.mode.from;
  return static_cast<uint64_t>(static_cast<Uint128>(number(x.a, type)) * static_cast<Uint128>(number(x.b, type)) >>
                               bits_of(type));
}

Handler subtract_handler(Type type) {
  if (is_wide(type)) return lanewise([](uint64_t a, uint64_t b) { return a - b; });
  return lanewise([](uint32_t a, uint32_t b) { return a - b; });
}

Handler multiply_add_handler(Type type) {
  if (is_wide(type)) return lanewise([](uint64_t a, uint64_t b, uint64_t c) { return a * b + c; });
  return lanewise([](uint32_t a, uint32_t b, uint32_t c) { return a * b + c; });
}

void emit_result(Decoder& d, Handler handler, Type type, std::initializer_list<Value> operands) {
  const Value result = d.destination(0, type);
  if (bits_of(type) > 16) return d.emit(handler, type, result, operands, Flow::integer);
  const Value whole = d.temporary(type);
  d.emit(handler, type, whole, operands, Flow::integer);
  emit_extract(d, result, 16, whole.low, 0, 16, false);
}

void emit_scalar(Decoder& d, ScalarFunction function, Type type, unsigned count) {
  const auto operand = [&](unsigned index) { return index <= count ? d.source(index, type) : Value{}; };
  d.emit_scalar(function, {.type = type, .from = type}, d.destination(0, type), {operand(1), operand(2), operand(3)},
                Flow::integer);
}

/// `a + b` or `a - b`, with the carry or borrow of extended precision.
void emit_with_carry(Decoder& d, Type type, Value a, Value b, bool subtracts, bool reads_carry, bool writes_carry) {
  // A GPU subtracts by adding the complement, so its flag is set when nothing is borrowed. Compilers rely on that.
  static constexpr auto kTotal = [](const Scalars& x) {
    return Int128{x.a} + (x.mode.variant ? ~x.b & low_bits(bits_of(x.mode.from)) : x.b) + x.c;
  };
  const Mode mode{.type = type, .from = type, .variant = subtracts};
  const Value carry{reads_carry ? kCarry : d.constant(subtracts)};
  const Value sum = d.temporary(type);
  d.emit_scalar([](const Scalars& x) { return static_cast<uint64_t>(kTotal(x)); }, mode, sum, {a, b, carry},
                Flow::integer);
  if (writes_carry) {
    d.emit_scalar([](const Scalars& x) { return static_cast<uint64_t>(kTotal(x) >> bits_of(x.mode.from) & 1); },
                  {.from = type, .variant = subtracts}, {kCarry}, {a, b, carry}, Flow::integer);
  }
  emit_move(d, type, d.destination(0, type), sum);
}

void decode_add(Decoder& d) {
  const bool subtracts = d.opcode().starts_with("sub");
  const bool reads_carry = d.opcode().ends_with('c');
  if (!reads_carry && is_float(d.next_type())) return decode_float_arithmetic(d);
  const bool writes_carry = d.take("cc");
  const Type type = d.take_type(reads_carry || writes_carry ? kLongIntegerTypes : kIntegerTypes);
  if (reads_carry || writes_carry) {
    return emit_with_carry(d, type, d.source(1, type), d.source(2, type), subtracts, reads_carry, writes_carry);
  }
  if (type != Type::s32 || !d.take("sat")) {
    return emit_result(d, subtracts ? subtract_handler(type) : add_handler(type), type,
                       {d.source(1, type), d.source(2, type)});
  }
  const ScalarFunction add = [](const Scalars& x) {
    return saturate32(number(x.a, Type::s32) + number(x.b, Type::s32));
  };
  const ScalarFunction sub = [](const Scalars& x) {
    return saturate32(number(x.a, Type::s32) - number(x.b, Type::s32));
  };
  emit_scalar(d, subtracts ? sub : add, type, 2);
}

void decode_wide_multiply(Decoder& d, bool adds) {
  const Type type = d.take_type({Type::u16, Type::s16, Type::u32, Type::s32});
  const Type wide = bits_of(type) == 16 ? Type::b32 : Type::b64;
  const Value a = widened_source(d, 1, type);
  const Value b = widened_source(d, 2, type);
  const Value c = adds ? d.source(3, wide) : Value{};
  if (wide == Type::b32) return emit_result(d, multiply_add_handler(wide), wide, {a, b, c});
  const Handler handler = is_signed(type) ? lanewise([](int32_t x, int32_t y) { return int64_t{x} * y; })
                                          : lanewise([](uint32_t x, uint32_t y) { return uint64_t{x} * y; });
  const Value product = adds ? d.temporary(wide) : d.destination(0, wide);
  d.emit(handler, {product.low, product.high}, {a.low, b.low}, Flow::integer);
  if (adds) emit_result(d, add_handler(wide), wide, {product, c});
}

Value emit_high_product(Decoder& d, Type type, Value a, Value b) {
  const Value product = d.temporary(type);
  if (type == Type::u32) {
    d.emit(lanewise([](uint32_t x, uint32_t y) { return static_cast<uint32_t>(uint64_t{x} * y >> 32); }), type, product,
           {a, b}, Flow::integer);
  } else if (type == Type::s32) {
    d.emit(lanewise([](int32_t x, int32_t y) { return static_cast<int32_t>(int64_t{x} * y >> 32); }), type, product,
           {a, b}, Flow::integer);
  } else {
    d.emit_scalar(high_product, {.type = type, .from = type}, product, {a, b}, Flow::integer);
  }
  return as_source(product, type);
}

/// The last step of mad and mad24.
void add_to_product(Decoder& d, Type type, Value product, Value c, bool may_saturate) {
  if (!may_saturate || type != Type::s32 || !d.take("sat"))
    return emit_result(d, add_handler(type), type, {product, c});
  d.emit_scalar([](const Scalars& x) { return saturate32(number(x.a, Type::s32) + number(x.b, Type::s32)); },
                {.type = type}, d.destination(0, type), {product, c}, Flow::integer);
}

void decode_multiply(Decoder& d) {
  const bool adds = d.opcode() != "mul";
  const bool reads_carry = d.opcode() == "madc";
  if (!reads_carry && is_float(d.next_type())) return decode_float_arithmetic(d);
  if (!reads_carry && d.take("wide")) return decode_wide_multiply(d, adds);
  const bool is_high = d.take_one({"lo", "hi"});
  const bool writes_carry = adds && d.take("cc");
  const Type type = d.take_type(reads_carry || writes_carry ? kLongIntegerTypes : kIntegerTypes);
  const Value a = d.source(1, type);
  const Value b = d.source(2, type);
  const Value c = adds ? d.source(3, type) : Value{};
  if (reads_carry || writes_carry) {
    const Value product = is_high ? emit_high_product(d, type, a, b) : d.temporary(type);
    if (!is_high) d.emit(multiply_add_handler(type), type, product, {a, b, Value{}}, Flow::integer);
    return emit_with_carry(d, type, as_source(product, type), c, false, reads_carry, writes_carry);
  }
  if (is_high) return add_to_product(d, type, emit_high_product(d, type, a, b), c, adds);
  emit_result(d, multiply_add_handler(type), type, {a, b, c});
}

void decode_multiply24(Decoder& d) {
  const bool adds = d.opcode() == "mad24";
  const bool is_high = d.take_one({"lo", "hi"});
  const Type type = d.take_type({Type::u32, Type::s32});
  const ScalarFunction function = [](const Scalars& x) {
    const auto part = [&](uint64_t bits) -> int64_t {
      return is_signed(x.mode.type) ? sign_extend(bits, 24) : static_cast<int64_t>(bits & low_bits(24));
    };
    return static_cast<uint64_t>(part(x.a) * part(x.b) >> (x.mode.variant ? 16 : 0));
  };
  const Value product = d.temporary(type);
  d.emit_scalar(function, {.type = type, .variant = is_high}, product, {d.source(1, type), d.source(2, type)},
                Flow::integer);
  add_to_product(d, type, as_source(product, type), adds ? d.source(3, type) : Value{}, adds && is_high);
}

/// A division by zero gives all ones, as on a GPU.
template <bool kRemainder>
uint64_t divide(const Scalars& x) {
  if (x.b == 0) return ~0ULL;
  if (!is_signed(x.mode.type)) return kRemainder ? x.a % x.b : x.a / x.b;
  const int64_t a = sign_extend(x.a, bits_of(x.mode.type));
  const int64_t b = sign_extend(x.b, bits_of(x.mode.type));
  if (b == -1) return kRemainder ? 0 : 0 - x.a;
  return kRemainder ? a % b : a / b;
}

void decode_divide(Decoder& d) {
  const bool is_remainder = d.opcode() == "rem";
  if (!is_remainder && is_float(d.next_type())) return decode_float_arithmetic(d);
  emit_scalar(d, is_remainder ? divide<true> : divide<false>, d.take_type(kIntegerTypes), 2);
}

template <class T>
Handler extreme_handler(bool is_max) {
  return is_max ? lanewise([](T a, T b) { return a > b ? a : b; }) : lanewise([](T a, T b) { return a < b ? a : b; });
}

void decode_extreme(Decoder& d) {
  if (is_float(d.next_type())) return decode_float_arithmetic(d);
  const bool is_max = d.opcode() == "max";
  const Type type = d.take_type(kIntegerTypes);
  const Handler handler = type == Type::s64   ? extreme_handler<int64_t>(is_max)
                          : type == Type::u64 ? extreme_handler<uint64_t>(is_max)
                          : is_signed(type)   ? extreme_handler<int32_t>(is_max)
                                              : extreme_handler<uint32_t>(is_max);
  emit_result(d, handler, type, {widened_source(d, 1, type), widened_source(d, 2, type)});
}

void decode_sign(Decoder& d) {
  if (is_float(d.next_type())) return decode_float_arithmetic(d);
  const Type type = d.take_type(kSignedTypes);
  const Value a = widened_source(d, 1, type);
  if (d.opcode() == "neg") return emit_result(d, subtract_handler(type), type, {Value{}, a});
  const Handler handler = is_wide(type) ? lanewise([](uint64_t x) { return x >> 63 ? 0 - x : x; })
                                        : lanewise([](uint32_t x) { return x >> 31 ? 0 - x : x; });
  emit_result(d, handler, type, {a});
}

void decode_sad(Decoder& d) {
  const ScalarFunction function = [](const Scalars& x) {
    const Int128 difference = number(x.a, x.mode.type) - number(x.b, x.mode.type);
    return static_cast<uint64_t>(difference < 0 ? -difference : difference) + x.c;
  };
  emit_scalar(d, function, d.take_type(kIntegerTypes), 3);
}

void decode_dot_product(Decoder& d) {
  const bool has_pairs = d.opcode() == "dp2a";
  const bool is_high = has_pairs && d.take_one({"lo", "hi"});
  const Type first = d.take_type({Type::u32, Type::s32});
  const Type second = d.take_type({Type::u32, Type::s32});
  const ScalarFunction function = [](const Scalars& x) {
    const auto part = [](uint64_t bits, unsigned width, Type type) -> uint64_t {
      return is_signed(type) ? sign_extend(bits, width) : bits & low_bits(width);
    };
    const unsigned width = x.mode.size;
    uint64_t sum = x.c;
    for (unsigned i = 0; i < 32 / width; ++i) {
      sum += part(x.a >> i * width, width, x.mode.type) * part(x.b >> (i + x.mode.variant) * 8, 8, x.mode.from);
    }
    return sum;
  };
  const Mode mode{.type = first,
                  .from = second,
                  .size = static_cast<std::uint8_t>(has_pairs ? 16 : 8),
                  .variant = static_cast<std::uint8_t>(is_high ? 2 : 0)};
  d.emit_scalar(function, mode, d.destination(0, first), {d.source(1, first), d.source(2, first), d.source(3, first)},
                Flow::integer);
}

}  // namespace

Handler add_handler(Type type) {
  if (is_wide(type)) return lanewise([](uint64_t a, uint64_t b) { return a + b; });
  return lanewise([](uint32_t a, uint32_t b) { return a + b; });
}

Opcodes integer_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"add", decode_add},       {"addc", decode_add},         {"sub", decode_add},
      {"subc", decode_add},      {"mul", decode_multiply},     {"mad", decode_multiply},
      {"madc", decode_multiply}, {"mul24", decode_multiply24}, {"mad24", decode_multiply24},
      {"div", decode_divide},    {"rem", decode_divide},       {"min", decode_extreme},
      {"max", decode_extreme},   {"abs", decode_sign},         {"neg", decode_sign},
      {"sad", decode_sad},       {"dp4a", decode_dot_product}, {"dp2a", decode_dot_product},
  };
  return kOpcodes;
}

}  // namespace cupola::emulator
