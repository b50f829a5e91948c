// Comparisons and selections.

#include <cmath>

#include "instructions/common.hpp"
#include "instructions/float_formats.hpp"
#include "instructions/lanewise.hpp"

namespace cupola::emulator {
namespace {

/// Every comparison is one of these, perhaps with its operands swapped or its result inverted.
enum class Relation : std::uint8_t { equal, less, at_most, unequal, ordered };

struct Comparison {
  Relation relation;
  bool is_swapped = false;
  bool is_inverted = false;
};

Comparison take_comparison(Decoder& d, Type type) {
  using enum Relation;
  if (is_float(type)) {
    constexpr Comparison kComparisons[] = {{equal},
                                           {unequal},
                                           {less},
                                           {at_most},
                                           {less, true},
                                           {at_most, true},
                                           {unequal, false, true},
                                           {equal, false, true},
                                           {at_most, true, true},
                                           {less, true, true},
                                           {at_most, false, true},
                                           {less, false, true},
                                           {ordered},
                                           {ordered, false, true}};
    return kComparisons[d.take_one(
        {"eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan"})];
  }
  if (const auto differs = d.take_any({"eq", "ne"})) return {equal, false, *differs == 1};
  if (kBitTypes.has(type)) d.unsupported();
  constexpr Comparison kComparisons[] = {{less}, {less, true, true}, {less, true}, {less, false, true}};
  const auto unsigned_form = is_signed(type) ? std::nullopt : d.take_any({"lo", "ls", "hi", "hs"});
  return kComparisons[unsigned_form ? *unsigned_form : d.take_one({"lt", "le", "gt", "ge"})];
}

constexpr uint32_t truth(bool holds) { return holds ? ~0U : 0; }

template <class T>
Handler less_handler() {
  return lanewise([](T a, T b, uint32_t invert) { return truth(a < b) ^ invert; });
}

template <class T>
Handler equal_handler_of() {
  return lanewise([](T a, T b, uint32_t invert) { return truth(a == b) ^ invert; });
}

template <class T>
Handler float_handler(Relation relation) {
  switch (relation) {
    case Relation::equal: return equal_handler_of<T>();
    case Relation::less: return less_handler<T>();
    case Relation::at_most: return lanewise([](T a, T b, uint32_t invert) { return truth(a <= b) ^ invert; });
    case Relation::unequal:
      return lanewise([](T a, T b, uint32_t invert) { return truth((a < b) | (b < a)) ^ invert; });
    default: return lanewise([](T a, T b, uint32_t invert) { return truth(!std::isunordered(a, b)) ^ invert; });
  }
}

Handler relation_handler(Relation relation, Type type) {
  if (is_float(type)) return is_wide(type) ? float_handler<double>(relation) : float_handler<float>(relation);
  if (relation == Relation::equal) return is_wide(type) ? equal_handler_of<uint64_t>() : equal_handler();
  if (is_wide(type)) return is_signed(type) ? less_handler<std::int64_t>() : less_handler<uint64_t>();
  return is_signed(type) ? less_handler<std::int32_t>() : less_handler<uint32_t>();
}

void emit_comparison(Decoder& d, Row result, Comparison comparison, Type type, Value a, Value b) {
  std::vector<Row> inputs;
  append_rows(inputs, comparison.is_swapped ? b : a, type);
  append_rows(inputs, comparison.is_swapped ? a : b, type);
  inputs.push_back(d.constant(truth(comparison.is_inverted)));
  const bool is_equality = comparison.relation == Relation::equal && !is_float(type);
  d.emit(relation_handler(comparison.relation, type), std::array{result}, inputs,
         is_equality ? Flow::equality : Flow::whole);
}

/// What set and setp share: a comparison of operands 1 and 2, and its combination with operand 3.
class Test {
 public:
  Test(Decoder& d, Type type)
      : d_(d),
        type_(type),
        comparison_(take_comparison(d, type)),
        logic_(d.take_any({"and", "or", "xor"})),
        flushes_(is_float(type) && !is_wide(type) && d.take("ftz")),
        a_(widened_source(d, 1, type)),
        b_(widened_source(d, 2, type)),
        c_(logic_ ? d.source(3, Type::pred).low : kZero) {}

