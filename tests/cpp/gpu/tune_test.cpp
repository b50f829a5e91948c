#include "cupola/cupola.hpp"
#include "cupola/graph/graphed.hpp"
#include "cupola/tune/autotune.hpp"
#include "gpu/gpu_test.hpp"
#include "tune/compare.hpp"
#include "tune/search.hpp"

namespace cupola {
namespace {

using testing::Each;
using testing::ElementsAre;
using Outcome = Trial::Outcome;

constexpr const char* kSource = R"(
#ifndef STEP
#define STEP 1
#endif
template <class T, int kItems> __global__ void add(const T* x, T* y, int n) {
  static_assert(kItems < 8, "too many items");
  for (int k = 0, i = threadIdx.x * kItems; k < kItems && i < n; ++k, ++i) y[i] += STEP * x[i];
})";

class Tuning : public GpuTest {
 protected:
  /// One block, of the candidate's size.
  static TuningHooks hooks_for(const TunedKernel& tuned) {
    return {.shape = [tuned](std::size_t index) {
      return LaunchConfig{.block = std::stoi(tuned.candidates()[index][0].second)};
    }};
  }
  TunedKernel tuned_over(const std::vector<std::pair<std::string, std::vector<std::string>>>& values,
                         const TuningOptions& options = {.store = false}) const {
    return {ops["add"], combinations(values), options};
  }
  static std::vector<Outcome> outcomes(const TunedKernel& tuned) {
    std::vector<Outcome> all;
    std::ranges::transform(tuned.results().back().trials, std::back_inserter(all), &Trial::outcome);
    return all;
  }

