#include <cudaTypedefs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "driver_test.hpp"

namespace cupola {
namespace {

using Streams = DriverTest;

TEST_F(Streams, TheDevicesSayThatTheyAreEmulated) {
  char name[64];
  int count = 0;
  int major = 0;
  EXPECT_OK(cuDeviceGetCount(&count));
  EXPECT_OK(cuDeviceGetName(name, sizeof name, 1));
  EXPECT_OK(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 1));
  EXPECT_EQ(count, 2);
  EXPECT_STREQ(name, "Cupola emulated GPU");
  EXPECT_EQ(major, 8);
  EXPECT_EQ(cuDeviceGetName(name, sizeof name, 2), CUDA_ERROR_INVALID_DEVICE);
}

TEST_F(Streams, FunctionsAreFoundByVersionAndUnknownOnesRefusedByName) {
  void* address = nullptr;
  CUdevice device = -1;
  EXPECT_OK(cuGetProcAddress("cuCtxGetDevice", &address, 13000, 0, nullptr));
  EXPECT_OK(reinterpret_cast<PFN_cuCtxGetDevice_v13000>(address)(&device, context));
  EXPECT_EQ(device, 0);
  EXPECT_OK(cuGetProcAddress("cuMemGetMemPool", &address, 12040, 0, nullptr));
  EXPECT_EQ(address, nullptr);
  EXPECT_EQ(cuMulticastAddDevice(0, 0), CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_THAT(cupola_emulator_explain(CUDA_ERROR_NOT_SUPPORTED), HasSubstr("cuMulticastAddDevice"));
}

TEST_F(Streams, OneGoesOnWhileAnotherIsHeldUp) {
  const CUdeviceptr x = holding({1});
  const CUdeviceptr y = holding({1});
  close_gate(stream);
  EXPECT_OK(launch(stream, "add", 1, x, 1));
  CUevent event = record(stream);
  EXPECT_OK(launch(other, "add", 1, y, 2));
  EXPECT_OK(cuStreamSynchronize(other));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(cuEventQuery(event), CUDA_ERROR_NOT_READY);
  EXPECT_OK(cuStreamWaitEvent(other, event, 0));
  EXPECT_OK(cuMemcpyDtoDAsync(y, x, sizeof(int), other));
  EXPECT_EQ(cuStreamQuery(other), CUDA_ERROR_NOT_READY);
  open_gate();
  EXPECT_EQ(read(y), Ints{2});
}

TEST_F(Streams, TheLegacyStreamWaitsOnlyForBlockingOnes) {
  CUstream blocking = nullptr;
  EXPECT_OK(cuStreamCreate(&blocking, 0));
  close_gate(stream);
  EXPECT_OK(cuStreamSynchronize(nullptr));
  close_gate(blocking);
  EXPECT_OK(cuStreamDestroy(blocking));
  EXPECT_EQ(cuEventQuery(record(CU_STREAM_PER_THREAD)), CUDA_SUCCESS);
  EXPECT_EQ(cuEventQuery(record(nullptr)), CUDA_ERROR_NOT_READY);
  EXPECT_EQ(cuEventQuery(record(CU_STREAM_PER_THREAD)), CUDA_ERROR_NOT_READY);
}

TEST_F(Streams, ANullStreamIsTheThreadsOwnForFunctionsThatWereLookedUpSo) {
  void* address = nullptr;
  EXPECT_OK(cuGetProcAddress("cuStreamGetId", &address, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, nullptr));
  unsigned long long ids[3];
  EXPECT_OK(reinterpret_cast<PFN_cuStreamGetId_v12000>(address)(nullptr, &ids[0]));
  EXPECT_OK(cuStreamGetId(CU_STREAM_PER_THREAD, &ids[1]));
  EXPECT_OK(cuStreamGetId(nullptr, &ids[2]));
  EXPECT_EQ(ids[0], ids[1]);
  EXPECT_NE(ids[0], ids[2]);
}

TEST_F(Streams, AKernelCanWaitForTheHost) {
  void* flag = nullptr;
  EXPECT_OK(cuMemAllocHost(&flag, sizeof(int)));
  const std::atomic_ref value(*static_cast<int*>(flag));
  value = 0;
  EXPECT_OK(launch(stream, "wait_for", 1, flag));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  value = 1;
  EXPECT_OK(cuStreamSynchronize(stream));
}

TEST_F(Streams, UnorderedUsesAreReportedEvenWhenTheyDoNotOverlapInTime) {
  const CUdeviceptr x = holding({1});
  EXPECT_OK(launch(stream, "add", 1, x, 1));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_OK(cuMemsetD32Async(x, 0, 1, other));
  EXPECT_THAT(report(CUDA_ERROR_LAUNCH_FAILED), HasSubstr("with nothing to order them"));
}

TEST_F(Streams, EachWayOfOrderingCounts) {
  const CUdeviceptr x = holding({0});
  const CUdeviceptr flag = holding({0});
  const std::function<void()> ways[] = {
      [&] { cuStreamWaitEvent(other, record(stream), 0); },
      [&] { cuStreamSynchronize(stream); },
      [&] { cuEventSynchronize(record(stream)); },
      [&] { cuCtxSynchronize(); },
      [&] { cuMemFree(holding({0})); },
      [&] { cuCtxWaitEvent(context, record(stream)); },
      [&] {
        while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) std::this_thread::yield();
      },
      [&] {
        cuStreamWaitValue32(other, flag, 1, CU_STREAM_WAIT_VALUE_EQ);
        cuStreamWriteValue32(stream, flag, 1, 0);
      },
      [&] {
        static std::atomic<bool> called;
        cuLaunchHostFunc(stream, [](void* /*unused*/) { called = true; }, nullptr);
        while (!called) std::this_thread::yield();
      },
  };
  int total = 0;
  for (const auto& order : ways) {
    EXPECT_OK(launch(stream, "add", 1, x, 1));
    order();
    EXPECT_OK(launch(other, "add", 1, x, 1));
    EXPECT_EQ(read(x), Ints{total += 2});
  }
}

TEST_F(Streams, ANewStreamIsNotOrderedAfterADestroyedOne) {
  const CUdeviceptr x = holding({1});
  EXPECT_OK(cuMemsetD32Async(x, 0, 1, stream));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_OK(cuStreamDestroy(stream));
  EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  EXPECT_OK(cuMemsetD32Async(x, 1, 1, stream));
  EXPECT_THAT(report(CUDA_ERROR_LAUNCH_FAILED), HasSubstr("two streams"));
}

TEST_F(Streams, AFaultDropsLaterWorkAndSticks) {
  CUdeviceptr x = holding({1});
  bool called = false;
  CUresult told = CUDA_SUCCESS;
  EXPECT_OK(launch(stream, "add", 2, x, 1));
  EXPECT_OK(cuLaunchHostFunc(stream, [](void* flag) { *static_cast<bool*>(flag) = true; }, &called));
  const auto tell = [](CUstream, CUresult status, void* out) { *static_cast<CUresult*>(out) = status; };
  EXPECT_OK(cuStreamAddCallback(stream, tell, &told, 0));
  EXPECT_THAT(report(CUDA_ERROR_ILLEGAL_ADDRESS), testing::AllOf(HasSubstr("add"), HasSubstr("thread (1, 0, 0)")));
  EXPECT_FALSE(called);
  EXPECT_EQ(told, CUDA_ERROR_ILLEGAL_ADDRESS);
  EXPECT_EQ(cuMemAlloc(&x, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
  cupola_emulator_clear_fault();
  EXPECT_EQ(read(holding({7})), Ints{7});
}

TEST_F(Streams, AHostFunctionMayNotCallTheDriver) {
  CUresult status = CUDA_SUCCESS;
  EXPECT_OK(cuLaunchHostFunc(stream, [](void* out) { *static_cast<CUresult*>(out) = cuCtxSynchronize(); }, &status));
  EXPECT_OK(cuStreamSynchronize(stream));
  EXPECT_EQ(status, CUDA_ERROR_NOT_PERMITTED);
}

TEST_F(Streams, CtrlCStopsAnEndlessKernelAndReachesTheProgram) {
  static std::atomic<bool> handled;
  const auto before = std::signal(SIGINT, [](int /*number*/) { handled = true; });
  EXPECT_OK(launch(stream, "endless", 1, holding({0})));
  CUresult status = CUDA_ERROR_NOT_READY;
  for (; status == CUDA_ERROR_NOT_READY; status = cuStreamQuery(stream)) {
    std::raise(SIGINT);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  EXPECT_EQ(status, CUDA_ERROR_LAUNCH_TIMEOUT);
  EXPECT_TRUE(handled);
  std::signal(SIGINT, before);
}

TEST_F(Streams, AForkedChildIsRefusedAndExitsUnderARunningKernel) {
  EXPECT_OK(launch(stream, "endless", 1, holding({0})));
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(cuStreamSynchronize(stream));
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
  cupola_emulator_clear_fault();
}

TEST_F(Streams, AProcessExitsUnderAnEndlessKernel) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [&] {
    launch(stream, "endless", 1, holding({0}));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    std::exit(7);
  };
  EXPECT_EXIT(leave(), testing::ExitedWithCode(7), "^$");
}

}  // namespace
}  // namespace cupola
