#include <cuda.h>

#include <complex>
#include <cstring>
#include <thread>

#include <map>
#include "api/driver.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

constexpr const char* kSource = R"(
struct Pair { int a; float b; };
enum class Mode : short { off, on };
extern "C" __global__ void fill(float* out, float value, int n) { out[n] = value; }
extern "C" __global__ void mixed(Pair, Mode, bool, double2, size_t, unsigned long long) {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void twice(int) {}
__global__ void twice(float) {}
template <class T> __global__ void scale(T* data, T factor) { *data *= factor; }
__global__ void staged(char* out) {
  __shared__ char fixed[4096];
  fixed[threadIdx.x] = out[0];
  __syncthreads();
  out[1] = fixed[out[2]];
}
)";

struct Pair {
  int a;
  float b;
};
enum class Mode : short { off, on };

template <class T>
T received(std::size_t offset) {
  T value;
  std::memcpy(&value, fake_last_launch()->parameters + offset, sizeof value);
  return value;
}

class Launch : public FakeDriverTest {
 protected:
  const Device gpu{0};
  const Stream stream = gpu.create_stream();
  const ObjectCode code = Program(kSource).compile_for(gpu, {"scale<double>"});
  const Kernel fill{code, "fill"};
  const Buffer out = allocate(64, stream);
  const LaunchConfig one{};
};

TEST_F(Launch, ConvertsNumbersToTheParametersTypes) {
  launch(stream, {.grid = {2, 3}, .block = std::size_t{64}}, fill, out, 2, std::size_t{7});
  EXPECT_EQ(received<CUdeviceptr>(0), out.handle());
  EXPECT_EQ(received<float>(8), 2.0F);
  EXPECT_EQ(received<int>(12), 7);
  EXPECT_THAT(fake_last_launch()->grid, testing::ElementsAre(2, 3, 1));
  EXPECT_EQ(fake_last_launch()->stream, stream.handle());
}

TEST_F(Launch, RefusesWhatTheSignatureDoesNotTake) {
  EXPECT_ERROR(launch(stream, one, fill, out), TypeError, "fill(float*, float, int) takes 3 arguments, got 1");
  EXPECT_ERROR(launch(stream, one, fill, out, 1, 2.5), TypeError, "argument 3 must be int, not the float64 2.5");
  EXPECT_ERROR(launch(stream, one, fill, out, 1, (1LL << 32) + 1), OverflowError, "4294967297, does not fit int");
  EXPECT_ERROR(launch(stream, one, fill, out, 1e39, 1), OverflowError, "does not fit float");
  EXPECT_ERROR(launch(stream, one, fill, 4, 1, 1), TypeError, "argument 1 must be float*, not the int32 4");
  EXPECT_ERROR(launch(stream, one, fill, out, out, 1), TypeError, "argument 2 must be float, not a pointer");
  EXPECT_ERROR(launch(stream, one, fill, static_cast<double*>(nullptr), 1, 1), TypeError, "not an array of float64");
  EXPECT_EQ(fake_last_launch()->count, 0);
}

TEST_F(Launch, PassesStructsEnumsAndComplexNumbers) {
  const Kernel mixed(code, "mixed");
  const std::complex<float> z(1, -2);
  launch(stream, one, mixed, Pair{3, 0.5F}, Mode::on, true, z, 9, out);
  EXPECT_EQ(received<Pair>(0).b, 0.5F);
  EXPECT_EQ(received<short>(8), 1);
  EXPECT_TRUE(received<bool>(10));
  EXPECT_EQ(received<double>(24), -2.0);
  EXPECT_EQ(received<CUdeviceptr>(40), out.handle());
  EXPECT_ERROR(launch(stream, one, mixed, std::array<int, 3>(), Mode::on, true, z, 9, out), TypeError,
               "must be Pair, not a struct of 12 bytes; it must be 8 bytes");
  EXPECT_ERROR(launch(stream, one, mixed, Pair(), 0.5, true, z, 9, out), TypeError, "must be Mode");
  EXPECT_ERROR(launch(stream, one, mixed, Pair(), Mode::on, true, z, out, 9), TypeError,
               "must be unsigned long, not a pointer");
}

