// Interrupts, faults and callbacks, as scripted on the test driver.

#include <cuda.h>

#include <atomic>

#include "cupola/runtime/host_callback.hpp"
#include "cupola/support/host.hpp"
#include "hardening/scene.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

std::atomic<bool> pressed;

// Before any thread starts.
[[maybe_unused]] const bool hooked = [] {
  set_host_hooks({.check_interrupt = [] {
    if (pressed) throw StateError("interrupted");
  }});
  return true;
}();

/// Ctrl-C, as the library sees it.
struct Interrupting {
  Interrupting() { pressed = true; }
  ~Interrupting() { pressed = false; }
};

constexpr const char* kSlowSource = R"(
extern "C" __global__ void churn(double* x) {
  #pragma unroll
  for (int i = 0; i < 40; ++i) x[i] = sin(x[i + 1]) * pow(x[i], i + 0.5);
})";

TEST(Interrupt, EndsACompileAndTheNextOneWorks) {
  const Program program(kSlowSource, {.arch = "sm_90", .no_cache = true});
  {
    const Interrupting ctrl_c;
    EXPECT_ERROR(Program(kSlowSource, program.options()).compile(), StateError, "interrupted");
    EXPECT_ERROR(program.compile_fatbin({"sm_80", "sm_90"}), StateError, "interrupted");
  }
  EXPECT_THAT(program.compile().kernels(), testing::ElementsAre("churn"));
}

TEST(Interrupt, EndsALinkAndALaterCallHasItsResult) {
  const Linker linker({Program(kSlowSource, {.arch = "sm_90"}).compile(CodeType::ltoir)},
                      {.arch = "sm_90", .no_cache = true});
  {
    const Interrupting ctrl_c;
    EXPECT_ERROR(linker.link(), StateError, "interrupted");
  }
  EXPECT_THAT(linker.link().kernels(), testing::ElementsAre("churn"));
}

TEST(Fault, EveryErrorSaysThatTheContextIsLostAndDestructorsAreQuiet) {
  for (const CUresult status : {CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_ASSERT, CUDA_ERROR_ECC_UNCORRECTABLE,
                                CUDA_ERROR_CONTAINED, CUDA_ERROR_TENSOR_MEMORY_LEAK}) {
    testing::internal::CaptureStderr();
    {
      const Scene scene;
      const Graph graph(scene.definition());
      graph.launch(scene.stream);
      fake_fault(status);
      const char* advice = "The context is lost, so restart the process";
      EXPECT_ERROR(scene.stream.sync(), CudaError, advice);
      EXPECT_ERROR(scene.count(scene.stream), CudaError, advice);
      EXPECT_ERROR(allocate(4, scene.stream), CudaError, advice);
      EXPECT_ERROR(graph.launch(scene.stream), CudaError, advice);
      EXPECT_ERROR(scene.definition(), CudaError, advice);
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
    fake_reset();
  }
}

class Callbacks : public FakeDriverTest {};

TEST_F(Callbacks, WhatOneDropsIsFreedLater) {
  const Scene scene;
  auto buffer = std::make_shared<Buffer>(allocate(4, scene.stream));
  const std::weak_ptr<Buffer> watched = buffer;
  Graph(scene.definition([&] {
    HostCallback::drop(std::move(buffer));
    EXPECT_FALSE(watched.expired());
  })).launch(scene.stream);
  scene.stream.sync();
  EXPECT_TRUE(watched.expired());
}

}  // namespace
}  // namespace cupola
