// The video instructions that CUDA's intrinsics for packed bytes and halves are compiled to.

#include <cstdlib>

#include "instructions/common.hpp"

namespace cupola::emulator {
namespace {

/// `mode.size` is the width of a field. With `mode.variant`, the differences are added to the third operand.
std::uint64_t absolute_differences(const Scalars& x) {
  const unsigned bits = x.mode.size;
  const auto field = [&](std::uint64_t word) {
    return is_signed(x.mode.from) ? sign_extend(word, bits) : static_cast<std::int64_t>(word & low_bits(bits));
  };
  std::uint64_t result = x.mode.variant ? x.c : 0;
  for (unsigned shift = 0; shift < 32; shift += bits) {
    const std::uint64_t difference = std::abs(field(x.a >> shift) - field(x.b >> shift));
    result += x.mode.variant ? difference : difference << shift;
  }
  return result;
}

void decode_vabsdiff(Decoder& d) {
  constexpr Types kWords{Type::u32, Type::s32};
  Mode mode{.type = d.take_type(kWords), .from = d.take_type(kWords), .variant = d.take("add")};
  d.take_type(mode.from);
  mode.size = d.opcode() == "vabsdiff2" ? 16 : 8;
  d.emit_scalar(absolute_differences, mode, d.destination(0, Type::b32),
                {d.source(1, Type::b32), d.source(2, Type::b32), d.source(3, Type::b32)}, Flow::integer);
}

}  // namespace

Opcodes video_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"vabsdiff2", decode_vabsdiff}, {"vabsdiff4", decode_vabsdiff}};
  return kOpcodes;
}

}  // namespace cupola::emulator
