// Modules, deduction, views and typed arrays, by their results.

#include <numeric>

#include "cupola/cupola.hpp"
#include "cupola/launch/kernel_report.hpp"
#include "gpu/gpu_test.hpp"

namespace cupola {
namespace {

using testing::ElementsAre;

constexpr const char* kSource = R"(
#include <cupola/kernel.cuh>
__constant__ float table[2][2];
__device__ int calls;
template <class T> __global__ void saxpy(T a, const T* x, T* y, size_t n) {
  const size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
template <class T> __global__ void look_up(T* out) { *out = table[1][0] + calls++; }
template <class T> __global__ void copy(cupola::view<const T, 2> from, cupola::view<T, 2> to) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
  if (i < to.extent(0) && j < to.extent(1)) to(i, j) = from(i, j);
}
__global__ void first(cupola::view<int> x) { x(0) = x.extent(0); }
__global__ void reduce(cupola::view<const int> x, int* out) {
  const int sum = cupola::block_sum(x.size(), [&](auto i) { return x(i); });
  const int most = cupola::block_max(x.size(), [&](auto i) { return x(i); });
  if (threadIdx.x + 1 == blockDim.x && threadIdx.y + 1 == blockDim.y) out[0] = sum, out[1] = most;
}
__global__ void pick(int* x) { *x = 1; }
__global__ void pick(float* x) { *x = 2; }
__global__ void wide(float) {}
__global__ void wide(double) {}
)";

class Modules : public GpuTest {
 protected:
  static constexpr LaunchConfig kOne{.grid = 1, .block = 1};
  const Module ops{kSource};
};

TEST_F(Modules, ArraysDecideAnInstanceAndNumbersAdapt) {
  const ModuleKernel saxpy = ops["saxpy"];
  const auto y = full({3}, 1.0F);
  launch_over(3, saxpy, 2.0, array(std::vector<float>{1, 2, 3}), y, 3);
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(3, 5, 7));
  const auto n = upload(std::vector{1, 2}, stream());
  launch(stream(), {.grid = 1, .block = 2}, saxpy, 2, n, n, 2);
  EXPECT_THAT(n.to_vector(stream()), ElementsAre(3, 6));
  ASSERT_EQ(saxpy.instances().size(), 2);
  EXPECT_EQ(saxpy.instances()[1], ops.kernel("saxpy<int>"));
  EXPECT_ERROR(launch(kOne, saxpy, 1, n, y, 1), TypeError, "T is int by argument 2 and float by argument 3");
  EXPECT_ERROR(saxpy.only_instance(), TypeError, "several kernels");
}

TEST_F(Modules, OverloadsGoByType) {
  const auto x = zeros<float>({});
  launch(kOne, ops["pick"], x);
  EXPECT_EQ(x.item<float>(), 2);
  EXPECT_ERROR(launch(kOne, ops["pick"], zeros<double>({1})), TypeError, "no pick takes");
  EXPECT_ERROR(launch(kOne, ops["wide"], 1), TypeError, "wide(double)\n  wide(float)");
}

TEST_F(Modules, InstancesShareVariablesAndCopiesDoNot) {
  const StridedMemoryView table = ops.variable("table");
  EXPECT_EQ(table.shape(), (Extents{2, 2}));
  table.copy_from(array(std::vector<float>{0, 0, 40, 0}, {2, 2}));
  const auto x = empty<float>({1});
  const auto n = empty<int>({1});
  launch(kOne, ops["look_up"], x);
  launch(kOne, ops["look_up"], n);
  EXPECT_EQ(x.item<float>(), 40);
  EXPECT_EQ(n.item<int>(), 41);

  launch(kOne, Module::deserialize(ops.serialize())["look_up"], n);
  EXPECT_EQ(n.item<int>(), 42);
  EXPECT_EQ(ops.variable("calls").item<int>(), 2);
  EXPECT_ERROR(ops.variable("tabel"), CudaError, "it has: calls, table");
}

