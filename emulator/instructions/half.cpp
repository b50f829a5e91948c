#include "instructions/half.hpp"

#include <algorithm>
#include <cmath>

#include "instructions/float_formats.hpp"

namespace cupola::emulator {
namespace {

enum HalfFlag : std::uint16_t { kHalfFlush = 1, kHalfSaturate = 2, kHalfRelu = 4, kKeepNan = 8 };

using Operation = double (*)(double a, double b, double c);

template <Operation kOperation>
std::uint64_t on_halves(const Scalars& x) {
  const Type type = x.mode.type;
  const unsigned flags = x.mode.flags;
  std::uint64_t result = 0;
  for (unsigned shift = 0; shift < bits_of(type); shift += 16) {
    const auto number = [&](std::uint64_t bits) {
      bits = bits >> shift & 0xFFFF;
      return to_double(flags & kHalfFlush ? flush(bits, type) : bits, type);
    };
    const double a = number(x.a);
    const double b = number(x.b);
    double value = (flags & kKeepNan) && std::isunordered(a, b) ? NAN : kOperation(a, b, number(x.c));
    if (flags & kHalfSaturate) value = value > 0 ? std::min(value, 1.0) : 0;
    if ((flags & kHalfRelu) && value <= 0) value = 0;
    // A result is flushed even if rounding it as a subnormal would make it normal.
    if ((flags & kHalfFlush) && !flush(round_to(type, std::abs(value) * 2) >> 1, type))
      value = std::copysign(0.0, value);
    result |= round_to(type, value) << shift;
  }
  return result;
}

double add(double a, double b, double) { return add_to_odd(a, b); }
double subtract(double a, double b, double) { return add_to_odd(a, -b); }
double multiply(double a, double b, double) { return a * b; }
double multiply_add(double a, double b, double c) { return add_to_odd(a * b, c); }
double negate(double a, double, double) { return -a; }
double absolute(double a, double, double) { return std::abs(a); }
double least(double a, double b, double) { return std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a; }
double greatest(double a, double b, double) { return -least(-a, -b, 0); }
double power_of_two(double a, double, double) { return std::exp2(a); }
double hyperbolic_tangent(double a, double, double) { return std::tanh(a); }

struct Form {
  std::string_view name;
  ScalarFunction function;
  unsigned operands;
  unsigned flags;
};

constexpr Form kForms[] = {
    {"add", on_halves<add>, 2, kHalfFlush | kHalfSaturate},
    {"sub", on_halves<subtract>, 2, kHalfFlush | kHalfSaturate},
    {"mul", on_halves<multiply>, 2, kHalfFlush | kHalfSaturate},
    {"fma", on_halves<multiply_add>, 3, kHalfFlush | kHalfSaturate | kHalfRelu},
    {"neg", on_halves<negate>, 1, kHalfFlush},
    {"abs", on_halves<absolute>, 1, kHalfFlush},
    {"min", on_halves<least>, 2, kHalfFlush | kKeepNan},
    {"max", on_halves<greatest>, 2, kHalfFlush | kKeepNan},
    {"ex2", on_halves<power_of_two>, 1, kHalfFlush},
    {"tanh", on_halves<hyperbolic_tangent>, 1, 0},
};

}  // namespace

std::uint64_t add_halves(std::uint64_t a, std::uint64_t b, Type type) {
  return on_halves<add>({a, b, 0, 0, {.type = type}});
}

void decode_half_arithmetic(Decoder& d) {
  const Form* form = std::ranges::find(kForms, d.opcode(), &Form::name);
  if (form == std::end(kForms)) d.unsupported();
  Mode mode{.type = d.take_type(kHalfTypes)};
  if (form->flags & kHalfSaturate) d.take("rn");
  if (form->name == "ex2" || form->name == "tanh") d.require("approx");
  for (const auto& [flag, name] :
       {std::pair{kHalfFlush, "ftz"}, {kHalfSaturate, "sat"}, {kHalfRelu, "relu"}, {kKeepNan, "NaN"}}) {
    if ((form->flags & flag) && d.take(name)) mode.flags |= flag;
  }
  const auto operand = [&](unsigned index) { return index <= form->operands ? d.source(index, mode.type) : Value{}; };
  d.emit_scalar(form->function, mode, d.destination(0, mode.type), {operand(1), operand(2), operand(3)}, Flow::halves);
}

}  // namespace cupola::emulator