TEST_F(Launch, RefusesMemoryOutOfReach) {
  const std::vector<float> host(4);
  EXPECT_ERROR(launch(stream, one, fill, host, 1, 1), ValueError, "argument 1 is in ordinary host memory");
  const Buffer remote = allocate(64, Device(1).create_stream());
  EXPECT_ERROR(launch(stream, one, fill, remote, 1, 1), ValueError,
               "is on GPU 1, which the launch on GPU 0 cannot reach");

  launch(stream, one, fill, host.data(), 1, 1);
  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 1);
  launch(stream, one, fill, host, 1, 1);
  EXPECT_EQ(received<const float*>(0), host.data());
}

TEST_F(Launch, RefusesABufferThatStartsBetweenElements) {
  EXPECT_ERROR(launch(stream, one, fill, out.slice(2), 1, 1), ValueError, "but float* needs a multiple of 4");
  const Kernel wide = kernel(gpu, "__global__ void wide(const float4*, uchar2*, void*) {}", "wide");
  EXPECT_ERROR(launch(stream, one, wide, out.slice(8), out, out), ValueError, "needs a multiple of 16");
  EXPECT_ERROR(launch(stream, one, wide, out, out.slice(1), out), ValueError, "argument 2 starts at");
  EXPECT_EQ(fake_last_launch()->count, 0);
  launch(stream, one, wide, out.slice(16), out.slice(2), out.slice(1));
  launch(stream, one, fill, out.handle() + 2, 1, 1);
  EXPECT_EQ(received<CUdeviceptr>(0), out.handle() + 2);
}

TEST_F(Launch, WithNoStreamRunsOnThatOfItsFirstBuffer) {
  const Kernel pair = kernel(gpu, "__global__ void pair(void*, void*) {}", "pair");
  const Stream other = gpu.create_stream();
  const Buffer second = allocate(4, other);
  fake_reset();
  launch(one, pair, nullptr, out);
  EXPECT_EQ(fake_last_launch()->stream, stream.handle());
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuStreamWaitEvent")));
  launch(one, pair, second, out);
  EXPECT_EQ(fake_last_launch()->stream, other.handle());
  EXPECT_THAT(fake_calls(), HasSubstr(concat("cuStreamWaitEvent ", hex(other.id()), " after ", hex(stream.id()))));
  launch(one, pair, nullptr, nullptr);
  EXPECT_EQ(fake_last_launch()->stream, CU_STREAM_LEGACY);
  EXPECT_EQ(choose_stream(std::span<const Operand>(), 1).ref.device, 1);
}

TEST_F(Launch, RefusesClosedObjects) {
  Buffer closed = out;
  closed.close();
  EXPECT_ERROR(launch(stream, one, fill, closed, 1, 1), StateError, "this Buffer has been closed");
}

TEST_F(Launch, PassesClustersAndFlagsOn) {
  launch(stream,
         {.grid = {3, 2},
          .cluster = Dim3(2, 2),
          .block = 32,
          .is_cooperative = true,
          .programmatic_stream_serialization = true,
          .cluster_scheduling_policy_preference = ClusterSchedulingPolicy::load_balancing,
          .priority = -1},
         fill, out, 1, 1);
  EXPECT_THAT(fake_last_launch()->grid, testing::ElementsAre(6, 4, 1));
  EXPECT_THAT(fake_last_launch()->cluster, testing::ElementsAre(2, 2, 1));
  EXPECT_TRUE(fake_last_launch()->cooperative && fake_last_launch()->programmatic);
  EXPECT_EQ(fake_last_launch()->priority, -1);
  EXPECT_EQ(fake_last_launch()->cluster_policy, CU_CLUSTER_SCHEDULING_POLICY_LOAD_BALANCING);
}

