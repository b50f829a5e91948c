#include <random>

#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "cupola/memory/pool.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

class GraphOwnership : public FakeDriverTest {
 protected:
  ~GraphOwnership() override { release_queued(); }

  const Device gpu{0};
  const Stream stream = gpu.create_stream();
  const Kernel pair = kernel(gpu, "__global__ void pair(void*, void*) {}", "pair");
};

TEST_F(GraphOwnership, ABufferLivesExactlyAsLongAsTheLastNodeThatUsesIt) {
  constexpr std::size_t kBuffers = 70;
  constexpr std::size_t kLaunches = 400;
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  std::vector<Buffer> buffers;
  std::vector<std::weak_ptr<BufferState>> watches;
  while (buffers.size() < kBuffers) watches.emplace_back(buffers.emplace_back(allocate(4, stream)).share());

  std::vector<std::pair<std::size_t, std::size_t>> used;
  std::vector<int> users(kBuffers);
  const GraphDefinition graph = capture_graph(stream, [&] {
    while (used.size() < kLaunches) {
      // At first many nodes share each buffer, and then few do.
      const std::size_t range = used.size() < kLaunches / 2 ? 3 : kBuffers;
      const auto [a, b] = used.emplace_back(random() % range, random() % range);
      ++users[a], ++users[b];
      launch({}, pair, buffers[a], buffers[b]);
    }
  });
  buffers.clear();

  const std::vector<GraphNode> nodes = graph.nodes();
  ASSERT_EQ(nodes.size(), kLaunches);
  for (std::size_t step = 0; step < kLaunches; ++step) {
    const std::size_t index = step * 7 % kLaunches;
    nodes[index].destroy();
    --users[used[index].first], --users[used[index].second];
    release_queued();
    for (std::size_t i = 0; i < kBuffers; ++i) ASSERT_EQ(watches[i].expired(), users[i] == 0) << step << ' ' << i;
  }
}

TEST_F(GraphOwnership, AClosedBufferStaysWithTheGraph) {
  Buffer during = allocate(4, stream);
  Buffer after = allocate(4, stream);
  const std::weak_ptr<BufferState> first = during.share();
  const std::weak_ptr<BufferState> second = after.share();
  std::optional<Graph> graph(capture_graph(stream, [&] {
    for (int i = 0; i < 3; ++i) launch({}, pair, during, after);
    during.close();
  }));
  after.close();
  graph->launch(stream);
  EXPECT_FALSE(first.expired() || second.expired());
  graph.reset();
  stream.sync();
  EXPECT_TRUE(first.expired() && second.expired());
}

TEST_F(GraphOwnership, UserObjectsAreAttachedOnlyOnceTheHandleIsGivenOut) {
  const Buffer buffer = allocate(4, stream);
  const GraphDefinition graph = capture_graph(stream, [&] { launch({}, pair, buffer, buffer); });
  graph.add(node::launch({}, pair, buffer, buffer));
  Graph(graph.clone()).launch(stream);
  EXPECT_THAT(fake_calls(), testing::Not(HasSubstr("UserObject")));
  graph.handle();
  EXPECT_THAT(fake_calls(), HasSubstr("cuGraphRetainUserObject"));
  fake_reset();
  graph.add(node::launch({}, pair, buffer, buffer));
  EXPECT_THAT(fake_calls(), HasSubstr("cuGraphRetainUserObject"));
}

TEST_F(GraphOwnership, WhatACallbackDropsOrClosesIsDestroyedAfterIt) {
  std::optional<Buffer> dropped = allocate(4, stream);
  Stream closed = gpu.create_stream();
  std::optional<GraphDefinition> other(std::in_place);
  auto pool = std::make_shared<DeviceMemoryResource>(gpu, DeviceMemoryResourceOptions{});
  const std::weak_ptr<const void> buffer = dropped->share();
  const GraphDefinition graph;
  graph.add(node::callback([&] {
    fake_reset();
    dropped.reset();
    closed.close();
    other.reset();
    pool.reset();
    EXPECT_STREQ(fake_calls(), "");
  }));
  Graph(graph).launch(stream);
  stream.sync();
  EXPECT_TRUE(buffer.expired());
  EXPECT_THAT(fake_calls(), AllOf(HasSubstr("cuGraphDestroy"), HasSubstr("cuMemPoolDestroy")));
}

}  // namespace
}  // namespace cupola