  const Module ops{kSource};
  const StridedMemoryView x = full({64}, 2.0F), y = full({64}, 1.0F);
};

TEST_F(Tuning, CandidatesMustAgreeOnTheModulesVariables) {
  const Module sums(R"(
    __device__ float total;
    template <int kStep> __global__ void sum(const float* x, int n) {
      for (int i = threadIdx.x; i < n; i += blockDim.x * kStep) atomicAdd(&total, x[i] + 1e-6F * blockDim.x);
    })");
  const auto run = [&](const std::vector<std::string>& steps) {
    const TunedKernel tuned(sums["sum"], combinations({{"block", {"8", "16"}}, {"kStep", steps}}), {.store = false});
    launch(tuned, hooks_for(tuned), x, 64);
  };
  EXPECT_THAT([&] { run({"1", "2"}); },
              testing::ThrowsMessage<ValueError>(testing::HasSubstr("the variable total has 64.0")));
  // These differ only by less than the tolerance of a float.
  run({"1"});
  EXPECT_NEAR(sums.variable("total").to_vector<float>()[0], 128, 0.01);
}

TEST_F(Tuning, VariablesThatAreScratchMemoryCanBeLeftOutOfTheCheck) {
  const Module scratch(R"(
    __device__ int used;
    __global__ void k(float* y) { if (threadIdx.x == 0) used = blockDim.x, *y = 7; })");
  const auto run = [&](bool check_variables) {
    const TunedKernel tuned(scratch["k"], combinations({{"block", {"1", "2"}}}),
                            {.store = false, .check_variables = check_variables});
    launch(tuned, hooks_for(tuned), y);
  };
  EXPECT_THAT([&] { run(true); }, testing::ThrowsMessage<ValueError>(testing::HasSubstr("the variable used has 2")));
  run(false);
  EXPECT_EQ(y.to_vector<float>()[0], 7);
}

TEST_F(Tuning, ARawAddressInAnyCandidateIsRefused) {
  const Module tables(R"(
    template <int kFollows> __global__ void k(const unsigned long long* table, float* y) {
      y[0] = 1;
      if (kFollows) *(float*)table[0] += 1;
    })");
  const TunedKernel tuned(tables["k"], combinations({{"block", {"1"}}, {"kFollows", {"0", "1"}}}), {.store = false});
  const StridedMemoryView table = full({1}, std::uint64_t{x.ptr()});
  EXPECT_THAT([&] { launch(tuned, hooks_for(tuned), table, y); },
              testing::ThrowsMessage<ValueError>(testing::HasSubstr("through a raw address")));
}

TEST(Timings, GiveTheMedianAndTheInterquartileRange) {
  const Timing timing({5e-6, 1e-6, 3e-6, 2e-6, 400e-6});
  EXPECT_DOUBLE_EQ(timing.median(), 3e-6);
  EXPECT_EQ(timing.string(), "3 µs (spread 3 µs, 5 runs)");
  EXPECT_EQ(format_seconds(0.00099999), "1 ms");
  EXPECT_THROW(timing.quantile(2), ValueError);
}

TEST_F(Tuning, BenchTimesEachRunOnTheStreamThatTheWorkUses) {
  int calls = 0;
  const Event last(stream().context());
  const auto work = [&] {
    ++calls;
    launch(stream(), {.block = 64}, ops["add<auto, 1>"], x, y, 64);
    stream().record(last);
  };
  const Timing timing = bench(work, {.warmup = Milliseconds(0), .duration = Milliseconds(0)});
  EXPECT_EQ(timing.samples().size(), 5U);
  EXPECT_THAT(timing.samples(), Each(testing::Gt(0)));
  EXPECT_TRUE(last.is_done());
  EXPECT_THAT(y.to_vector<float>(), Each(1 + 2 * calls));
}

TEST_F(Tuning, ASearchChangesNoResultAndIsDoneOnceForEachShape) {
  const TunedKernel tuned = tuned_over({{"block", {"64", "2048"}}, {"kItems", {"1", "2", "8"}}});
  int searches = 0;
  TuningHooks hooks = hooks_for(tuned);
  hooks.progress = [&](std::string_view stage, std::size_t done, std::size_t /*total*/) {
    searches += stage == "compiling" && done == 0;
  };
  launch(tuned, hooks, x, y, 64);
  launch(tuned, hooks, x, y, 32);
  EXPECT_EQ(y.to_vector<float>()[0], 5);
  EXPECT_EQ(y.to_vector<float>()[63], 3);
  EXPECT_THAT(outcomes(tuned), ElementsAre(Outcome::timed, Outcome::timed, Outcome::does_not_compile,
                                           Outcome::cannot_launch, Outcome::cannot_launch, Outcome::does_not_compile));
  EXPECT_EQ(searches, 1);
  const StridedMemoryView both = full({8}, 1.0);
  launch(tuned, hooks, both, both, 8);
  EXPECT_THAT(both.to_vector<double>(), Each(2));
  EXPECT_EQ(searches, 2);
  const std::string table = to_table(tuned.results().back(), tuned.candidates());
  EXPECT_THAT(
      table, AllOf(StartsWith("add for float64(8,), float64(8,) on "), HasSubstr("best"), HasSubstr("too many items")));
}

TEST_F(Tuning, AReferenceRejectsWhatDiffersAndWithoutOneTheCandidatesMustAgree) {
  const TunedKernel tuned = tuned_over({{"block", {"32", "64"}}, {"kItems", {"1"}}, {"STEP", {"1", "2"}}});
  TuningHooks hooks = hooks_for(tuned);
  EXPECT_ERROR(launch(tuned, hooks, x, y, 64), ValueError, "has 5 in element 0, not 3 as by block=32");
  hooks.reference = [] { return std::vector{full({64}, 3.0001)}; };
  launch(tuned, hooks, x, y, 64);
  EXPECT_THAT(outcomes(tuned),
              ElementsAre(Outcome::wrong_result, Outcome::wrong_result, Outcome::timed, Outcome::wrong_result));
  EXPECT_THAT(y.to_vector<float>(), Each(3));
}

TEST_F(Tuning, ARecordingDoesNotSpareAStoredChoiceItsCheck) {
  const auto tuned_to = [&](double expected) {
    const TunedKernel tuned = tuned_over({{"block", {"64", "128"}}, {"kItems", {"1"}}}, {});
    TuningHooks hooks = hooks_for(tuned);
    hooks.reference = [=] { return std::vector{full({64}, expected)}; };
    return [=, this] { launch(tuned, hooks, x, y, 64); };
  };
  tuned_to(3)();
  const auto wrong = tuned_to(100);
  EXPECT_ERROR(graphed(wrong)(), RecordingError, "call the plain function once first");
  EXPECT_THROW(wrong(), ValueError);
  EXPECT_THAT(y.to_vector<float>(), Each(3));
}

TEST_F(Tuning, ARecordingReadsOnlyTheNumbersThatTheShapeNeeds) {
  const TunedKernel tuned = tuned_over({{"block", {"64", "128"}}, {"kItems", {"1"}}});
  launch(tuned, hooks_for(tuned), x, y, 64);
  const auto fixed = graphed([&](const Scalar<int>& n) { launch(tuned, hooks_for(tuned), x, y, n); });
  const auto sized = graphed([&](const Scalar<int>& n) {
    launch(tuned, {.shape = [&](std::size_t) { return LaunchConfig{.block = static_cast<int>(n)}; }}, x, y, n);
  });
  for (const int count : {1, 2, 64}) {
    fixed(count);
    sized(count);
  }
  EXPECT_EQ(fixed.cache().info().misses, 1U);
  EXPECT_EQ(sized.cache().info().misses, 3U);
  const std::vector<float> sums = y.to_vector<float>();
  EXPECT_THAT((std::array{sums[0], sums[1], sums[63]}), ElementsAre(15, 11, 7));
}

TEST_F(Tuning, ACandidateThatSkipsWorkIsCaughtThoughTheOutputWasRightBefore) {
  const Module setting("__global__ void set(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x] - 1; }");
  for (const float value : {2.0F, 1.0F}) {
    const TunedKernel tuned(setting["set"], combinations({{"block", {"32", "64"}}}), {.store = false});
    TuningHooks hooks = hooks_for(tuned);
    EXPECT_ERROR(launch(tuned, hooks, full({64}, value), full({64}, value - 1)), ValueError, "candidates disagree");
    hooks.reference = [=] { return std::vector{full({64}, value - 1)}; };
    launch(tuned, hooks, full({64}, value), full({64}, value - 1));
    EXPECT_THAT(outcomes(tuned), ElementsAre(Outcome::wrong_result, Outcome::timed));
  }
  const StridedMemoryView small = full({64}, 1e-5F);
  const TunedKernel half = tuned_over({{"block", {"32", "64"}}, {"kItems", {"1"}}});
  EXPECT_ERROR(launch(half, hooks_for(half), small, y, 64), ValueError, "argument 2 is within the tolerance before");
  const TunedKernel whole = tuned_over({{"block", {"64"}}, {"kItems", {"1", "2"}}});
  launch(whole, hooks_for(whole), small, y, 64);
  EXPECT_THAT(y.to_vector<float>(), Each(1 + 1e-5F));
}

TEST_F(Tuning, VariablesKeepTheirValuesOrTheSearchIsRefused) {
  const Module counting("__device__ int calls; template <int n> __global__ void count(int* x) { *x = ++calls; }");
  const StridedMemoryView out = zeros<int>({1});
  const TunedKernel tuned(counting["count"], combinations({{"block", {"1"}}, {"n", {"1", "2"}}}), {.store = false});
  launch(tuned, hooks_for(tuned), out);
  EXPECT_EQ(out.item<int>(), 1);
  EXPECT_EQ(counting.variable("calls").item<int>(), 1);
  const TunedKernel apart(counting["count<1>"], combinations({{"block", {"1"}}, {"M", {"1"}}}));
  EXPECT_ERROR(launch(apart, hooks_for(apart), out), ValueError, "would not share the variable calls");
  const TunedKernel raw = tuned_over({{"block", {"1"}}, {"T", {"float"}}, {"kItems", {"1"}}});
  EXPECT_ERROR(launch(raw, hooks_for(raw), x, y.ptr(), 1), ValueError, "raw address");
  const TunedKernel fixed(Module("#define N 1\n__global__ void k(int* x) { *x = N; }", {.disable_warnings = true})["k"],
                          combinations({{"block", {"1"}}, {"N", {"2"}}}));
  EXPECT_ERROR(launch(fixed, hooks_for(fixed), out), ValueError, "#ifndef N");
}

TEST_F(Tuning, ValuesThatTheChoiceDoesNotSuitGetTheirOwn) {
  const TunedKernel tuned = tuned_over({{"block", {"32", "64"}}, {"kItems", {"1"}}});
  for (const int n : {32, 64, 32}) {
    const auto shape = [&](std::size_t index) {
      return (32 << index) == n ? std::optional(LaunchConfig{.block = n}) : std::nullopt;
    };
    launch(tuned, {.shape = shape}, x, y, n);
  }
  EXPECT_EQ(tuned.results().size(), 2U);
  EXPECT_EQ(y.to_vector<float>()[0] - y.to_vector<float>()[63], 4);
}

TEST(StoredTuning, TheFirstFormatOpensAndOthersAreIgnored) {
  const std::string text = R"({"format": "cupola-tuning-1", "subject": "k", "best": 1, "code": "ab", "trials": [
    {"outcome": "cannot launch", "median": 0, "spread": 0, "problem": "why"},
    {"outcome": "timed", "median": 2e-6, "spread": 1e-7, "problem": ""}]})";
  const auto [results, digest] = decode_results(text).value();
  EXPECT_EQ(std::tuple(results.best, results.trials[0].outcome, results.trials[1].median, digest),
            std::tuple(1U, Outcome::cannot_launch, 2e-6, "ab"));
  EXPECT_EQ(decode_results(encode_results(results, digest)).value().first.trials[0].problem, "why");
  for (std::size_t size = 0; size < text.size(); size += 7) EXPECT_FALSE(decode_results(text.substr(0, size)));
  EXPECT_FALSE(decode_results(std::string(text).replace(text.find("-1"), 2, "-2")));
}