  /// For a pair of halves, `half` says which is compared.
  void emit(Row result, unsigned half = 0, bool is_inverted = false) const {
    Comparison comparison = comparison_;
    comparison.is_inverted ^= is_inverted;
    const Row holds = logic_ ? d_.temporary() : result;
    emit_comparison(d_, holds, comparison, is_half(type_) ? Type::f32 : type_, prepare(a_, half), prepare(b_, half));
    if (logic_) d_.emit(logic_handler(static_cast<Logic>(*logic_)), {result}, {holds, c_}, Flow::bits);
  }

 private:
  Value prepare(Value value, unsigned half) const {
    if (!is_half(type_)) return flushes_ ? Value{flushed(d_, value.low)} : value;
    const Value bits{d_.temporary()};
    emit_extract(d_, bits, 32, value.low, half * 16, 16, false);
    const Value result{d_.temporary()};
    const ScalarFunction widen = [](const Scalars& x) {
      return round_to(Type::f32, to_double(x.mode.variant ? flush(x.a, x.mode.from) : x.a, x.mode.from));
    };
    d_.emit_scalar(widen, {.from = type_, .variant = flushes_}, result, {bits}, Flow::whole);
    return result;
  }

  Decoder& d_;
  Type type_;
  Comparison comparison_;
  std::optional<unsigned> logic_;
  bool flushes_;
  Value a_;
  Value b_;
  Row c_;
};

void decode_setp(Decoder& d) {
  const Type type = d.take_type(kRegisterTypes | kHalfTypes);
  const Test test(d, type);
  const auto [first, second] = d.destination_and_predicate(0, Type::pred);
  if (second == kSink) return test.emit(first.low);
  // The first result may be operand 3.
  const Row held = d.temporary();
  test.emit(held);
  test.emit(second, is_half_pair(type), !is_half_pair(type));
  emit_move(d, Type::pred, first, {held});
}

void decode_set(Decoder& d) {
  const Type result_type = d.take_type(kHalfTypes | Types{Type::u16, Type::s16, Type::u32, Type::s32, Type::f32});
  const Type type = d.take_type(kRegisterTypes | kHalfTypes);
  const Test test(d, type);
  Row holds = d.temporary();
  test.emit(holds);
  uint32_t yes = is_float(result_type) ? round_to(result_type, 1.0) : low_bits(bits_of(result_type));
  if (is_half_pair(type)) {
    const Row upper = d.temporary();
    test.emit(upper, 1);
    holds = insert_field(d, holds, upper, 16, 16);
    yes |= yes << 16;
  }
  d.emit(logic_handler(Logic::both), {d.destination(0, result_type).low}, {holds, d.constant(yes)}, Flow::integer);
}

void emit_select(Decoder& d, Type type, Row predicate) {
  const Value a = d.source(1, type);
  const Value b = d.source(2, type);
  const Value result = d.destination(0, type);
  d.emit(select_handler(), {result.low}, {a.low, b.low, predicate}, Flow::bits);
  if (is_wide(type)) d.emit(select_handler(), {result.high}, {a.high, b.high, predicate}, Flow::bits);
}

void decode_selp(Decoder& d) {
  const Type type = d.take_type(kRegisterTypes);
  emit_select(d, type, d.source(3, Type::pred).low);
}

void decode_slct(Decoder& d) {
  const Type type = d.take_type(kRegisterTypes);
  const Type test_type = d.take_type({Type::s32, Type::f32});
  Value value = d.source(3, test_type);
  if (test_type == Type::f32 && d.take("ftz")) value.low = flushed(d, value.low);
  const Row holds = d.temporary();
  emit_comparison(d, holds,
                  is_float(test_type) ? Comparison{Relation::at_most, true} : Comparison{Relation::less, false, true},
                  test_type, value, {});
  emit_select(d, type, holds);
}

}  // namespace

Handler equal_handler() { return equal_handler_of<uint32_t>(); }

Handler select_handler() {
  return lanewise([](uint32_t a, uint32_t b, uint32_t holds) { return (a & holds) | (b & ~holds); });
}

Opcodes compare_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"setp", decode_setp}, {"set", decode_set}, {"selp", decode_selp}, {"slct", decode_slct}};
  return kOpcodes;
}

}  // namespace cupola::emulator
