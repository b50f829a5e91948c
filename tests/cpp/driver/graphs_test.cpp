#include "driver_test.hpp"

namespace cupola {
namespace {

class Graphs : public DriverTest {
 protected:
  CUgraph capture(const std::function<void()>& work) const {
    CUgraph graph = nullptr;
    EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    work();
    EXPECT_OK(cuStreamEndCapture(stream, &graph));
    return graph;
  }

  static CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec exec = nullptr;
    EXPECT_OK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
  }

  /// Adds to `left` and to `right`, side by side.
  CUgraphExec forked(CUdeviceptr left, CUdeviceptr right) const {
    return instantiate(capture([&] {
      EXPECT_OK(cuStreamWaitEvent(other, record(stream), 0));
      EXPECT_OK(launch(stream, "add", 1, left, 1));
      EXPECT_OK(launch(other, "add", 1, right, 2));
      EXPECT_OK(cuStreamWaitEvent(stream, record(other), 0));
    }));
  }
};

TEST_F(Graphs, LaunchesOfOneInstanceFollowEachOtherOnAnyStream) {
  const CUdeviceptr x = holding({0, 0});
  CUgraphExec exec = forked(x, x + sizeof(int));
  close_gate(stream);
  for (CUstream where : {stream, other, stream}) EXPECT_OK(cuGraphLaunch(exec, where));
  EXPECT_EQ(cuStreamQuery(other), CUDA_ERROR_NOT_READY);
  open_gate();
  EXPECT_EQ(read(x, 2), (Ints{3, 6}));
}

TEST_F(Graphs, BranchesThatShareBytesAreReported) {
  const CUdeviceptr x = holding({0});
  EXPECT_OK(cuGraphLaunch(forked(x, x), stream));
  EXPECT_THAT(report(CUDA_ERROR_LAUNCH_FAILED), HasSubstr("branch 2 of a graph"));
}

TEST_F(Graphs, AnUpdateLeavesQueuedLaunchesAsTheyWere) {
  const CUdeviceptr x = holding({0});
  const auto adding = [&](int amount) { return capture([&] { EXPECT_OK(launch(stream, "add", 1, x, amount)); }); };
  CUgraphExec exec = instantiate(adding(1));
  close_gate(other);
  EXPECT_OK(cuGraphLaunch(exec, other));
  CUgraphExecUpdateResultInfo info{};
  EXPECT_OK(cuGraphExecUpdate(exec, adding(10), &info));
  EXPECT_OK(cuGraphLaunch(exec, other));
  EXPECT_EQ(cuGraphExecUpdate(exec, capture([] {}), &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  EXPECT_EQ(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
  EXPECT_OK(cuGraphExecDestroy(exec));
  open_gate();
  EXPECT_EQ(read(x), Ints{11});
}

TEST_F(Graphs, ALoopRunsUntilAKernelEndsIt) {
  const CUdeviceptr x = holding({0});
  CUgraph graph = nullptr;
  CUgraphNode node = nullptr;
  CUgraphNodeParams params{CU_GRAPH_NODE_TYPE_CONDITIONAL};
  params.conditional = {0, CU_GRAPH_COND_TYPE_WHILE, 1, nullptr, context};
  EXPECT_OK(cuGraphCreate(&graph, 0));
  EXPECT_OK(
      cuGraphConditionalHandleCreate(&params.conditional.handle, graph, context, 1, CU_GRAPH_COND_ASSIGN_DEFAULT));
  EXPECT_OK(cuGraphAddNode(&node, graph, nullptr, nullptr, 0, &params));
  CUgraph body = params.conditional.phGraph_out[0];
  EXPECT_OK(cuStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_OK(launch(stream, "add", 1, x, 7));
  EXPECT_OK(launch(stream, "below", 1, params.conditional.handle, x, 100));
  EXPECT_OK(cuStreamEndCapture(stream, &body));
  CUgraphExec exec = instantiate(graph);
  EXPECT_OK(cuGraphLaunch(exec, stream));
  EXPECT_OK(cuGraphLaunch(exec, stream));
  EXPECT_EQ(read(x), Ints{112});
}

TEST_F(Graphs, ItsMemoryLastsFromALaunchToAFree) {
  CUdeviceptr x = 0;
  CUgraphExec exec = instantiate(capture([&] {
    EXPECT_OK(cuMemAllocAsync(&x, sizeof(int), stream));
    EXPECT_OK(cuMemsetD32Async(x, 4, 1, stream));
  }));
  for (int round = 0; round < 2; ++round) {
    EXPECT_OK(cuGraphLaunch(exec, stream));
    EXPECT_EQ(cuGraphLaunch(exec, stream), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(read(x), Ints{4});
    EXPECT_OK(cuMemFreeAsync(x, stream));
  }
  EXPECT_OK(launch(stream, "add", 1, x, 1));
  EXPECT_THAT(report(CUDA_ERROR_ILLEGAL_ADDRESS), HasSubstr("freed"));
}

TEST_F(Graphs, AUserObjectLastsUntilTheLastLaunchIsOver) {
  std::atomic<bool> is_destroyed = false;
  CUuserObject object = nullptr;
  const auto destroy = [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; };
  EXPECT_OK(cuUserObjectCreate(&object, &is_destroyed, destroy, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  CUgraph graph = capture([&] { close_gate(stream); });
  EXPECT_OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
  CUgraphExec exec = instantiate(graph);
  EXPECT_OK(cuGraphLaunch(exec, stream));
  EXPECT_OK(cuGraphDestroy(graph));
  EXPECT_OK(cuGraphExecDestroy(exec));
  EXPECT_FALSE(is_destroyed);
  open_gate();
  cupola_emulator_finish();
  EXPECT_TRUE(is_destroyed);
}

TEST_F(Graphs, ACapturesModeDecidesWhichThreadsMayAllocate) {
  const auto allocates = [&] {
    CUdeviceptr x = 0;
    cuCtxSetCurrent(context);
    return cuMemAlloc(&x, 4) == CUDA_SUCCESS;
  };
  const auto is_allowed = [&](CUstreamCaptureMode mode, bool on_another_thread) {
    bool result = false;
    CUgraph graph = nullptr;
    EXPECT_OK(cuStreamBeginCapture(stream, mode));
    on_another_thread ? std::thread([&] { result = allocates(); }).join() : void(result = allocates());
    EXPECT_EQ(cuStreamEndCapture(stream, &graph), result ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return result;
  };
  EXPECT_FALSE(is_allowed(CU_STREAM_CAPTURE_MODE_GLOBAL, true));
  EXPECT_TRUE(is_allowed(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, true));
  EXPECT_FALSE(is_allowed(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, false));
  EXPECT_TRUE(is_allowed(CU_STREAM_CAPTURE_MODE_RELAXED, false));
}

TEST_F(Graphs, ABranchThatIsNotJoinedFailsTheCapture) {
  CUgraph graph = nullptr;
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  EXPECT_OK(cuStreamWaitEvent(other, record(stream), 0));
  EXPECT_OK(launch(other, "count", 1));
  EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  EXPECT_OK(cuStreamSynchronize(other));
}

}  // namespace
}  // namespace cupola
