#include <array>
#include <thread>

#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "cupola/graph/host_launch.hpp"
#include "cupola/memory/graph_resource.hpp"
#include "gpu/gpu_test.hpp"

namespace cupola {
namespace {

constexpr const char* kSource = R"(
extern "C" __device__ void cudaGraphSetConditional(cudaGraphConditionalHandle, unsigned);
extern "C" __global__ void add(int* total, int amount) { atomicAdd(total, amount); }
extern "C" __global__ void below(cudaGraphConditionalHandle handle, const int* total, int limit) {
  cudaGraphSetConditional(handle, *total < limit);
}
)";

constexpr const char* kLauncher = R"(
#include <cuda_device_runtime_api.h>
extern "C" __global__ void start(cudaGraphExec_t graph) { cudaGraphLaunch(graph, cudaStreamGraphTailLaunch); }
)";

class GraphOnGpu : public GpuTest {
 protected:
  Buffer zeroed() const {
    Buffer total = allocate(sizeof(int), stream());
    total.fill(0, stream());
    return total;
  }
  int read(const Buffer& total) const {
    std::array<int, 1> value{};
    total.copy_to(value, stream());
    return value[0];
  }
};

TEST_F(GraphOnGpu, ALoopRunsUntilAKernelEndsIt) {
  const Kernel add = kernel(gpu(), kSource, "add");
  const Kernel below = kernel(gpu(), kSource, "below");
  const Buffer total = zeroed();
  const GraphBuilder builder(stream());
  builder.capture([&] {
    const GraphCondition again = builder.create_condition(1);
    const GraphBuilder body = builder.while_loop(again);
    body.capture([&] {
      launch(body, {}, add, total, 7);
      launch(body, {}, below, again, total, 100);
    });
  });
  builder.complete().launch(stream());
  EXPECT_EQ(read(total), 105);
}

TEST_F(GraphOnGpu, EveryKindOfLaunchWorksFromAThreadWithNoContext) {
  const Kernel add = kernel(gpu(), kSource, "add");
  const Buffer total = zeroed();
  launch(stream(), {}, add, total, 1);
  bool called = false;
  std::jthread([&] {
    launch(stream(), {.is_cooperative = true}, add, total, 10);
    launch(stream(), {.programmatic_stream_serialization = true}, add, total, 100);
    launch(stream(), {.shmem_size = 50 << 10}, add, total, 1000);
    const GraphBuilder builder(stream());
    builder.capture([&] {
      Buffer inner = std::make_shared<GraphMemoryResource>(gpu())->allocate(sizeof(int), stream());
      inner.copy_from(total, stream());
      launch(stream(), {}, add, inner, 10000);
      total.copy_from(inner, stream());
      inner.close();
      builder.add(node::callback([&] { called = true; }));
    });
    builder.complete().launch(stream());
    EXPECT_FALSE(Context::current());
  }).join();
  EXPECT_EQ(read(total), 11111);
  EXPECT_TRUE(called);
}

TEST_F(GraphOnGpu, TheOldGraphRunsAfterAFailedUpdate) {
  const Kernel add = kernel(gpu(), kSource, "add");
  const Buffer total = zeroed();
  const auto adding = [&](int times, int amount) {
    return capture_graph(stream(), [&] {
      for (int i = 0; i < times; ++i) launch(stream(), {}, add, total, amount);
    });
  };
  const Graph graph(adding(2, 1));
  EXPECT_ERROR(graph.update(adding(3, 10)), GraphUpdateError, "2 nodes against 3");
  graph.launch(stream());
  EXPECT_EQ(graph.update_or_instantiate(adding(2, 10)), GraphUpdateOutcome::updated);
  graph.launch(stream());
  EXPECT_EQ(graph.update_or_instantiate(adding(3, 100)), GraphUpdateOutcome::reinstantiated);
  graph.launch(stream());
  EXPECT_EQ(read(total), 322);
}

TEST_F(GraphOnGpu, AKernelLaunchesAGraphThatOnlyItsOwnGraphKeeps) {
  if (is_emulated()) GTEST_SKIP() << "the emulated GPU launches nothing from a kernel";
  const Buffer total = zeroed();
  const GraphDefinition outer(gpu());
  {
    const GraphDefinition inner(gpu());
    inner.add(node::launch({}, kernel(gpu(), kSource, "add"), total, 5));
    const Graph on_device(inner, {.upload_stream = stream(), .device_launch = true});
    outer.add(node::launch({}, kernel(gpu(), kLauncher, "start"), on_device));
  }
  Graph(outer).launch(stream());
  EXPECT_EQ(read(total), 5);
}

TEST_F(GraphOnGpu, ACallOnTheHostRunsInItsStreamsOrderAndIsThenDropped) {
  const auto order = std::make_shared<std::vector<int>>();
  for (const int turn : {1, 2}) host_launch(stream(), node::callback([order, turn] { order->push_back(turn); }));
  int to = 0, from = 7;
  HostCopy copy{&to, &from, sizeof to};
  host_launch(stream(), {copy_on_host, &copy});
  stream().sync();
  EXPECT_THAT(*order, testing::ElementsAre(1, 2));
  EXPECT_EQ(order.use_count(), 1);
  EXPECT_EQ(to, 7);
}

}  // namespace
}  // namespace cupola
