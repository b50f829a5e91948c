#include <cuda.h>

#include <algorithm>
#include <random>
#include <set>
#include <thread>

#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "cupola/memory/resource.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

constexpr const char* kSource = R"(
struct Pair { int a; float b; };
extern "C" __global__ void fill(float*, float) {}
extern "C" __global__ void take(Pair) {}
template <class T> __global__ void scale(T*) {}
)";

struct Pair {
  int a;
  float b;
};

using Watch = std::weak_ptr<const void>;

/// A callback that does nothing, and a watch on its life.
node::Callback watched(Watch& watch) {
  node::Callback callback = node::callback([] {});
  watch = callback.owner;
  return callback;
}

class Graphs : public FakeDriverTest {
 protected:
  ~Graphs() override { release_queued(); }

  Buffer pinned() const {
    Buffer buffer = std::make_shared<LegacyPinnedMemoryResource>()->allocate(16, stream);
    buffer.fill(0, stream);
    return buffer;
  }
  int byte(std::size_t position) const { return std::to_integer<int>(out.host_bytes()[position]); }
  node::Memset set(std::uint32_t value, std::size_t width = 1) const {
    return {.dst = out, .value = value, .width = width};
  }
  /// A kernel that fills, then the given nodes in a row.
  GraphDefinition chain(std::initializer_list<NodeParams> rest) const {
    const GraphDefinition graph;
    GraphNode last = graph.add(node::launch({}, fill, out, 1));
    for (const NodeParams& params : rest) last = last.then(params);
    return graph;
  }
  static GraphUpdateError update_error(const GraphDefinition& old, const GraphDefinition& fresh) {
    try {
      Graph(old).update(fresh);
    } catch (const GraphUpdateError& error) {
      return error;
    }
    return {GraphUpdateReason::success, "nothing was thrown"};
  }

  const Device gpu{0};
  const Stream stream = gpu.create_stream();
  const ObjectCode code = Program(kSource).compile_for(gpu, {"scale<float>"});
  const Kernel fill{code, "fill"};
  const Kernel scale{code, "scale<float>"};
  const Buffer out = pinned();
};

TEST_F(Graphs, ANodeCopiesItsArgumentsAndKeepsThemThroughAnUpdate) {
  const GraphDefinition definition;
  const node::Launch work = node::launch({}, Kernel(code, "take"), Pair{7, 2});
  const GraphNode node = definition.add(work);
  auto changed = node.params().as<node::Launch>();
  changed.config.grid = 9;
  node.update(changed);
  Graph(definition).launch(stream);
  EXPECT_EQ(fake_last_launch()->grid[0], 9U);
  const Pair expected{7, 2};
  EXPECT_EQ(std::string(fake_last_launch()->parameters, 8), std::string(reinterpret_cast<const char*>(&expected), 8));

  changed.kernel = fill;
  EXPECT_ERROR(node.update(changed), ValueError, "requires args");
  EXPECT_ERROR(node.update(set(1)), TypeError, "a kernel node cannot become a memset node");
}

TEST_F(Graphs, NodesRunOnTheDefinitionsGpuAndLeaveTheThreadAlone) {
  std::thread([&] {
    const GraphDefinition definition(Device(1));
    const auto allocation = definition.add(node::Allocate{.size = 8, .peer_access = {0}}).params().as<node::Allocate>();
    EXPECT_EQ(allocation.device, 1);
    EXPECT_EQ(allocation.peer_access, std::vector{0});
    const Graph graph(definition);
    EXPECT_ERROR(Graph{definition}, InstantiationError, "one Graph at a time");
    EXPECT_FALSE(Context::current());
  }).join();
}

TEST_F(Graphs, CapturedWorkIsOwnedUntilTheLastLaunchEnds) {
  Watch buffer;
  Watch kernel;
  Buffer before = allocate(64, stream);
  std::optional<Graph> graph(capture_graph(stream, [&] {
    const Buffer scratch = std::move(before);
    const Kernel own(Program(kSource).compile_for(gpu), "fill");
    buffer = scratch.share();
    kernel = own.share();
    launch(stream, {}, own, scratch, 1);
  }));
  EXPECT_EQ(fake_last_launch()->count, 0);
  fake_set_busy(1);
  graph->launch(stream);
  graph.reset();
  EXPECT_FALSE(buffer.expired() || kernel.expired());
  stream.sync();
  EXPECT_EQ(fake_last_launch()->count, 1);
  EXPECT_TRUE(buffer.expired() && kernel.expired());
}

