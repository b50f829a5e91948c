#pragma once

// The emulated GPU's driver, called as a program that links libcuda would call it.

#include <cuda.h>
#include <gmock/gmock.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "cupola/compiler/program.hpp"
#include "driver/exports.h"

#define EXPECT_OK(call) EXPECT_EQ(call, CUDA_SUCCESS) << cupola_emulator_explain(CUDA_ERROR_LAUNCH_FAILED)

namespace cupola {

using testing::HasSubstr;
using Ints = std::vector<int>;

/// Each test has a context of its own, whose end also ends any fault.
class DriverTest : public testing::Test {
 protected:
  DriverTest() {
    EXPECT_OK(cuInit(0));
    EXPECT_OK(cuCtxCreate(&context, nullptr, 0, 0));
    EXPECT_OK(cuModuleLoadData(&module, ptx().c_str()));
    EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    EXPECT_OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
  }
  ~DriverTest() override {
    open_gate();
    EXPECT_STREQ(cupola_emulator_finish(), "");
    EXPECT_OK(cuCtxDestroy(context));
  }

  static const std::string& ptx() {
    static const std::string text = Program(R"(
      extern "C" __device__ void cudaGraphSetConditional(cudaGraphConditionalHandle, unsigned);
      __device__ int counter = 5;
      __constant__ int factor;
      extern "C" __global__ void add(int* x, int amount) { x[threadIdx.x] += amount; }
      extern "C" __global__ void count() { counter *= factor; }
      extern "C" __global__ void wait_for(volatile int* flag) { while (!*flag) {} }
      extern "C" __global__ void endless(int* x) { for (;;) atomicAdd(x, 1); }
      extern "C" __global__ void below(cudaGraphConditionalHandle handle, int* x, int limit) {
        cudaGraphSetConditional(handle, *x < limit);
      }
      extern "C" __global__ void fetch(float* out, cudaTextureObject_t texture) { *out = tex2D<float>(texture, 1, 1); }
    )",
                                            {.arch = "sm_80"})
                                        .compile(CodeType::ptx)
                                        .code();
    return text;
  }

  CUfunction function(const char* name) const {
    CUfunction result = nullptr;
    EXPECT_OK(cuModuleGetFunction(&result, module, name));
    return result;
  }

  template <class... Args>
  CUresult launch(CUstream where, const char* name, unsigned threads, Args... args) const {
    void* pointers[] = {&args..., nullptr};
    return cuLaunchKernel(function(name), 1, 1, 1, threads, 1, 1, 0, where, pointers, nullptr);
  }

  static CUdeviceptr holding(const Ints& values) {
    CUdeviceptr address = 0;
    EXPECT_OK(cuMemAlloc(&address, values.size() * sizeof(int)));
    EXPECT_OK(cuMemcpyHtoD(address, values.data(), values.size() * sizeof(int)));
    return address;
  }

  /// After all of the context's work.
  static Ints read(CUdeviceptr address, std::size_t count = 1) {
    Ints values(count);
    EXPECT_OK(cuCtxSynchronize());
    EXPECT_OK(cuMemcpyDtoH(values.data(), address, count * sizeof(int)));
    return values;
  }

  static CUevent record(CUstream where) {
    CUevent event = nullptr;
    EXPECT_OK(cuEventCreate(&event, 0));
    EXPECT_OK(cuEventRecord(event, where));
    return event;
  }

  /// Holds up the stream until `open_gate`.
  void close_gate(CUstream where) {
    const auto wait = [](void* gate) {
      while (!*static_cast<std::atomic<bool>*>(gate)) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
    EXPECT_OK(cuLaunchHostFunc(where, wait, &is_open_));
  }
  void open_gate() { is_open_ = true; }

  /// The report of the fault that the next sync must give.
  static std::string report(CUresult expected) {
    EXPECT_EQ(cuCtxSynchronize(), expected);
    return cupola_emulator_explain(expected);
  }

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUstream stream = nullptr;
  CUstream other = nullptr;

 private:
  std::atomic<bool> is_open_ = false;
};

}  // namespace cupola
