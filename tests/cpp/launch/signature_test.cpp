#include "cupola/launch/signature.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "cupola/support/text.hpp"
#include "launch/encode.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

using Kind = Parameter::Kind;

Signature one(std::size_t size, const std::string& type, const std::vector<std::string>& ptx = {}) {
  return {"k", {{.size = size}}, type.empty() ? "" : "k(" + type + ")", ptx};
}

template <class T>
T encoded(const Signature& signature, const Argument& argument) {
  Slot slot;
  T value;
  std::memcpy(&value, encode(signature, 0, argument, {}, slot), sizeof value);
  return value;
}

TEST(Signature, ReadsTheDemanglersSpellings) {
  const auto parameter = [](std::size_t size, const std::string& type) { return one(size, type).parameters()[0]; };
  EXPECT_EQ(parameter(8, "float const volatile*").type, dtype_of<float>());
  EXPECT_EQ(parameter(8, "cuda::std::__4::complex<float>").type, (DType{DType::complex, 64}));
  EXPECT_EQ(parameter(8, "thrust::THRUST_300001_SM_900_NS::complex<double>*").type, (DType{DType::complex, 128}));
  for (const char* type : {"float4*", "float2 const*", "float (*) [4]", "float const (&) [4][2]"}) {
    EXPECT_EQ(parameter(8, type).type, dtype_of<float>()) << type;
  }
  for (const char* type : {"void*", "char const*", "unsigned char*", "Pair const&", "float (*)(float, int)",
                           "Pair (*) [4]", "Pair<int, float*>*"}) {
    EXPECT_EQ(parameter(8, type).kind, Kind::pointer) << type;
    EXPECT_FALSE(parameter(8, type).type.is_known()) << type;
  }
  EXPECT_EQ(parameter(8, "float**").type, dtype_of<std::uint64_t>());
  for (const char* type : {"Wrapper<float*>", "Wrapper<void (*)()>", "mine::complex<float>", "long double", "int"}) {
    EXPECT_EQ(parameter(8, type).kind, Kind::unknown) << type;
  }
}

TEST(Signature, SplitsOnlyAtTheOutermostCommas) {
  const Signature signature("k", {{.size = 8}, {.size = 8}, {.size = 4}},
                            "void k<f(1, 2)>(Pair<int, int>, void (*)(int, int), (anonymous namespace)::Mode)");
  EXPECT_EQ(signature.string(), "k(Pair<int, int>, void (*)(int, int), (anonymous namespace)::Mode)");
}

TEST(Signature, AnEmptyPackIsNoParameter) {
  EXPECT_EQ(Signature("k", {{.size = 8}, {.size = 1}}, demangle("_Z1kIJEEvPiDpT_b")).string(), "k(int*, bool)");
}

TEST(Signature, FallsBackOnPtxAndThenOnSizes) {
  const std::vector<Parameter> layout{{.size = 8}, {.size = 4}, {.size = 4}, {.size = 16}, {.size = 8}};
  const std::vector<std::string> ptx{"u64", "f32", "u32", "b8[16]", "u64.ptr"};
  EXPECT_EQ(Signature("k", layout, "k(int)", ptx).string(),
            "k(<pointer or 64-bit integer>, <float32>, <32-bit integer>, <struct of 16 bytes>, <pointer>)");
  EXPECT_EQ(Signature("k", layout).string(), "k(<8 bytes>, <4 bytes>, <4 bytes>, <16 bytes>, <8 bytes>)");
  EXPECT_EQ(one(4, "Mode", {"u32"}).parameters()[0].kind, Kind::word);
}

TEST(Signature, NamesKernelsAsTheirSourceDoes) {
  EXPECT_EQ(source_name("_Z5saxpyIfEvT_PKS0_PS0_m"), "saxpy<float>");
  EXPECT_EQ(source_name("_ZN2ns4fillEPffi"), "ns::fill");
  EXPECT_EQ(source_name("fill"), "fill");
}