TEST_F(Launch, PassesHintsOn) {
  launch(stream,
         {.grid = 2,
          .cluster = Dim3(1),
          .access_policy_window = AccessPolicyWindow{.base_ptr = 256, .num_bytes = 64, .hit_ratio = 0.5},
          .preferred_cluster = Dim3(2),
          .mem_sync_domain = MemSyncDomain::remote,
          .mem_sync_domain_map = MemSyncDomainMap{2, 3},
          .preferred_shared_memory_carveout = 25,
          .nvlink_util_centric_scheduling = true,
          .portable_cluster_size_mode = ClusterSizeMode::allow_non_portable,
          .shared_memory_mode = SharedMemoryMode::prefer_oversized},
         fill, out, 1, 1);
  std::map<CUlaunchAttributeID, CUlaunchAttributeValue> given;
  const auto* attributes = static_cast<const CUlaunchAttribute*>(fake_last_launch()->attributes);
  for (const auto& each : std::span(attributes, fake_last_launch()->attribute_count)) given[each.id] = each.value;
  const CUaccessPolicyWindow window = given.at(CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW).accessPolicyWindow;
  EXPECT_EQ(std::tie(window.num_bytes, window.hitRatio, window.hitProp, window.missProp),
            std::tuple(64U, 0.5F, CU_ACCESS_PROPERTY_PERSISTING, CU_ACCESS_PROPERTY_STREAMING));
  EXPECT_EQ(given.at(CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION).preferredClusterDim.x, 2U);
  EXPECT_EQ(given.at(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN).memSyncDomain, CU_LAUNCH_MEM_SYNC_DOMAIN_REMOTE);
  EXPECT_EQ(given.at(CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP).memSyncDomainMap.remote, 3);
  EXPECT_EQ(given.at(CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT).sharedMemCarveout, 25U);
  EXPECT_EQ(given.at(CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING).nvlinkUtilCentricScheduling, 1U);
  EXPECT_EQ(given.at(CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE).portableClusterSizeMode,
            CU_LAUNCH_PORTABLE_CLUSTER_MODE_ALLOW_NON_PORTABLE);
  EXPECT_EQ(given.at(CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE).sharedMemoryMode,
            CU_SHARED_MEMORY_MODE_PREFER_OVERSIZED_SHARED_MEMORY);
}

TEST_F(Launch, RecordsItsEvents) {
  const Stream other = stream.device().create_stream();
  const Event event = stream.device().create_event();
  for (const LaunchConfig& config :
       {LaunchConfig{.programmatic_event = event}, LaunchConfig{.launch_completion_event = event}}) {
    // In a capture, a wait for the event joins the other stream only if the launch has recorded it.
    GraphBuilder builder(stream);
    builder.begin_building();
    launch(stream, config, fill, out, 1, 1);
    other.wait(event);
    CUstreamCaptureStatus status{};
    api::cuStreamIsCapturing(other.handle(), &status);
    EXPECT_EQ(status, CU_STREAM_CAPTURE_STATUS_ACTIVE);
    stream.wait(other);
    builder.end_building();
  }
  const Event timed = stream.device().create_event({.timing_enabled = true});
  EXPECT_ERROR(launch(stream, {.launch_completion_event = timed}, fill, out, 1, 1), ValueError,
               "neither timing nor IPC");
}

TEST_F(Launch, SetsPartOfTheL2CacheAside) {
  const Device device = stream.device();
  device.set_persisting_l2_cache_size(4096);
  EXPECT_EQ(device.persisting_l2_cache_size(), 4096U);
  device.reset_persisting_l2_cache();
  EXPECT_THAT(fake_calls(), testing::HasSubstr("cuCtxResetPersistingL2Cache"));
  device.set_persisting_l2_cache_size(0);
  EXPECT_ERROR(device.set_persisting_l2_cache_size(std::size_t{1} << 40), ValueError, "can set aside at most");
}

TEST_F(Launch, RefusesHintsThatCannotHold) {
  const auto attempt = [&](const LaunchConfig& config) { launch(stream, config, fill, out, 1, 1); };
  EXPECT_ERROR(attempt({.access_policy_window = AccessPolicyWindow{.hit_ratio = 2}}), ValueError, "from 0 to 1");
  EXPECT_ERROR(attempt({.preferred_cluster = Dim3(2)}), ValueError, "needs a cluster that divides it");
  EXPECT_ERROR(attempt({.preferred_shared_memory_carveout = 101}), ValueError, "a percentage");
  EXPECT_ERROR(attempt({.trigger_at_block_start = true}), ValueError, "needs a programmatic_event");
}

