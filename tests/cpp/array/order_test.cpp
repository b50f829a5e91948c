// The rule of order and lifetime, by the calls that reach the driver.

#include <cuda.h>

#include <thread>

#include "api/driver_graph.hpp"
#include "array/fake_array.hpp"
#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "cupola/memory/pool.hpp"
#include "cupola/runtime/release_queue.hpp"
#include "memory/memory_test.hpp"

namespace cupola {
namespace {

constexpr std::int64_t kShape[] = {4};

/// What the hooks give as a library's current stream.
std::optional<CUstream> library_stream;

class Order : public MemoryTest {
 protected:
  Order() {
    capture::set_library_hooks({.current_streams = [](int) { return capture::LibraryStreams{library_stream}; }});
    library->stream = theirs.handle();
  }
  ~Order() override {
    library_stream.reset();
    capture::set_library_hooks({});
    gpu.sync();
  }

  /// Another library's array. `watch` expires when its storage has gone.
  StridedMemoryView foreign() {
    const Buffer memory = allocate(16, theirs);
    watch = memory.share();
    const ArrayInfo info{.address = memory.handle(),
                         .dtype = dtype_of<int>(),
                         .element_bits = 32,
                         .shape = kShape,
                         .place = ArrayInfo::gpu,
                         .device = 0};
    return view_of(import_array(info), std::make_shared<FakeArray>(library, memory));
  }

  /// The waits, launches and frees since the last look, with streams by their names here.
  std::string story() const {
    std::vector<std::string> lines;
    const std::string trace = calls();
    for (const std::string_view line : split(trace, '\n')) {
      std::vector<std::string> words;
      for (const std::string_view word : split(line, ' ')) words.push_back(name_of(word));
      if (words[0] == "cuStreamWaitEvent") lines.push_back(concat(words[1], " after ", words[3]));
      if (words[0] == "cuLaunchKernel") lines.emplace_back("launch");
      if (words[0] == "cuMemFreeAsync") lines.push_back("free on " + words[1]);
      if (words[0] == "cuStreamSynchronize" || words[0] == "cuEventSynchronize") lines.emplace_back("host waits");
    }
    return join(lines);
  }

  std::string name_of(std::string_view word) const {
    if (!word.starts_with("0x")) return std::string(word);
    if (word == hex(gpu.context().id())) return "everything";
    return word == name(stream) ? "own" : word == name(other) ? "other" : word == name(theirs) ? "theirs" : "aside";
  }

  /// From here on, work stays in flight until something waits for it.
  static void start() {
    fake_reset();
    fake_set_busy(1);
  }

