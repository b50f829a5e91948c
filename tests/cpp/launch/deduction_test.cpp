// Reading declarations, and deducing from them. None of it compiles anything.

#include "launch/deduction.hpp"

#include "compiler/source/preprocessor.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

using compiler::ModuleFile;
using testing::ElementsAre;

constexpr std::int64_t kShape[] = {2, 3};
constexpr std::int64_t kColumns[] = {1, 2};

Argument matrix(DType type, bool is_transposed = false, bool is_read_only = false) {
  Argument argument = Argument::of_pointer(4096, type);
  argument.is_strided = is_transposed;
  argument.operand.is_read_only = is_read_only;
  argument.axes = {2, static_cast<std::uint32_t>(type.size()), 6, kShape, is_transposed ? kColumns : nullptr};
  return argument;
}

std::string deduced(const std::string& source, const std::vector<Argument>& arguments, bool is_overloaded = false) {
  const compiler::ModuleSource module({ModuleFile::of_source(source, {})}, {}, {});
  return deduce_instance(module.declarations().kernels.at(0), {}, arguments, module, is_overloaded);
}

const Argument floats = matrix(dtype_of<float>());
const Argument two = Argument::of_integer(2);

TEST(Declarations, FindsKernelsVariablesAndAliases) {
  compiler::Declarations found;
  found.scan(R"(
    #define ENTRY static __global__
    // __global__ void commented() {}
    namespace a { namespace { __device__ int hidden = f(1), more[2][N] = {{1}}; } __global__ void declared(); }
    extern "C" { __constant__ __align__(16) Pair<int, float> pairs[4]; }
    struct S { __device__ int method() const; };
    __device__ float helper(float x) { static __device__ int local; extern __shared__ int s[]; }
    template <class T, int N = 1 << 4> using Row = Vec<T, N>;
    template <class T, bool B = (1 > 2)> ENTRY void __launch_bounds__(32) k(Map<T, int> m, int n = g(1, 2)) {}
    template <> __global__ void k<int>(Map<int, int>, int) {})");
  ASSERT_EQ(found.kernels.size(), 1);
  EXPECT_EQ(found.kernels[0].string(), "k<T, B>(Map<T, int> m, int n)");
  EXPECT_THAT(found.variables, ElementsAre("a::hidden", "a::more", "pairs"));
  EXPECT_EQ(compiler::spell(found.aliases.at("Row").parameters.at(1).default_value), "1<<4");
}

TEST(Preprocessor, DecidesConditionsAndExpandsMacros) {
  const compiler::TranslationUnit unit{.source = R"(
    #include "h"
    #include "h"
    #define TWICE(x) x x
    #define JOIN(a, ...) a##1 #a f(__VA_ARGS__)
    #define SELF SELF + 1
    #if N * 2 < (1 << 3) || defined M
    no
    #elif !defined(M) && -N == 0 - 0x4
    TWICE(JOIN(y, (p, q), r)) SELF TWICE
    #if 0
    #else
    inner
    #endif
    #else
    no
    #endif)",
                                       .headers = {{"h", "#pragma once\nonce\n#include \"h\""}},
                                       .options = {.define_macro = {"N=4"}}};
  EXPECT_EQ(compiler::preprocess(unit),
            R"(once y1 "y" f ( ( p , q ) , r ) y1 "y" f ( ( p , q ) , r ) SELF + 1 TWICE inner)");
}

TEST(Preprocessor, StopsAtItsLimits) {
  std::string source = "#define A0 x x\n";
  for (int i = 1; i < 60; ++i) source += concat("#define A", i, " A", i - 1, " A", i - 1, "\n");
  EXPECT_LT(compiler::preprocess({.source = source + "A59"}).size(), 10 << 20);
  EXPECT_EQ(compiler::preprocess({.source = "#if " + std::string(100000, '(') + "\na\n#endif\nb"}), "b");
}

TEST(Deduction, ReadsPointersInEverySpelling) {
  for (const char* parameter :
       {"T* x", "const T *__restrict__", "T const* const x", "T x[]", "T (*x)[4]", "Ptr<T> x"}) {
    const std::string source =
        concat("template <class U> using Ptr = U*; template <typename T> __global__ void k(", parameter, ") {}");
    EXPECT_EQ(deduced(source, {floats}), "k<float>") << parameter;
  }
}

TEST(Deduction, ANumberNeverDecidesHowMemoryIsRead) {
  EXPECT_EQ(deduced("template <class T> __global__ void k(T a, T* x) {}", {two, floats}), "k<float>");
  EXPECT_ERROR(deduced("template <class T> __global__ void k(T a, T* x) {}", {two, Argument::of_pointer(4096)}),
               TypeError, "cannot be deduced from argument 2");
  EXPECT_ERROR(deduced("template <class T> __global__ void k(T a, Pair<T>* x) {}", {two, floats}), TypeError,
               "cannot be deduced from argument 2");
}

TEST(Deduction, ReadsViews) {
  const std::string source =
      "template <class T, int R, class L> __global__ void k(cupola::view<T, R, L>, view<T, R, L>) {}";
  const Argument frozen = matrix(dtype_of<float>(), true, true);
  EXPECT_EQ(deduced(source, {frozen, frozen}), "k<const float, 2, cuda::std::layout_left>");
  EXPECT_EQ(deduced(source, {frozen, floats}), "k<float, 2, cuda::std::layout_stride>");
  EXPECT_EQ(deduced("template <class I, int R> __global__ void k(mdspan<float, dextents<I, R>>) {}", {floats}),
            "k<long long, 2>");
  EXPECT_ERROR(deduced("template <int N> __global__ void k(mdspan<float, extents<int, N, 3>>) {}", {floats}), TypeError,
               "N cannot be deduced");
}

TEST(Deduction, AnOverloadIsCastToItsType) {
  EXPECT_EQ(deduced("template <class T> __global__ void k(const T* x, int) {}", {floats, two}, true),
            "static_cast<void (*)(const float* x, int)>(k<float>)");
}

}  // namespace
}  // namespace cupola