TEST_F(Launch, NamesTheLimitThatALaunchBreaks) {
  const auto attempt = [&](const LaunchConfig& config) { launch(stream, config, fill, out, 1, 1); };
  EXPECT_ERROR(
      attempt({.block = 2048}), CudaError,
      "CUDA_ERROR_INVALID_VALUE: launch of fill: a block of 2048 threads is above this kernel's limit of 1024");
  EXPECT_ERROR(attempt({.block = {1, 1, 65}}), CudaError,
               "a block of (1, 1, 65) is above this GPU's limit of (1024, 1024, 64)");
  EXPECT_ERROR(attempt({.grid = {1, 65536}}), CudaError, "a grid of (1, 65536, 1) blocks is above");
  EXPECT_ERROR(attempt({.cluster = 16}), CudaError, "a cluster of 16 blocks is above the portable limit of 8");
  EXPECT_ERROR(attempt({.grid = 1000, .block = 1024, .is_cooperative = true}), ValueError, "exceeds the limit of 264");
  EXPECT_ERROR(attempt({.grid = 0}), ValueError, "from 1 to 4294967295, not 0");
  EXPECT_ERROR(attempt({.grid = 1U << 31, .cluster = 2}), ValueError, "not 4294967296");
  EXPECT_ERROR(attempt({.shmem_size = std::size_t{1} << 32}), ValueError, "4.0 GiB");
  EXPECT_ERROR(launch(stream, {.block = 256}, Kernel(code, "bounded")), CudaError,
               "limit of 128, which comes from its __launch_bounds__");
  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 0);
  EXPECT_ERROR(attempt({.cluster = 2}), CudaError, "clusters need sm_90");
}

TEST_F(Launch, OptsInToLargeSharedMemoryOnceForEachGpu) {
  const Kernel staged(code, "staged");
  launch(stream, {.shmem_size = 1024}, staged, out);
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuKernelSetAttribute")));
  launch(stream, {.shmem_size = 46 << 10}, staged, out);
  fake_reset();
  launch(stream, {.shmem_size = 200 << 10}, staged, out);
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuKernelSetAttribute")));
  launch(Device(1).create_stream(), {.shmem_size = 200 << 10}, staged, nullptr);
  EXPECT_EQ(fake_last_launch()->device, 1);
  EXPECT_ERROR(launch(stream, {.shmem_size = 227 << 10}, staged, out), CudaError, "above this GPU's limit of 232448");
}

TEST_F(Launch, ReadsTheSignatureOnceAndThenOnlyLaunches) {
  const ContextScope scope(gpu.context());
  launch(stream, one, fill, out, 1, 1);
  fake_reset();
  launch(stream, one, fill, out, 1, 1);
  launch_with(stream.ref(), one, fill, std::array{to_argument(out), to_argument(1), to_argument(1)});
  EXPECT_STREQ(fake_calls(), "cuStreamIsCapturing\ncuLaunchKernel\ncuCtxGetId\ncuStreamIsCapturing\ncuLaunchKernel\n");
}

TEST_F(Launch, ReadsASignatureWithNoRefusedCallWhereThePtxIsKnown) {
  fake_fail("cuKernelGetParamInfo", CUDA_ERROR_UNKNOWN, 3);
  EXPECT_EQ(fill.signature().parameters().size(), 3);
  EXPECT_TRUE(fake_failure_pending());
}

TEST_F(Launch, DoesNotUseAFunctionFromBeforeAReset) {
  // The reset takes the GPU's streams with it, and the fixture has none on this one.
  const Device second(1);
  const ContextScope scope(second.context());
  launch(second.create_stream(), one, fill, nullptr, 1, 1);
  reinterpret_cast<CUresult (*)(CUdevice)>(api::driver_symbol("cuDevicePrimaryCtxReset", 11000))(1);
  second.set_current();
  const Stream fresh = second.create_stream();
  fake_reset();
  launch(fresh, one, fill, nullptr, 1, 1);
  EXPECT_STREQ(fake_calls(), "cuCtxGetId\ncuCtxGetCurrent\ncuCtxGetCurrent\ncuStreamIsCapturing\ncuLaunchKernel\n");
}

TEST_F(Launch, WorksFromManyThreadsWithNoContext) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int j = 0; j < 50; ++j) launch(stream, {.shmem_size = 64 << 10}, fill, out, 1, j);
    });
  }
  threads.clear();
  EXPECT_EQ(fake_last_launch()->count, 200);
  fake_reset();
  std::jthread([&] { launch(stream, one, fill, out, 1, 1); }).join();
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuCtxGetId")));
}