TEST(Encode, IntegersFitUpToTheirEdges) {
  const auto check = [](auto zero, const char* type) {
    using T = decltype(zero);
    const Signature signature = one(sizeof(T), type);
    for (const T edge : {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()}) {
      EXPECT_EQ(encoded<T>(signature, Argument::of_integer(edge)), edge) << type;
      EXPECT_ERROR(encoded<T>(signature, Argument::of_integer(Int128{edge} + (edge > 0 ? 1 : -1))), OverflowError,
                   type);
    }
  };
  check(std::int8_t{}, "signed char");
  check(std::uint16_t{}, "unsigned short");
  check(std::int32_t{}, "int");
  check(std::int64_t{}, "long");
  check(std::uint64_t{}, "unsigned long");
  check(false, "bool");
  EXPECT_TRUE(encoded<Int128>(one(16, "__int128"), Argument::of_integer(Int128{-1} << 127)) == Int128{-1} << 127);
}

double widen_half(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  return std::ldexp((bits & 1023) + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
}

TEST(Encode, EveryHalfRoundsToNearestAndTiesToEven) {
  const Signature signature = one(2, "__half");
  const auto half = [&](double value) { return encoded<std::uint16_t>(signature, Argument::of_real(value)); };
  for (std::uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double tie = (widen_half(bits) + widen_half(bits + 1)) / 2;
    ASSERT_EQ(half(-widen_half(bits)), bits | 0x8000);
    ASSERT_EQ(half(std::nextafter(tie, 0)), bits);
    ASSERT_EQ(half(tie), bits + (bits & 1));
    ASSERT_EQ(half(std::nextafter(tie, 1e9)), bits + 1);
  }
  EXPECT_EQ(half(65519.9), 0x7bff);
  EXPECT_EQ(half(-INFINITY), 0xfc00);
  EXPECT_EQ(half(NAN), 0x7e00);
  EXPECT_ERROR(half(65520), OverflowError, "the float 65520, does not fit __half");
  EXPECT_ERROR(half(1e300), OverflowError, "does not fit __half");
}

TEST(Encode, ABfloatIsTheRoundedTopOfAFloat) {
  const Signature signature = one(2, "__nv_bfloat16");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int i = 0; i < 10000; ++i) {
    const std::uint32_t bits = random() % 0x7f7f0000;
    ASSERT_EQ(encoded<std::uint16_t>(signature, Argument::of_real(std::bit_cast<float>(bits))),
              (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
}

TEST(Encode, WithSizesAloneANumberKeepsItsKind) {
  EXPECT_EQ(encoded<float>(one(4, ""), Argument::of_real(2.5)), 2.5F);
  EXPECT_EQ(encoded<double>(one(8, ""), Argument::of_real(2.5)), 2.5);
  EXPECT_EQ(encoded<int>(one(4, ""), Argument::of_integer(-2)), -2);
  EXPECT_EQ(encoded<unsigned>(one(4, ""), Argument::of_integer(UINT32_MAX)), UINT32_MAX);
  EXPECT_EQ(encoded<int>(one(4, ""), Argument::of_bool(true)), 1);
  EXPECT_ERROR(encoded<int>(one(4, ""), Argument::of_integer(Int128{1} << 32)), OverflowError, "<4 bytes>");
  EXPECT_EQ(encoded<int>(one(4, ""), to_argument(std::int64_t{-3})), -3);
  EXPECT_ERROR(encoded<int>(one(4, ""), to_argument(std::int64_t{1} << 32)), OverflowError, "does not fit");
  EXPECT_ERROR(encoded<int>(one(4, ""), to_argument(2.5)), TypeError, "not the float64 2.5; it must be 4 bytes");
  EXPECT_ERROR(encoded<int>(one(4, ""), to_argument(nullptr)), TypeError, "not a null pointer");
  EXPECT_ERROR(encoded<int>(one(12, ""), Argument::of_integer(1)), TypeError, "pass a struct");
  EXPECT_ERROR(encoded<int>(one(1024, ""), Argument::of_real(1)), TypeError, "pass a struct");
}

}  // namespace
}  // namespace cupola