template <class T>
HostArray host(std::vector<T> values, DType type = dtype_of<T>()) {
  return {type, sizeof(T), {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
}

TEST(Comparing, NumbersMayBeCloseAndIntegersMustBeEqual) {
  const DType half{DType::floating, 16}, bfloat{DType::bfloat, 16};
  EXPECT_EQ(find_difference(host<float>({1, NAN, INFINITY}), host<double>({1.0005, NAN, INFINITY}), {}), "");
  EXPECT_EQ(find_difference(host<float>({1, NAN}), host<float>({1, 2}), {}), "has nan in element 1, not 2");
  EXPECT_NE(find_difference(host<float>({1}), host<float>({INFINITY}), {}), "");
  EXPECT_NE(find_difference(host<float>({1}), host<double>({1.0005}), {.rtol = 1e-6}), "");
  EXPECT_EQ(find_difference(host<std::uint16_t>({0xC100, 1}, half), host<float>({-2.5, 0x1p-24}), {.rtol = 0}), "");
  EXPECT_EQ(find_difference(host<std::uint16_t>({0x4020}, bfloat), host<float>({2.5}), {.rtol = 0}), "");
  EXPECT_EQ(find_difference(host<std::int8_t>({-3}), host<long>({-3}), {}), "");
  EXPECT_NE(find_difference(host<long>({1L << 60}), host<long>({(1L << 60) + 1}), {.rtol = 1}), "");
  EXPECT_THROW(find_difference(host<float>({1}), host<float>({1, 2}), {}), ValueError);
}

}  // namespace
}  // namespace cupola