TEST_F(Launch, ANumberPassesOnlyForAStructThatItCouldFill) {
  const Kernel take = kernel(gpu, R"(struct Pair { int a; float b; }; struct Time { double seconds; };
                                    __global__ void take(Pair, Time, int2) {})",
                             "take");
  const std::uint64_t bits = std::uint64_t{7} << 32;
  launch(stream, one, take, bits, 2.5, bits);
  EXPECT_EQ(received<double>(8), 2.5);
  EXPECT_EQ(received<int>(20), 7);
  EXPECT_ERROR(launch(stream, one, take, 2.5, 2.5, bits), TypeError, "not the float64 2.5; it has several members");
  EXPECT_ERROR(launch(stream, one, take, out, 2.5, bits), TypeError, "must be Pair, not a pointer");
  EXPECT_ERROR(launch(stream, one, take, bits, 2.5, std::int64_t{1}), TypeError, "argument 3 must be int2");
}

TEST_F(Launch, FindsKernelsOrListsThem) {
  EXPECT_EQ(Kernel(code, "scale<double>").signature().string(), "scale<double>(double*, double)");
  EXPECT_EQ(Kernel(code, "twice(float)").signature().string(), "twice(float)");
  EXPECT_ERROR(Kernel(code, "twice"), CudaError, "several kernels are named \"twice\"");
  EXPECT_ERROR(Kernel(code, "fil"), CudaError,
               "CUDA_ERROR_NOT_FOUND: no kernel \"fil\" in this code; it has: bounded, fill, mixed, scale<double>");
  EXPECT_ERROR(kernel(gpu, kSource, "fil"), CudaError, "no kernel \"fil\" in this code; it has: bounded, fill");
  EXPECT_ERROR(kernel(gpu, kSource, "scale<flot>"), CompileError, "flot");
  EXPECT_THAT(message_of<CompileError>([&] { kernel(gpu, kSource, "scale<flot>"); }), Not(HasSubstr("these kernels")));
  EXPECT_ERROR(kernel(gpu, kSource, "scal<float>"), CompileError, "these kernels: bounded, fill, mixed, scale<...>");
  EXPECT_ERROR(kernel(gpu, "template <int> __global__ void only() {}", "one"), CudaError, "it has: only<...>");
}

TEST_F(Launch, SaysWhichGpuCodeWasBuiltFor) {
  EXPECT_ERROR(kernel(gpu, kSource, "fill", {.arch = "sm_80"}), CudaError,
               "built for sm_80, and GPU 0 (Fake GPU 0) is sm_90");
}

TEST_F(Launch, AKernelKeepsItsCodeLoadedAndCanBeBorrowed) {
  const Kernel scale = kernel(gpu, kSource, "scale<float>");
  const Kernel borrowed = Kernel::borrow(scale.handle());
  EXPECT_EQ(borrowed, scale);
  launch(stream, one, borrowed, out, 3);
  EXPECT_EQ(received<float>(8), 3.0F);
  EXPECT_EQ(Kernel::borrow(fill.handle()).signature().string(), "fill(float*, float, int)");
  EXPECT_EQ(Kernel::borrow(fill.handle(), code).signature().string(), "fill(float*, float, int)");
}

TEST_F(Launch, DisownedCodeIsLeftForItsTakerToUnload) {
  CUlibrary library = ObjectCode(CodeType::cubin, code.code()).disown_handle();
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuLibraryUnload")));
  EXPECT_EQ(reinterpret_cast<CUresult (*)(CUlibrary)>(api::driver_symbol("cuLibraryUnload", 12000))(library), 0);
}

TEST_F(Launch, TakesMoreArgumentsThanFitOnTheStack) {
  std::string source = "__global__ void many(int";
  std::vector<Argument> arguments{to_argument(0)};
  for (int i = 1; i < 300; ++i) {
    source += ", int";
    arguments.push_back(to_argument(i));
  }
  launch_with(stream.ref(), one, kernel(gpu, source + ") {}", "many"), arguments);
  EXPECT_EQ(received<int>(299 * sizeof(int)), 299);
}

}  // namespace
}  // namespace cupola