  /// Captures `work` as another library would.
  CUgraph capture_elsewhere(const std::function<void()>& work) const {
    CUgraph graph = nullptr;
    api::cuStreamBeginCapture(theirs.handle(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    work();
    api::cuStreamEndCapture(theirs.handle(), &graph);
    return graph;
  }

  const Stream other = gpu.create_stream();
  const Stream theirs = gpu.create_stream();
  const std::shared_ptr<OtherLibrary> library = std::make_shared<OtherLibrary>();
  const Kernel copy = kernel(gpu, "__global__ void copy(int* from, int* to) { *to = *from; }", "copy");
  const Buffer out = allocate(16, stream);
  std::weak_ptr<BufferState> watch;
};

TEST_F(Order, WithNoStreamEachHomeWaitsBothWays) {
  const StridedMemoryView array = foreign();
  start();
  launch({}, copy, array, out);
  EXPECT_EQ(story(), "theirs after own, launch, own after theirs");
}

TEST_F(Order, OnItsOwnStreamNothingWaits) {
  start();
  launch({}, copy, out, out);
  launch(stream, {}, copy, out, out);
  EXPECT_EQ(story(), "launch, launch");
  EXPECT_THAT(calls(), Not(HasSubstr("cuEvent")));
}

TEST_F(Order, ANamedStreamWaitsForTheAllocationAndNotForLaterWork) {
  start();
  launch(other, {}, copy, out, out);
  EXPECT_EQ(story(), "other after own, other after own, launch");
  const std::string trace = calls();
  EXPECT_GT(trace.find("cuEventRecord"), trace.find("cuLaunchKernel"));
}

TEST_F(Order, WorkThatNamesNoStreamFollowsAWriteOnAnother) {
  const Buffer source = allocate(16, stream);
  start();
  launch(other, {}, copy, source, out);
  launch({}, copy, source, nullptr);
  EXPECT_THAT(story(), testing::EndsWith("launch, launch"));
  launch({}, copy, out, nullptr);
  EXPECT_THAT(story(), testing::EndsWith("launch, own after other, launch"));
}

TEST_F(Order, AFreeFollowsOtherStreamsWithoutHoldingUpItsOwn) {
  std::optional<Buffer> buffer = allocate(16, stream);
  start();
  buffer->fill(1, other);
  buffer.reset();
  EXPECT_THAT(story(), StartsWith("other after own, aside after other, aside after own, free on aside"));
}

TEST_F(Order, AFreeAfterFinishedWorkStaysOnItsStream) {
  std::optional<Buffer> buffer = allocate(16, stream);
  buffer->fill(1, other);
  fake_reset();
  buffer.reset();
  EXPECT_EQ(story(), "free on own");
}

TEST_F(Order, ANewDeallocationStreamStillFollowsTheOld) {
  Buffer buffer = allocate(16, stream);
  start();
  buffer.close(other);
  EXPECT_THAT(story(), HasSubstr("aside after own, aside after other, free on aside"));
}

TEST_F(Order, AnArrayOnANamedStreamIsHeldUntilTheWorkIsDone) {
  std::optional<StridedMemoryView> array = foreign();
  start();
  launch(stream, {}, copy, *array, out);
  array.reset();
  EXPECT_THAT(story(), AllOf(StartsWith("own after theirs, launch"), Not(HasSubstr("theirs after"))));
  EXPECT_FALSE(watch.expired());
  stream.sync();
  EXPECT_TRUE(watch.expired());
}

TEST_F(Order, AnArrayWithNoStreamIsHeldEvenWhereNoneIsNamed) {
  library->stream.reset();
  std::optional<StridedMemoryView> array = foreign();
  start();
  launch({}, copy, *array, out);
  array.reset();
  EXPECT_FALSE(watch.expired());
  stream.sync();
  EXPECT_TRUE(watch.expired());
}

TEST_F(Order, ACopyHoldsTheOwnerOfBorrowedMemory) {
  auto bytes = std::make_shared<std::array<char, 16>>();
  const std::weak_ptr<void> owner = bytes;
  start();
  out.copy_from(Buffer::borrow(reinterpret_cast<CUdeviceptr>(bytes->data()), 16, bytes), stream);
  bytes.reset();
  EXPECT_FALSE(owner.expired());
  stream.sync();
  EXPECT_TRUE(owner.expired());
}

TEST_F(Order, TheFreeOfExportedMemoryFollowsAllWork) {
  std::optional<Buffer> buffer = allocate(16, stream);
  start();
  buffer->export_to(theirs.handle());
  buffer.reset();
  EXPECT_THAT(story(), AllOf(StartsWith("theirs after own, aside after everything"), HasSubstr("free on aside")));
}

TEST_F(Order, WorkOnExportedMemoryIsInOrderWithItsConsumers) {
  out.export_to(std::nullopt);
  library_stream = theirs.handle();
  start();
  launch({}, copy, out, out);
  EXPECT_EQ(story(), "own after theirs, launch, theirs after own");
}

TEST_F(Order, DroppingExportedMemorySpoilsNoCapture) {
  std::optional<Buffer> buffer = allocate(16, stream);
  buffer->export_to(std::nullopt);
  fake_reset();
  api::cuGraphDestroy(capture_elsewhere([&] { buffer.reset(); }));
  EXPECT_EQ(story(), "");
  free_deferred_buffers();
  EXPECT_EQ(story(), "free on own");
}

TEST_F(Order, TheHostWaitsForWritesButNotForAKernelThatReads) {
  const Buffer pinned = std::make_shared<LegacyPinnedMemoryResource>()->allocate(16, stream);
  start();
  launch({}, copy, pinned, out);
  pinned.host_bytes();
  EXPECT_EQ(story(), "launch");
  launch({}, copy, out, pinned);
  pinned.host_bytes();
  EXPECT_EQ(story(), "launch, launch, host waits");
}

TEST_F(Order, ALaunchJoinsAnotherLibrarysCaptureWhichKeepsItsBuffers) {
  library_stream = theirs.handle();
  std::optional<Buffer> buffer = allocate(16, stream);
  watch = buffer->share();
  CUgraph graph = capture_elsewhere([&] { launch({}, copy, *buffer, out); });
  std::size_t nodes = 0;
  api::cuGraphGetNodes(graph, nullptr, &nodes);
  EXPECT_EQ(nodes, 1);
  buffer.reset();
  release_queued();
  EXPECT_FALSE(watch.expired());
  api::cuGraphDestroy(graph);
  release_queued();
  EXPECT_TRUE(watch.expired());
}

TEST_F(Order, ANamedStreamJoinsTheCaptureOfItsArrayOrIsRefused) {
  const StridedMemoryView array = foreign();
  fake_reset();
  api::cuGraphDestroy(capture_elsewhere([&] {
    EXPECT_ERROR(launch(gpu.default_stream(), {}, copy, array, out), StateError, "cannot join a capture");
    launch(stream, {}, copy, array, out);
  }));
  EXPECT_EQ(story(), "own after theirs, launch, theirs after own");
}

TEST_F(Order, WritesAreCheckedAndReported) {
  const StridedMemoryView array = foreign();
  launch({}, copy, array, out);
  EXPECT_EQ(library->writes, 0);
  launch({}, copy, out, array);
  array.buffer().fill(0, stream);
  array.copy_from(StridedMemoryView(out, dtype_of<int>()));
  EXPECT_EQ(library->writes, 3);

  library->forbids_writing = true;
  launch({}, copy, array, out);
  EXPECT_ERROR(launch({}, copy, out, array), ValueError, "writes argument 2, and its library forbids that");
  EXPECT_ERROR(launch({}, copy, out, unchecked(array)), ValueError, "forbids");
  EXPECT_ERROR(array.buffer().fill(0, stream), ValueError, "forbids");
  EXPECT_ERROR(GraphDefinition().add(node::Memset{.dst = array.buffer(), .width = 4}), ValueError, "forbids");
  EXPECT_ERROR(launch({}, copy, out, Span<const int>(out)), ValueError, "read-only");
  EXPECT_EQ(library->writes, 3);
}

TEST_F(Order, EachLaunchOfAGraphWaitsForItsArraysAndReportsItsWrites) {
  const GraphDefinition definition;
  definition.add(node::launch({}, copy, out, foreign()));
  const Graph graph(definition);
  graph.launch(stream);
  fake_reset();
  graph.launch(stream);
  EXPECT_THAT(story(), StartsWith("own after theirs"));
  EXPECT_EQ(library->writes, 2);
  EXPECT_FALSE(watch.expired());
}

TEST_F(Order, AnArrayThatANodeNoLongerUsesIsNeitherWaitedForNorWritten) {
  const GraphDefinition definition;
  const GraphNode node = definition.add(node::launch({}, copy, out, foreign()));
  const Graph graph(definition);
  graph.update(node, node::launch({}, copy, out, out));
  fake_reset();
  graph.launch(stream);
  EXPECT_THAT(story(), Not(HasSubstr("theirs")));
  EXPECT_EQ(library->writes, 0);
}

TEST_F(Order, AGraphFollowsAConsumerThatCameAfterItsFirstLaunch) {
  const Graph graph(capture_graph(stream, [&] { launch({}, copy, out, out); }));
  library_stream = theirs.handle();
  graph.launch(stream);
  out.export_to(std::nullopt);
  fake_reset();
  graph.launch(stream);
  EXPECT_THAT(story(), StartsWith("own after theirs"));
}

TEST_F(Order, AGraphOnItsBuffersStreamRecordsNothing) {
  const Graph graph(capture_graph(stream, [&] { launch({}, copy, out, out); }));
  graph.launch(stream);
  fake_reset();
  graph.launch(stream);
  EXPECT_THAT(calls(), StartsWith("cuGraphLaunch"));
  EXPECT_THAT(calls(), Not(HasSubstr("cuEvent")));
}

TEST_F(Order, WorkWithNoStreamWaitsForAGraphOnAnotherStream) {
  const Graph graph(capture_graph(stream, [&] { launch({}, copy, out, out); }));
  graph.launch(stream);
  start();
  graph.launch(other);
  launch({}, copy, out, out);
  EXPECT_EQ(story(), "own after other, own after other, launch");
}

TEST_F(Order, AGraphNoticesThatItsBufferHasAnotherStream) {
  const Graph graph(capture_graph(stream, [&] { launch({}, copy, out, out); }));
  graph.launch(stream);
  out.set_deallocation_stream(other);
  gpu.sync();
  launch({}, copy, out, out);
  start();
  graph.launch(stream);
  launch({}, copy, out, out);
  EXPECT_EQ(story(), "other after own, other after own, launch");
}

TEST_F(Order, TheHostWaitsForAGraphThatWritesPinnedMemoryButNotForOneThatPollsIt) {
  const Buffer pinned = std::make_shared<LegacyPinnedMemoryResource>()->allocate(16, stream);
  const Graph reads(capture_graph(stream, [&] { launch({}, copy, pinned, out); }));
  const Graph writes(capture_graph(stream, [&] { launch({}, copy, out, pinned); }));
  start();
  reads.launch(stream);
  pinned.host_bytes();
  EXPECT_THAT(story(), Not(HasSubstr("host waits")));
  writes.launch(stream);
  pinned.host_bytes();
  EXPECT_THAT(story(), HasSubstr("host waits"));
}

TEST_F(Order, AHostConsumerTiesABufferToNoLibrarysStream) {
  const Buffer pinned = std::make_shared<LegacyPinnedMemoryResource>()->allocate(16, stream);
  pinned.export_to(std::nullopt);
  library_stream = theirs.handle();
  start();
  out.copy_from(pinned, stream);
  EXPECT_EQ(story(), "");
}

TEST_F(Order, ABufferInAnotherLibrarysGraphIsInOrderWithItsReplays) {
  library_stream = theirs.handle();
  CUgraph graph = capture_elsewhere([&] { launch({}, copy, out, out); });
  start();
  launch({}, copy, out, out);
  EXPECT_EQ(story(), "own after theirs, launch, theirs after own");
  api::cuGraphDestroy(graph);
}

TEST_F(Order, BorrowedMemoryIsFollowedToo) {
  const Buffer borrowed = Buffer::borrow(out.handle(), 16);
  start();
  borrowed.fill(0, other);
  launch({}, copy, borrowed, out);
  EXPECT_EQ(story(), "own after other, launch");
}

TEST_F(Order, AFreeDoesNotQueueBehindAnUnrelatedStream) {
  std::optional<Buffer> buffer = allocate(16, stream);
  const StridedMemoryView array = foreign();
  start();
  launch(stream, {}, copy, array, out);
  const std::string before = calls();
  const std::size_t at = before.rfind("cuStreamWaitEvent ");
  const std::string waiting(split(std::string_view(before).substr(at), ' ')[1]);
  buffer->fill(1, other);
  buffer.reset();
  EXPECT_THAT(calls(), AllOf(HasSubstr("cuMemFreeAsync"), Not(HasSubstr("cuMemFreeAsync " + waiting))));
}

TEST_F(Order, ALaunchInABodyDoesNotWaitForTheCaptureAroundIt) {
  const GraphBuilder builder(stream);
  builder.capture([&] { builder.if_then(builder.create_condition(1)).capture([&] { launch({}, copy, out, out); }); });
  EXPECT_EQ(builder.definition().nodes().front().bodies().front().nodes().size(), 1);
}

TEST_F(Order, AnotherThreadsDefaultStreamIsNotThisOnes) {
  std::optional<Buffer> buffer;
  std::thread([&] { buffer = allocate(16, Stream::per_thread_default()); }).join();
  start();
  buffer->fill(1, Stream::per_thread_default());
  EXPECT_THAT(calls(), HasSubstr("cuStreamWaitEvent 0x2 after 0x2"));
}

}  // namespace
}  // namespace cupola
