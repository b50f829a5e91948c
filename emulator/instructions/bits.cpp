// Logic, shifts and bit fields.

#include <algorithm>

#include "instructions/common.hpp"
#include "instructions/lanewise.hpp"

namespace cupola::emulator {
namespace {

constexpr Types kLongBitTypes{Type::b32, Type::b64};

void decode_logic(Decoder& d) {
  const Type type = d.take_type(kBitTypes | Type::pred);
  const std::string_view name = d.opcode();
  const Handler handler = logic_handler(name == "and" ? Logic::both : name == "or" ? Logic::either : Logic::exclusive);
  const Value a = d.source(1, type);
  const Value b = name == "not" ? d.constant64(low_bits(bits_of(type))) : d.source(2, type);
  const Value result = d.destination(0, type);
  const Role role = name == "and" && is_constant(b.low) ? Role::mask : Role::other;
  d.emit(handler, {result.low}, {a.low, b.low}, Flow::bits).role = role;
  if (is_wide(type)) d.emit(handler, {result.high}, {a.high, b.high}, Flow::bits);
}

template <class T>
Handler shift_handler(bool is_left, bool is_arithmetic) {
  constexpr uint32_t kBits = sizeof(T) * 8;
  if (is_left)
    return lanewise([](T a, uint32_t count) -> T { return (a << T{count % kBits}) & (T{count} < kBits ? ~T{0} : 0); });
  if (!is_arithmetic)
    return lanewise([](T a, uint32_t count) -> T { return (a >> T{count % kBits}) & (T{count} < kBits ? ~T{0} : 0); });
  return lanewise([](std::make_signed_t<T> a, uint32_t count) { return a >> T{count < kBits ? count : kBits - 1}; });
}

void decode_shift(Decoder& d) {
  const bool is_left = d.opcode() == "shl";
  const Type type = d.take_type(is_left ? kBitTypes : kBitTypes | kIntegerTypes);
  const Value a = widened_source(d, 1, type);
  const Row count = d.source(2, Type::u32).low;
  const Value result = d.destination(0, type);
  if (is_wide(type)) {
    d.emit(shift_handler<uint64_t>(is_left, is_signed(type)), {result.low, result.high}, {a.low, a.high, count},
           Flow::bits);
    return;
  }
  const Row whole = bits_of(type) == 16 ? d.temporary() : result.low;
  d.emit(shift_handler<uint32_t>(is_left, is_signed(type)), {whole}, {a.low, count}, Flow::bits);
  if (bits_of(type) == 16) emit_extract(d, result, 16, whole, 0, 16, false);
}

/// The result has `mode.type`, and the sources have these types.
void emit_scalar(Decoder& d, ScalarFunction function, Mode mode, std::initializer_list<Type> types,
                 Flow flow = Flow::bits) {
  const auto operand = [&](unsigned i) { return i < types.size() ? d.source(i + 1, types.begin()[i]) : Value{}; };
  d.emit_scalar(function, mode, d.destination(0, mode.type), {operand(0), operand(1), operand(2), operand(3)}, flow);
}

void decode_funnel_shift(Decoder& d) {
  const bool is_left = d.take_one({"r", "l"});
  const bool clamps = d.take_one({"wrap", "clamp"});
  const Type type = d.take_type(Type::b32);
  const Handler limit = clamps ? lanewise([](uint32_t count) { return count < 32 ? count : 32; })
                               : lanewise([](uint32_t count) { return count & 31; });
  const Row count = d.compute(limit, {d.source(3, type).low}, Flow::bits);
  const Handler handler =
      is_left
          ? lanewise([](uint64_t both, uint32_t by) { return static_cast<uint32_t>(both << uint64_t{by & 63} >> 32); })
          : lanewise([](uint64_t both, uint32_t by) { return static_cast<uint32_t>(both >> uint64_t{by & 63}); });
  d.emit(handler, {d.destination(0, type).low}, {d.source(1, type).low, d.source(2, type).low, count}, Flow::bits);
}

void decode_cnot(Decoder& d) {
  const Type type = d.take_type(kBitTypes);
  emit_scalar(d, [](const Scalars& x) -> uint64_t { return x.a == 0; }, {.type = type}, {type}, Flow::whole);
}

void decode_lop3(Decoder& d) {
  const Type type = d.take_type(Type::b32);
  const ScalarFunction function = [](const Scalars& x) {
    uint64_t result = 0;
    for (const unsigned row : LanesOf{x.mode.variant})
      result |= (row & 4 ? x.a : ~x.a) & (row & 2 ? x.b : ~x.b) & (row & 1 ? x.c : ~x.c);
    return result;
  };
  emit_scalar(d, function, {.variant = static_cast<std::uint8_t>(d.literal(4))}, {type, type, type});
}

void decode_count(Decoder& d) {
  const Type type = d.take_type(kLongBitTypes);
  const ScalarFunction ones = [](const Scalars& x) -> uint64_t { return std::popcount(x.a); };
  const ScalarFunction zeros = [](const Scalars& x) -> uint64_t { return bits_of(x.mode.from) - std::bit_width(x.a); };
  emit_scalar(d, d.opcode() == "popc" ? ones : zeros, {.from = type}, {type}, Flow::integer);
}

void decode_bfind(Decoder& d) {
  const bool gives_shift = d.take("shiftamt");
  const Type type = d.take_type(kLongIntegerTypes);
  const ScalarFunction function = [](const Scalars& x) -> uint64_t {
    const unsigned top = bits_of(x.mode.from) - 1;
    const uint64_t bits = is_signed(x.mode.from) && x.a >> top ? ~x.a & low_bits(top) : x.a;
    if (bits == 0) return ~0ULL;
    return x.mode.variant ? top - (std::bit_width(bits) - 1) : std::bit_width(bits) - 1;
  };
  emit_scalar(d, function, {.from = type, .variant = gives_shift}, {type}, Flow::integer);
}

void decode_brev(Decoder& d) {
  const Type type = d.take_type(kLongBitTypes);
  const ScalarFunction function = [](const Scalars& x) {
    uint64_t bits = __builtin_bswap64(x.a);
    bits = (bits & 0x0F0F0F0F0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F0F0F0F0F);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    return bits >> (64 - bits_of(x.mode.type));
  };
  emit_scalar(d, function, {.type = type}, {type});
}

void decode_bfe(Decoder& d) {
  const Type type = d.take_type(kLongIntegerTypes);
  const ScalarFunction function = [](const Scalars& x) -> uint64_t {
    const unsigned width = bits_of(x.mode.type);
    const unsigned position = x.b & 0xFF;
    const unsigned length = std::min<unsigned>(x.c & 0xFF, 64);
    if (length == 0) return 0;
    if (!is_signed(x.mode.type)) return position < width ? x.a >> position & low_bits(length) : 0;
    return sign_extend(sign_extend(x.a, width) >> std::min(position, 63U), length);
  };
  emit_scalar(d, function, {.type = type}, {type, Type::u32, Type::u32});
}

void decode_bfi(Decoder& d) {
  const Type type = d.take_type(kLongBitTypes);
  const ScalarFunction function = [](const Scalars& x) {
    const unsigned position = x.c & 0xFF;
    if (position >= 64) return x.b;
    const uint64_t field = low_bits(x.d & 0xFF) << position;
    return (x.b & ~field) | (x.a << position & field);
  };
  emit_scalar(d, function, {.type = type}, {type, type, Type::u32, Type::u32});
}

void decode_bmsk(Decoder& d) {
  const bool clamps = d.take_one({"wrap", "clamp"});
  const Type type = d.take_type(Type::b32);
  const ScalarFunction function = [](const Scalars& x) {
    const auto limit = [&](uint64_t count) { return x.mode.variant ? std::min<uint64_t>(count, 32) : count % 32; };
    return low_bits(limit(x.b)) << limit(x.a);
  };
  emit_scalar(d, function, {.variant = clamps}, {type, type});
}

void decode_szext(Decoder& d) {
  const bool clamps = d.take_one({"wrap", "clamp"});
  const Type type = d.take_type({Type::u32, Type::s32});
  const ScalarFunction function = [](const Scalars& x) -> uint64_t {
    const unsigned bits = x.mode.variant ? std::min<uint64_t>(x.b, 32) : x.b % 32;
    return is_signed(x.mode.type) && bits != 0 ? sign_extend(x.a, bits) : x.a & low_bits(bits);
  };
  emit_scalar(d, function, {.type = type, .variant = clamps}, {type, type});
}

void decode_fns(Decoder& d) {
  const Type type = d.take_type(Type::b32);
  const ScalarFunction function = [](const Scalars& x) -> uint64_t {
    const int64_t offset = sign_extend(x.c, 32);
    if (offset == 0) return x.b < 32 && (x.a >> x.b & 1) ? x.b : ~0ULL;
    int64_t left = offset < 0 ? -offset : offset;
    for (uint64_t position = x.b; position < 32; position += offset < 0 ? -1 : 1) {
      if ((x.a >> position & 1) && --left == 0) return position;
    }
    return ~0ULL;
  };
  emit_scalar(d, function, {}, {type, type, type}, Flow::integer);
}

void decode_prmt(Decoder& d) {
  const auto pattern = d.take_any({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  const Type type = d.take_type(Type::b32);
  const ScalarFunction function = [](const Scalars& x) {
    static constexpr std::uint16_t kSelectors[6][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123}, {0x0000, 0x1111, 0x2222, 0x3333},
        {0x3210, 0x3211, 0x3222, 0x3333}, {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    const uint64_t selectors = x.mode.variant ? kSelectors[x.mode.variant - 1][x.c & 3] : x.c;
    uint64_t result = 0;
    for (unsigned i = 0; i < 4; ++i) {
      const uint64_t selector = selectors >> i * 4;
      const uint64_t byte = (x.b << 32 | x.a) >> (selector & 7) * 8 & 0xFF;
      result |= (selector & 8 ? (byte >> 7) * 0xFF : byte) << i * 8;
    }
    return result;
  };
  emit_scalar(d, function, {.variant = static_cast<std::uint8_t>(pattern ? *pattern + 1 : 0)}, {type, type, type});
}

}  // namespace

Handler logic_handler(Logic logic) {
  if (logic == Logic::both) return lanewise([](uint32_t a, uint32_t b) { return a & b; });
  if (logic == Logic::either) return lanewise([](uint32_t a, uint32_t b) { return a | b; });
  return lanewise([](uint32_t a, uint32_t b) { return a ^ b; });
}

void emit_extract(Decoder& d, Value to, unsigned width, Row from, unsigned position, unsigned bits, bool is_signed) {
  const Row left = d.constant(32 - position - bits);
  const Row right = d.constant(32 - bits);
  if (bits == 32) {
    emit_move(d, Type::b32, to, {from});
  } else if (is_signed) {
    d.emit(lanewise([](uint32_t a, uint32_t up, uint32_t down, uint32_t kept) {
             return (static_cast<int32_t>(a << up) >> down) & kept;
           }),
           {to.low}, {from, left, right, d.constant(low_bits(width))}, Flow::bits);
  } else if (position == 0) {
    d.emit(logic_handler(Logic::both), {to.low}, {from, d.constant(low_bits(bits))}, Flow::bits);
  } else {
    d.emit(lanewise([](uint32_t a, uint32_t up, uint32_t down) { return a << up >> down; }), {to.low},
           {from, left, right}, Flow::bits);
  }
  if (width < 64) return;
  if (!is_signed) return emit_move(d, Type::b32, {to.high}, {});
  d.emit(lanewise([](int32_t a) { return a >> 31; }), {to.high}, {to.low}, Flow::bits);
}

Row insert_field(Decoder& d, Row base, Row field, unsigned position, unsigned bits) {
  const Handler handler = lanewise(
      [](uint32_t old, uint32_t value, uint32_t by, uint32_t mask) { return old ^ ((old ^ value << by) & mask); });
  return d.compute(handler, {base, field, d.constant(position), d.constant(low_bits(bits) << position)}, Flow::bits);
}

Value widened_source(Decoder& d, unsigned index, Type type) {
  const Value value = d.source(index, type);
  if (type != Type::s16) return value;
  const Value result{d.temporary()};
  emit_extract(d, result, 32, value.low, 0, 16, true);
  return result;
}

Opcodes bit_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"and", decode_logic},   {"or", decode_logic},   {"xor", decode_logic},        {"not", decode_logic},
      {"shl", decode_shift},   {"shr", decode_shift},  {"shf", decode_funnel_shift}, {"cnot", decode_cnot},
      {"lop3", decode_lop3},   {"popc", decode_count}, {"clz", decode_count},        {"bfind", decode_bfind},
      {"brev", decode_brev},   {"bfe", decode_bfe},    {"bfi", decode_bfi},          {"bmsk", decode_bmsk},
      {"szext", decode_szext}, {"fns", decode_fns},    {"prmt", decode_prmt},
  };
  return kOpcodes;
}

}  // namespace cupola::emulator