TEST_F(Graphs, AClosedBufferIsNotFreedUnderAGraphWhoseChildWasReplaced) {
  Buffer buffer = allocate(64, stream);
  const GraphDefinition parent;
  const GraphDefinition child;
  child.add(node::launch({}, fill, out, 1));
  parent.add(node::launch({}, fill, buffer, 1));
  const GraphNode embedded = parent.add(node::Child{child});
  const Graph graph(parent);
  graph.update(embedded, node::Child{child});
  fake_reset();
  buffer.close();
  graph.launch(stream);
  EXPECT_THAT(fake_calls(), testing::Not(HasSubstr("cuMemFreeAsync")));
  EXPECT_EQ(fake_last_launch()->count, 2);
}

TEST_F(Graphs, OnlyTheFirstLaunchWaitsForAllocations) {
  const Stream other = gpu.create_stream();
  const GraphDefinition definition;
  definition.add(node::launch({}, fill, allocate(64, other), 1));
  const Graph graph(definition);
  fake_reset();
  graph.launch(stream);
  EXPECT_THAT(fake_calls(), HasSubstr(concat("cuStreamWaitEvent ", hex(stream.id()), " after ", hex(other.id()))));
  fake_reset();
  graph.launch(stream);
  EXPECT_THAT(fake_calls(), HasSubstr("cuGraphLaunch"));
  EXPECT_THAT(fake_calls(), testing::Not(HasSubstr(concat("cuStreamWaitEvent ", hex(stream.id())))));
}