TEST_F(Modules, ViewsTakeAnyStrides) {
  const auto x = array(std::vector{1, 2, 3, 4, 5, 6}, {2, -1});
  const auto y = zeros<int>({3, 2});
  launch_over({3, 2}, ops["copy"], x.slice({{1, 2, -1}}).permute({1, 0}), y);
  EXPECT_THAT(y.to_vector<int>(), ElementsAre(4, 1, 5, 2, 6, 3));
  EXPECT_THAT(y.permute({1, 0}).to_vector<int>(), ElementsAre(4, 5, 6, 1, 2, 3));

  const Span<int> span = allocate<int>(5, stream());
  launch(kOne, ops["first"], span);
  EXPECT_EQ(span.subspan(0, 1).to_vector(stream())[0], 5);
  EXPECT_ERROR(launch(kOne, ops["first"], x), TypeError, "must have 1 axis");
  EXPECT_ERROR(launch(kOne, ops["pick(int*)"], x.permute({1, 0})), ValueError, "cupola::view<T, 2>");
}

TEST_F(Modules, BlockReductionsWorkForAnyBlock) {
  std::vector<int> values(100);
  std::iota(values.begin(), values.end(), -100);
  const auto out = empty<int>({2});
  for (const Dim3 block : {Dim3(1), Dim3(33), Dim3(7, 9), Dim3(1024)}) {
    launch({.grid = 1, .block = block}, ops["reduce"], array(values), out);
    EXPECT_THAT(out.to_vector<int>(), ElementsAre(-5050, -1)) << block.string();
  }
}

TEST_F(Modules, EmptyWorkLaunchesNothing) {
  const auto x = zeros<int>({1});
  launch_over({4, 0}, ops["pick"], x);
  EXPECT_EQ(x.item<int>(), 0);
  const LaunchConfig config = config_over({1000, 3}, ops.kernel("first"), gpu());
  EXPECT_EQ(config.block, Dim3(64, 4));
  EXPECT_EQ(config.grid, Dim3(16, 1));
}

TEST_F(Modules, ArraysCheckTheirTypesAndSizes) {
  EXPECT_ERROR(zeros<int>({2}).to_vector<float>(), TypeError, "int32");
  EXPECT_ERROR(zeros<int>({2}).item<int>(), ValueError, "8 bytes");
  EXPECT_THROW(array(std::vector{1, 2, 3}, {2, 2}), ValueError);
  EXPECT_THAT(full({3}, 0.1).reshape({1, -1}).to_vector<double>(), ElementsAre(0.1, 0.1, 0.1));
  EXPECT_EQ(Device::named("cuda:0"), gpu());
}

TEST_F(Modules, AFileWithHostCodeRuns) {
  const Module program(R"(
    #include <vector>
    template <class T> __global__ void put(T* x) { *x = 9; }
    int main() { std::vector<int*> all(1); put<<<1, 1>>>(all[0]); })");
  const auto x = empty<double>({});
  launch(kOne, program["put"], x);
  EXPECT_EQ(x.item<double>(), 9);
}

TEST_F(Modules, SavedCodeKeepsItsNamesAndTypes) {
  const ObjectCode code = Program(R"(extern "C" __global__ void set(float* x, float v) { *x = v; })").compile();
  const auto x = empty<float>({});
  launch(kOne, Kernel(ObjectCode(CodeType::cubin, code.with_signatures()), "set"), x, 2);
  EXPECT_EQ(x.item<float>(), 2);
  EXPECT_EQ(Module::from_parts({code}).kernel("set").signature().string(), "set(float*, float)");
}

TEST_F(Modules, AReportIsWhatInspectFinds) {
  const Kernel first = ops.kernel("first");
  const KernelReport own = report(first);
  EXPECT_EQ(own.signature, "first(view<int, 1>)");
  EXPECT_EQ(own.occupancy, 1);
  const InspectedKernel found = inspect(ops, own.architecture).front();
  EXPECT_EQ(found.report.string(), own.string());
  EXPECT_THAT(ptx_of(first), AllOf(HasSubstr(".entry _Z5first"), Not(HasSubstr(".entry _Z4pick"))));
}

}  // namespace
}  // namespace cupola
