#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "execute/warp.hpp"

/// Handlers that the compiler vectorises, once for each set of vector instructions.
namespace cupola::emulator {

// An output may be one of the inputs, but no lane touches another's word.
#ifdef __clang__
#define CUPOLA_EACH_LANE _Pragma("clang loop vectorize(assume_safety)")
#else
#define CUPOLA_EACH_LANE _Pragma("GCC ivdep")
#endif

#ifdef __x86_64__
enum class Vectors : std::uint8_t { sse2, avx2, avx512 };
/// The best that the processor has, unless CUPOLA_EMULATOR_VECTORS names a lesser one.
Vectors host_vectors();

template <Handler kBody>
[[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2")]] const Op* with_avx2(Warp& warp, const Op& op) {
  return kBody(warp, op);
}

template <Handler kBody>
[[gnu::flatten, gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,bmi,bmi2")]] const Op* with_avx512(
    Warp& warp, const Op& op) {
  return kBody(warp, op);
}

template <Handler kBody>
Handler vectorized() {
  const Vectors vectors = host_vectors();
  return vectors == Vectors::avx512 ? with_avx512<kBody> : vectors == Vectors::avx2 ? with_avx2<kBody> : kBody;
}
#else
template <Handler kBody>
Handler vectorized() {
  return kBody;
}
#endif

template <class T>
inline constexpr unsigned kRowsOf = sizeof(T) / 4;

/// The lanes of an operand, as `T`.
template <class T>
class Operands {
 public:
  Operands(const Warp& warp, const Row* rows)
      : low_(warp.row(rows[0]).words), high_(warp.row(rows[kRowsOf<T> - 1]).words) {}

  T operator[](unsigned lane) const {
    if constexpr (sizeof(T) == 8) {
      return std::bit_cast<T>(std::uint64_t{high_[lane]} << 32 | low_[lane]);
    } else {
      return std::bit_cast<T>(low_[lane]);
    }
  }

  void set(unsigned lane, T value, std::uint32_t enabled) const {
    const auto bits = std::bit_cast<std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>>(value);
    low_[lane] ^= (low_[lane] ^ static_cast<std::uint32_t>(bits)) & enabled;
    if constexpr (sizeof(T) == 8) high_[lane] ^= (high_[lane] ^ static_cast<std::uint32_t>(bits >> 32)) & enabled;
  }

 private:
  std::uint32_t* low_;
  std::uint32_t* high_;
};

template <class Function, class Signature = decltype(&Function::operator())>
struct Lanewise;

template <class Function, class Result, class... Arguments>
struct Lanewise<Function, Result (Function::*)(Arguments...) const> {
  [[gnu::always_inline]] static void apply(const Lanes& enabled, Operands<Result> result,
                                           Operands<Arguments>... arguments) {
    CUPOLA_EACH_LANE
    for (unsigned lane = 0; lane < kLanes; ++lane) result.set(lane, Function{}(arguments[lane]...), enabled[lane]);
  }

  template <std::size_t... kIndex>
  [[gnu::always_inline]] static void unpack(Warp& warp, const Row* rows, std::index_sequence<kIndex...>) {
    constexpr auto kStarts = [] {
      std::array<unsigned, sizeof...(Arguments) + 1> starts{kRowsOf<Result>, kRowsOf<Arguments>...};
      for (std::size_t i = 1; i < starts.size(); ++i) starts[i] += starts[i - 1];
      return starts;
    }();
    apply(warp.enabled, {warp, rows}, {warp, rows + std::integral_constant<unsigned, kStarts[kIndex]>::value}...);
  }

  static const Op* run(Warp& warp, const Op& op) {
    unpack(warp, op.rows, std::index_sequence_for<Arguments...>());
    return op.next();
  }
};

/// The handler that applies a lambda to each lane. Its operands and its result have 32 or 64 bits.
template <class Function>
Handler lanewise(Function) {
  return vectorized<Lanewise<Function>::run>();
}

/// Gives an output the same value in all active lanes.
[[gnu::always_inline]] inline const Op* broadcast(Warp& warp, const Op& op, unsigned output, std::uint32_t value) {
  const Operands<std::uint32_t> result(warp, op.rows + output);
  CUPOLA_EACH_LANE
  for (unsigned lane = 0; lane < kLanes; ++lane) result.set(lane, value, warp.enabled[lane]);
  return op.next();
}

/// A GPU's operations on floats give one NaN.
inline float canonical(float value) {
  return std::bit_cast<float>(
      value != value ? 0x7FFFFFFF : std::bit_cast<std::uint32_t>(value));  // NOLINT(misc-redundant-expression)
}

}  // namespace cupola::emulator