TEST_F(Graphs, RandomEditsReleaseExactlyWhatNothingUses) {
  struct Copy {
    GraphDefinition definition;
    std::vector<std::pair<GraphNode, std::size_t>> nodes;
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the same edits on every run
  std::vector<Watch> watches;
  std::vector<Copy> copies(1);
  std::vector<std::pair<Graph, Copy>> graphs;
  for (int step = 0; step < 800; ++step) {
    Copy& copy = copies[random() % copies.size()];
    const unsigned action = copy.nodes.empty() ? 0 : random() % 100;
    const auto chosen = copy.nodes.begin() + static_cast<long>(random() % std::max<std::size_t>(copy.nodes.size(), 1));
    if (action < 55) {
      const GraphNode node = copy.definition.add(watched(watches.emplace_back()));
      copy.nodes.emplace_back(node, watches.size() - 1);
    } else if (action < 75) {
      chosen->first.update(watched(watches.emplace_back()));
      chosen->second = watches.size() - 1;
    } else if (action < 97) {
      chosen->first.destroy();
      copy.nodes.erase(chosen);
    } else if (action < 98) {
      Copy clone{copy.definition.clone()};
      for (const GraphNode& node : clone.definition.nodes())
        clone.nodes.emplace_back(node, copy.nodes[clone.nodes.size()].second);
      copies.resize(std::min<std::size_t>(copies.size(), 2));
      copies.push_back(clone);
    } else {
      if (graphs.size() == 2) graphs.erase(graphs.begin());
      graphs.emplace_back(Graph(copy.definition), copy);
    }
    if (step % 10 != 0) continue;
    std::vector<bool> used(watches.size());
    const auto mark = [&](const Copy& each) {
      for (const auto& entry : each.nodes) used[entry.second] = true;
    };
    std::ranges::for_each(copies, mark);
    for (const auto& [graph, then] : graphs) {
      mark(then);
      // These copies keep the definition itself alive too.
      for (const GraphNode& node : then.definition.nodes()) {
        const auto owner = node.params().as<node::Callback>().owner;
        used[std::ranges::find(watches, owner, &Watch::lock) - watches.begin()] = true;
      }
    }
    for (std::size_t i = 0; i < used.size(); ++i) ASSERT_EQ(watches[i].expired(), !used[i]) << "step " << step;
  }
}

TEST_F(Graphs, AFailureAtAnyCallLeaksNothingAndFreesTheStream) {
  for (int skip = 0;; ++skip) {
    fake_fail("*", CUDA_ERROR_OUT_OF_MEMORY, skip);
    try {
      const GraphBuilder builder(stream);
      builder.capture([&] {
        launch(builder, {}, fill, out, 1);
        builder.add(node::Child{chain({})});
        auto sides = builder.split(2);
        out.fill(1, sides[1]);
        GraphBuilder::join(sides);
        const GraphBuilder body = builder.if_then(builder.create_condition(1));
        body.capture([&] { out.fill(2, body); });
      });
      const Graph graph = builder.complete();
      builder.definition().nodes().front().update(node::launch({}, fill, out, 2));
      graph.update_or_instantiate(builder.definition());
      graph.launch(stream);
    } catch (const Error& error) {
      ASSERT_FALSE(fake_failure_pending()) << error.what();
    }
    if (fake_failure_pending()) break;
    ASSERT_FALSE(stream.ref().is_capturing()) << fake_calls();
    ASSERT_STREQ(fake_misuse(), "") << skip;
    fake_reset();
  }
  fake_reset();
  EXPECT_EQ(byte(0), 2);
}

TEST_F(Graphs, AScopeThatThrowsAbandonsItsCapture) {
  const GraphBuilder builder(stream);
  EXPECT_ERROR(builder.capture([&] {
    EXPECT_EQ(*capture::current_stream(), stream);
    out.fill(1, builder.split(2)[1]);
    throw ValueError("stop");
  }),
               ValueError, "stop");
  EXPECT_EQ(capture::current_stream(), nullptr);
  EXPECT_FALSE(capture::any() || stream.ref().is_capturing());
  EXPECT_ERROR(builder.complete(), StateError, "failed or was abandoned");
  EXPECT_ERROR(capture_graph(Stream::legacy_default(), [] {}), CudaError, "use one from create_stream()");
}

TEST_F(Graphs, WhatACallbackThrowsIsReported) {
  const Graph graph(chain({node::callback([] { throw std::logic_error("out of tea"); }), set(5)}));
  testing::internal::CaptureStderr();
  graph.launch(stream);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("host callback threw: out of tea"));
  EXPECT_EQ(byte(0), 5);
}

TEST_F(Graphs, DeviceLaunchIsChecked) {
  EXPECT_ERROR(Graph(chain({node::callback([] {})}), {.device_launch = true}), InstantiationError,
               "(at host callback)");
  EXPECT_ERROR(to_argument(Graph(chain({}))), ValueError, "device_launch");
  const Graph graph(chain({}), {.device_launch = true});
  EXPECT_EQ(to_argument(graph).address, reinterpret_cast<CUdeviceptr>(graph.handle()));
}

TEST_F(Graphs, EveryReasonHasItsNameAndWordsOfItsOwn) {
  const GraphDefinition definition = chain({set(1)});
  std::set<std::string> words;
  for (const auto& [number, name] : std::initializer_list<std::pair<int, std::string>>{
           {CU_GRAPH_EXEC_UPDATE_ERROR, "ERROR"},
           {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, "ERROR_TOPOLOGY_CHANGED"},
           {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, "ERROR_NODE_TYPE_CHANGED"},
           {CU_GRAPH_EXEC_UPDATE_ERROR_FUNCTION_CHANGED, "ERROR_FUNCTION_CHANGED"},
           {CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, "ERROR_PARAMETERS_CHANGED"},
           {CU_GRAPH_EXEC_UPDATE_ERROR_NOT_SUPPORTED, "ERROR_NOT_SUPPORTED"},
           {CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE, "ERROR_UNSUPPORTED_FUNCTION_CHANGE"},
           {CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED, "ERROR_ATTRIBUTES_CHANGED"},
           {42, "RESULT_42"}}) {
    fake_refuse_update(number);
    const GraphUpdateError error = update_error(definition, definition);
    const std::string text = error.what();
    EXPECT_THAT(text, AllOf(StartsWith("Graph update failed: "), HasSubstr(" (CU_GRAPH_EXEC_UPDATE_" + name + "): ")));
    EXPECT_EQ(static_cast<int>(error.reason()), number);
    EXPECT_TRUE(error.node() == definition.nodes().back());
    EXPECT_TRUE(words.insert(text.substr(0, text.find('('))).second);
  }
}

