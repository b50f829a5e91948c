#include "instructions/lanewise.hpp"

#include <algorithm>
#include <cstdlib>

#include "instructions/common.hpp"

namespace cupola::emulator {

#ifdef __x86_64__
Vectors host_vectors() {
  static const Vectors chosen = [] {
    const bool has_avx2 =
        __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    const bool has_avx512 =
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    const char* variable = std::getenv("CUPOLA_EMULATOR_VECTORS");
    const std::string_view limit = variable ? variable : "";
    if (!has_avx2 || limit == "sse2") return Vectors::sse2;
    return has_avx512 && limit != "avx2" ? Vectors::avx512 : Vectors::avx2;
  }();
  return chosen;
}
#endif

const Op* run_scalar(Warp& warp, const Op& op) {
  const auto input = [&](unsigned index) {
    static constexpr Row kZeros[] = {kZero, kZero};
    return Operands<std::uint64_t>(warp, 2 * index < op.inputs ? op.rows + op.outputs + 2 * index : kZeros);
  };
  const std::array inputs{input(0), input(1), input(2), input(3)};
  Lanes& low = warp.output(op, 0);
  Lanes& high = op.outputs == 2 ? warp.output(op, 1) : warp.row(kSink);
  const std::uint64_t kept = low_bits(bits_of(op.mode.type));
  for (const unsigned lane : LanesOf{warp.active}) {
    const std::uint64_t result =
        op.scalar({inputs[0][lane], inputs[1][lane], inputs[2][lane], inputs[3][lane], op.mode}) & kept;
    high[lane] = result >> 32;
    low[lane] = result;
  }
  return op.next();
}

}  // namespace cupola::emulator
