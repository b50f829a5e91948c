#include <complex>
#include <numeric>
#include <thread>

#include "cupola/cupola.hpp"
#include "gpu/gpu_test.hpp"

namespace cupola {
namespace {

constexpr const char* kSource = R"(
#include <cooperative_groups.h>
#include <cuda/std/complex>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

struct Pair { int a; float b; };

template <class T> __global__ void saxpy(T a, const T* x, T* y, size_t n) {
  const size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
extern "C" __global__ void echo(double* out, __half h, __nv_bfloat16 b, cuda::std::complex<float> z, Pair pair, short s) {
  const double values[] = {float(h), float(b), z.real(), z.imag(), double(pair.a), pair.b, double(s)};
  for (int i = 0; i < 7; ++i) out[i] = values[i];
}
extern "C" __global__ void sum_through_shared(int* total, int count) {
  extern __shared__ int shared[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) shared[i] = i % 7;
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) atomicAdd(total, shared[count - 1 - i]);
}
extern "C" __global__ void count_blocks(int* out) {
  if (threadIdx.x == 0) atomicAdd(out, 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) atomicAdd(out + 1, out[0]);
}
#if __CUDA_ARCH__ >= 900
extern "C" __global__ void cluster_shape(int* out) {
  asm volatile("griddepcontrol.wait;");
  out[0] = cooperative_groups::this_cluster().num_blocks();
  out[1] = gridDim.x;
}
#endif
)";

class GpuLaunch : public GpuTest {
 protected:
  static Kernel get(const char* name) {
    static const ObjectCode code = Program(kSource).compile_for(gpu(), {"saxpy<float>"});
    return {code, name};
  }

  template <class T>
  Buffer upload(const std::vector<T>& values) {
    Buffer buffer = allocate(values.size() * sizeof(T), stream());
    buffer.copy_from(values, stream());
    return buffer;
  }

  template <class T>
  std::vector<T> download(const Buffer& buffer) {
    std::vector<T> values(buffer.size() / sizeof(T));
    buffer.copy_to(values, stream());
    return values;
  }
};

TEST_F(GpuLaunch, SaxpyFromAThreadWithNoContext) {
  std::vector<float> values(1000);
  std::iota(values.begin(), values.end(), 0.0F);
  const Buffer x = upload(values);
  const Buffer y = upload(values);
  std::thread([&] { launch(stream(), {.grid = 4, .block = 256}, get("saxpy<float>"), 2, x, y, values.size()); }).join();
  for (float& value : values) value *= 3;
  EXPECT_EQ(download<float>(y), values);
}

TEST_F(GpuLaunch, EveryKindOfNumberArrives) {
  struct {
    int a;
    float b;
  } const pair{7, 0.25F};
  const Buffer out = upload(std::vector<double>(7));
  launch(stream(), {}, get("echo"), out, 1.5, -3, std::complex(2.0, -4.0), pair, -5);
  EXPECT_EQ(download<double>(out), (std::vector{1.5, -3.0, 2.0, -4.0, 7.0, 0.25, -5.0}));
}

TEST_F(GpuLaunch, SharedMemoryUpToTheLimit) {
  const std::size_t limit = gpu().properties().max_shared_memory_per_block_optin();
  const int count = static_cast<int>(limit / sizeof(int));
  const Buffer total = upload(std::vector{0});
  launch(stream(), {.block = 256, .shmem_size = limit}, get("sum_through_shared"), total, count);
  int expected = 0;
  for (int i = 0; i < count; ++i) expected += i % 7;
  EXPECT_EQ(download<int>(total), std::vector{expected});
  EXPECT_ERROR(launch(stream(), {.shmem_size = limit + 1}, get("sum_through_shared"), total, 0), CudaError,
               "above this GPU's limit");
}

TEST_F(GpuLaunch, CooperativeBlocksMeet) {
  const Buffer out = upload(std::vector{0, 0});
  launch(stream(), {.grid = 8, .block = 32, .is_cooperative = true}, get("count_blocks"), out);
  EXPECT_EQ(download<int>(out), (std::vector{8, 64}));
  EXPECT_ERROR(launch(stream(), {.grid = 1 << 20, .block = 32, .is_cooperative = true}, get("count_blocks"), out),
               ValueError, "a cooperative grid of 1048576 blocks exceeds the limit of");
}

TEST_F(GpuLaunch, ClustersAndDependentLaunch) {
  if (!gpu().properties().cluster_launch()) GTEST_SKIP() << "needs sm_90";
  const Buffer out = upload(std::vector{0, 0});
  launch(stream(), {.grid = 3, .cluster = 4, .programmatic_stream_serialization = true}, get("cluster_shape"), out);
  EXPECT_EQ(download<int>(out), (std::vector{4, 12}));
  EXPECT_ERROR(launch(stream(), {.cluster = 32}, get("cluster_shape"), out), CudaError,
               "a cluster of 32 blocks is above");
}

TEST_F(GpuLaunch, TheRealDriversRefusalsAreExplained) {
  const Kernel saxpy = get("saxpy<float>");
  EXPECT_ERROR(launch(stream(), {.block = 2048}, saxpy, 0, nullptr, nullptr, 0), CudaError,
               "launch of saxpy<float>: a block of 2048 threads is above this kernel's limit of 1024");
  EXPECT_ERROR(launch(stream(), {.grid = {1, 70000}}, saxpy, 0, nullptr, nullptr, 0), CudaError,
               "a grid of (1, 70000, 1)");
  EXPECT_ERROR(get("ech"), CudaError, "count_blocks, echo, saxpy<float>");
  const std::string other = gpu().compute_capability().major == 8 ? "sm_90" : "sm_80";
  EXPECT_ERROR(kernel(gpu(), "__global__ void k() {}", "k", {.arch = other}), CudaError, "built for " + other);
  EXPECT_ERROR(allocate(std::size_t{1} << 44, stream()), CudaError, "16.0 TiB");
}

}  // namespace
}  // namespace cupola
