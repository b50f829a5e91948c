#include <thread>

#include "api/driver_green.hpp"
#include "cupola/runtime/resources.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

class GreenContext : public FakeDriverTest {
 protected:
  Context make(unsigned count) const { return gpu.create_context({{all.split({{count}}).groups[0]}}); }

  Device gpu{0};
  SMResource all = gpu.resources().sm();
};

TEST_F(GreenContext, SplitsIntoGroupsAndARemainder) {
  const auto [groups, rest] = all.split({{16}, {.count = 10, .coscheduled = 2}, {}});
  ASSERT_EQ(groups.size(), 3);
  EXPECT_EQ(groups[0].sm_count(), 16);
  EXPECT_EQ(groups[1].coscheduled_alignment(), 2);
  EXPECT_EQ(groups[2].sm_count(), 104);
  EXPECT_EQ(rest.sm_count(), 2);
  EXPECT_EQ(gpu.create_context({{groups[0], rest}}).resources().sm().sm_count(), 18);
}

TEST_F(GreenContext, SaysWhyASplitOrAContextCannotBeMade) {
  EXPECT_ERROR(all.split({{12}}), CudaError, "cannot split 132 SMs into groups of 12");
  EXPECT_ERROR(all.split({}), ValueError, "at least one group");
  EXPECT_ERROR(all.split({{16}}).groups[0].split({{8}}), CudaError, "make a context of them first");
  EXPECT_ERROR(gpu.create_context({}), ValueError, "needs resources");
  EXPECT_ERROR(gpu.create_context({{all.split({{16}}, true).groups[0]}}), ValueError, "dry-run");
  EXPECT_ERROR(gpu.create_context({{all.split({{.count = 132, .backfill = true}}).remainder}}), ValueError, "no SMs");
  EXPECT_ERROR(Device(1).create_context({{all}}), ValueError, "of GPU 0 cannot make a context on GPU 1");
  EXPECT_ERROR(make(8).create_stream({.nonblocking = false}), ValueError, "non-blocking");
  fake_fail("cuCtxFromGreenCtx", CUDA_ERROR_UNKNOWN, 0);
  EXPECT_ERROR(make(8), CudaError, "CUDA_ERROR_UNKNOWN");
}

TEST_F(GreenContext, LivesAsLongAsItsStreamsEvenBorrowedOnes) {
  Stream stream = make(24).create_stream();
  const Context found = Stream::borrow(stream.handle()).context();
  EXPECT_EQ(stream.resources().sm().sm_count(), 24);
  stream.close();
  EXPECT_STREQ(fake_ledger(), "green context: 1");
  EXPECT_TRUE(found.is_green());
  EXPECT_FALSE(gpu.context().is_green());
}

TEST_F(GreenContext, LivesWhileItIsCurrent) {
  std::thread([&] {
    gpu.set_current(make(8));
    EXPECT_EQ(gpu.create_stream().resources().sm().sm_count(), 8);
    gpu.set_current();
    EXPECT_STREQ(fake_ledger(), "");
    gpu.set_current(make(8));
  }).join();
}

TEST_F(GreenContext, AnotherLibrarysIsRecognised) {
  CUdevResource resource = *all.handle();
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUcontext handle = nullptr;
  api::cuDevResourceGenerateDesc(&description, &resource, 1);
  api::cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  api::cuCtxFromGreenCtx(&handle, green);
  EXPECT_EQ(Context::borrow(handle).green_handle(), green);
  api::cuGreenCtxDestroy(green);
}

TEST_F(GreenContext, TakesWorkqueueSettings) {
  const WorkqueueResource usual = gpu.resources().workqueue();
  WorkqueueResource mine = usual;
  mine.configure({.sharing_scope = WorkqueueScope::green_ctx_balanced});
  mine.configure({.concurrency_limit = 2});
  EXPECT_ERROR(mine.configure({.concurrency_limit = 0}), ValueError, "at least 1");
  const WorkqueueResource given = gpu.create_context({{all, mine}}).resources().workqueue();
  EXPECT_EQ(given.sharing_scope(), WorkqueueScope::green_ctx_balanced);
  EXPECT_EQ(given.concurrency_limit(), 2);
  EXPECT_EQ(usual.concurrency_limit(), 8);
}

}  // namespace
}  // namespace cupola