TEST_F(Graphs, AnUpdateErrorGivesTheFirstDifference) {
  const NodeParams scaling = node::launch({}, scale, out);
  EXPECT_EQ(
      update_error(chain({node::Child{chain({})}}), chain({node::Child{chain({scaling})}})).difference(),
      "in body 0 of node 1 (child graph), 1 node against 2 in the new graph, which adds node 1 (kernel scale<float>)");

  const GraphDefinition rewired = chain({set(1), scaling});
  const auto nodes = rewired.nodes();
  nodes[2].edit_predecessors(GraphNode::Edit::replace, {nodes.data(), 1});
  const GraphUpdateError error = update_error(chain({set(1), scaling}), rewired);
  EXPECT_EQ(error.difference(), "the new graph adds an edge from node 0 (kernel fill) to node 2 (kernel scale<float>)");
  EXPECT_TRUE(error.node() == nodes[2] && error.from_node() == nodes[0]);

  nodes[2].edit_predecessors(GraphNode::Edit::replace, {});
  EXPECT_EQ(update_error(chain({set(1), scaling}), rewired).difference(),
            "the new graph lacks the edge from node 1 (memset) to node 2 (kernel scale<float>)");

  const auto cooperative = capture_graph(stream, [&] { launch(stream, {.is_cooperative = true}, fill, out, 1); });
  EXPECT_THAT(update_error(chain({}), cooperative).difference(), testing::EndsWith("block (1, 1, 1), cooperative"));
}

TEST_F(Graphs, ThreadsShareADefinitionAndAGraph) {
  const GraphDefinition definition = chain({set(1)});
  const GraphNode node = definition.nodes().back();
  const Graph graph(definition);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      const Stream own = gpu.create_stream();
      for (int round = 0; round < 50; ++round) {
        node.update(set(3));
        graph.update(node, set(3));
        graph.update(round % 2 ? definition : capture_graph(own, [&] {
          launch(own, {}, fill, out, 1);
          out.fill(3, own);
        }));
        graph.launch(own);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(byte(0), 3);
}

TEST_F(Graphs, ACopyMayNotOverlapItself) {
  const GraphDefinition definition;
  const node::Memcpy overlapping{.dst = out.slice(4), .src = out, .size = 5};
  EXPECT_ERROR(definition.add(overlapping), ValueError, "of 5 bytes each, overlap");
  const GraphNode copy = definition.add(node::Memcpy{.dst = out.slice(4), .src = out, .size = 4});
  EXPECT_ERROR(copy.update(overlapping), ValueError, "overlap");
  EXPECT_ERROR(Graph(definition).update(copy, overlapping), ValueError, "overlap");
}

TEST_F(Graphs, AKernelNodeKeepsItsPriority) {
  const Kernel take = kernel(Device(0), kSource, "take");
  const GraphDefinition graph;
  const GraphNode node = graph.add(node::launch({.priority = -1}, take, Pair{}));
  EXPECT_EQ(node.params().as<node::Launch>().config.priority, -1);
  node.update(node::launch({}, take, Pair{}));
  EXPECT_EQ(node.params().as<node::Launch>().config.priority, 0);
}

TEST_F(Graphs, GraphsAndNodesHaveTheDriversIds) {
  const GraphDefinition one, other;
  const GraphNode first = one.add(set(1)), second = one.add(set(2)), elsewhere = other.add(set(3));
  EXPECT_EQ(std::tuple(first.local_id(), second.local_id(), elsewhere.local_id()), std::tuple(0U, 1U, 0U));
  EXPECT_NE(first.tools_id(), elsewhere.tools_id());
  EXPECT_EQ((std::set{one.driver_id(), other.driver_id(), Graph(one).driver_id()}).size(), 3U);
}

}  // namespace
}  // namespace cupola
