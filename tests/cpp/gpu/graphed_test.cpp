#include "cupola/graph/graphed.hpp"

#include <latch>
#include <random>
#include <set>
#include <thread>

#include "api/driver.hpp"
#include "array/fake_array.hpp"
#include "cupola/api/symbols.hpp"
#include "cupola/cupola.hpp"
#include "cupola/graph/builder.hpp"
#include "gpu/gpu_test.hpp"

namespace cupola {
namespace {

using testing::Each;
using testing::ElementsAre;
using View = StridedMemoryView;

constexpr const char* kSource = R"(
#include <cupola/kernel.cuh>
__global__ void axpy(int a, const int* x, int* y) { y[threadIdx.x] += a * x[threadIdx.x]; }
__global__ void mix(int a, cupola::view<const int> x, cupola::view<int> y) {
  for (int i = 0; i < y.size(); ++i) y(i) = (y(i) * 3 + x(i) + a) % 1009;
}
__global__ void narrow(short value, int* out) { *out = value; }
__global__ void wide(int4* x) { x->x += 1; }
)";

class Graphs : public GpuTest {
 protected:
  static View ints(const std::vector<int>& values) { return array(values); }
  void axpy(const auto& a, const View& x, const View& y) const { launch({.block = x.size()}, ops["axpy"], a, x, y); }

  const Module ops{kSource};
  int runs = 0;
};

TEST_F(Graphs, LaterCallsTakeOtherArraysAndNumbers) {
  const auto twice = graphed([&](const Scalar<int>& a, const View& x, const View& y) {
    ++runs;
    for (int i = 0; i < 2; ++i) axpy(a, x, y);
  });
  std::vector<View> results;
  for (int a = 1; a <= 3; ++a) twice(a, ints({1, a}), results.emplace_back(ints({100, 200})));
  EXPECT_THAT(results[0].to_vector<int>(), ElementsAre(102, 202));
  EXPECT_THAT(results[2].to_vector<int>(), ElementsAre(106, 218));
  EXPECT_EQ(runs, 1);
  EXPECT_EQ(twice.cache().info().hits, 2U);
}

/// As other code has it, with none of Cupola's wrapping.
template <class Pointer>
Pointer raw(const char* name, int version) {
  return reinterpret_cast<Pointer>(api::driver_symbol(name, version));
}

TEST_F(Graphs, OtherCodesCallsOfTheDriverAreRefused) {
  const ContextScope scope(gpu().context());
  const View x = ints({1}), other = ints({1, 2});
  const CUdeviceptr address = other.ptr();
  const Event event = stream().record();
  const auto fill = raw<PFN_cuMemsetD32Async_v3020>("cuMemsetD32Async", 3020);
  const auto copy = raw<PFN_cuMemcpyAsync_v4000>("cuMemcpyAsync", 4000);
  int value = 0;
  const std::function<CUresult()> calls[] = {
      [&] { return fill(address, 7, 1, stream().handle()); },
      [&] { return fill(address, 7, 1, CU_STREAM_PER_THREAD); },
      [&] { return copy(address, address + 4, 4, nullptr); },
      [&] { return raw<PFN_cuMemcpyDtoH_v3020>("cuMemcpyDtoH", 3020)(&value, address, 4); },
      [&] { return raw<PFN_cuEventRecord_v2000>("cuEventRecord", 2000)(event.handle(), stream().handle()); },
      [&] { return raw<PFN_cuStreamWaitEvent_v3020>("cuStreamWaitEvent", 3020)(nullptr, event.handle(), 0); },
      [&] { return raw<PFN_cuEventSynchronize_v2000>("cuEventSynchronize", 2000)(event.handle()); },
      [&] { return raw<PFN_cuStreamSynchronize_v2000>("cuStreamSynchronize", 2000)(stream().handle()); },
      [&] { return raw<PFN_cuCtxSynchronize_v2000>("cuCtxSynchronize", 2000)(); },
  };
  for (const auto& call : calls) {
    for (const bool is_last : {false, true}) {
      gpu().sync();
      const auto function = graphed([&](const View& y) {
        if (is_last) axpy(1, y, y);
        EXPECT_EQ(call(), CUDA_SUCCESS);
        if (!is_last) axpy(1, y, zeros<int>({1}));
      });
      EXPECT_ERROR(function(x), RecordingError, "another library's call of CUDA");
    }
  }
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1));
}

TEST_F(Graphs, AnotherThreadsCallOfTheDriverIsNotTheFunctions) {
  const View x = ints({1});
  const CUcontext context = gpu().context().handle();
  const auto function = graphed([&](const View& y) {
    axpy(1, y, y);
    std::jthread([&] {
      raw<PFN_cuCtxSetCurrent_v4000>("cuCtxSetCurrent", 4000)(context);
      EXPECT_EQ(raw<PFN_cuCtxSynchronize_v2000>("cuCtxSynchronize", 2000)(), CUDA_SUCCESS);
    }).join();
  });
  function(x);
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(2));
}

TEST_F(Graphs, AnAbandonedRecordingRunsUpToTheWorkThatInterruptedIt) {
  const View one = ints({1}), total = ints({1}), foreign = ints({0});
  for (const bool is_interrupted : {false, true}) {
    Recorder recorder({});
    bool is_own = true;
    recorder.before_each_step([&] { return is_own; });
    recorder.bind(to_argument(foreign), ArrayOrigin::Kind::foreign_allocation, 0);
    foreign.copy_from(one);
    is_own = !is_interrupted;
    axpy(2, foreign, total);
    is_own = true;
    axpy(10, one, total);
    recorder.abandon();
  }
  EXPECT_THAT(total.to_vector<int>(), ElementsAre(3));
}

TEST_F(Graphs, AResourceMayCallTheDriverButNotLendWhatItKeeps) {
  struct Own : MemoryResource {
    Buffer allocate(std::size_t size, const Stream& stream) override {
      if (arena) return *arena;
      CUdeviceptr pointer = 0;
      api::cuMemAlloc(&pointer, size);
      return adopt(pointer, size, stream);
    }
    void deallocate(CUdeviceptr pointer, std::size_t /*size*/, const Stream& stream) override {
      stream.sync();
      api::cuMemFree(pointer);
    }
    std::optional<Buffer> arena;
  };
  const ContextScope scope(gpu().context());
  const auto own = std::make_shared<Own>();
  const auto function = graphed([&](const Scalar<short>& value) {
    const Span<int> result = allocate<int>(1, stream(), *own);
    launch({.block = 1}, ops["narrow"], value, result);
    return result;
  });
  const Span<int> first = function(short{1}), second = function(short{2});
  EXPECT_THAT(first.to_vector(stream()), ElementsAre(1));
  EXPECT_THAT(second.to_vector(stream()), ElementsAre(2));
  function.cache().clear();
  for (const Buffer& kept : {first.buffer(), Buffer::borrow(first.buffer().handle(), sizeof(int))}) {
    own->arena = kept;
    EXPECT_ERROR(function(short{3}), RecordingError, "lends memory");
  }
  own->arena.reset();
  EXPECT_THAT(first.to_vector(stream()), ElementsAre(1));
}

TEST_F(Graphs, AShapeAnOverlapOrAValueThatWasReadRecordsAgainIntoABoundedCache) {
  const auto repeat = graphed(
      [&](int times, const View& x, const View& y) {
        ++runs;
        for (int i = 0; i < times; ++i) axpy(1, x, y);
      },
      3);
  const View x = ints({1, 2}), y = ints({0, 0}), one = ints({5});
  for (const int times : {1, 2, 1, 2}) repeat(times, x, y);
  EXPECT_EQ(runs, 2);
  repeat(1, y, y);
  repeat(1, one, x.slice({{1, 1}}));
  EXPECT_EQ(runs, 4);
  EXPECT_THAT(y.to_vector<int>(), ElementsAre(12, 24));
  EXPECT_THAT(x.to_vector<int>(), ElementsAre(1, 7));
  EXPECT_EQ(repeat.cache().info().size, 3U);
}

TEST_F(Graphs, AGlobalStaysItselfThoughItWasAlsoTheFirstArgument) {
  const View total = ints({1});
  const auto add = graphed([&](const View& x) { axpy(1, x, total); });
  add(total);
  add(ints({10}));
  EXPECT_EQ(total.item<int>(), 12);
}

TEST_F(Graphs, WhatItAllocatesIsNewOnEachCall) {
  const auto scaled = graphed([&](const Scalar<int>& a, const View& x) {
    const View y = full({2}, 1000);
    for (int i = 0; i < 3; ++i) {
      const View part = zeros<int>({2});
      axpy(a, x, part);
      axpy(1, part, y);
    }
    return std::tuple(y, y.slice({{1, 1}}), x, 7);
  });
  const View x = ints({1, 2});
  const auto [first, first_end, first_x, seven] = scaled(1, x);
  const auto [second, second_end, second_x, again] = scaled(2, ints({3, 4}));
  EXPECT_THAT(first.to_vector<int>(), ElementsAre(1003, 1006));
  EXPECT_THAT(second.to_vector<int>(), ElementsAre(1018, 1024));
  EXPECT_EQ(second_end.item<int>(), 1024);
  EXPECT_THAT(second_x.to_vector<int>(), ElementsAre(3, 4));
  EXPECT_EQ(first_x.ptr(), x.ptr());
  EXPECT_EQ(again, 7);
}

TEST_F(Graphs, EveryCallIsCheckedAsALaunchIs) {
  const auto set = graphed([&](const Scalar<int>& value, const View& out) { launch({}, ops["narrow"], value, out); });
  const View out = ints({0});
  set(5, out);
  EXPECT_ERROR(set(70000, ints({0})), OverflowError, "does not fit short");
  set(6, out);
  EXPECT_EQ(out.item<int>(), 6);

  const auto bump = graphed([&](const View& x) { launch({}, ops["wide"], x); });
  const View words = zeros<int>({8});
  bump(words.slice({{4, 4}}));
  EXPECT_ERROR(bump(words.slice({{1, 4}})), ValueError, "needs a multiple of 16");

  const auto save = graphed([&](const View& x) { words.slice({{0, 4}}).copy_from(x); });
  save(words.slice({{4, 4}}));
  EXPECT_ERROR(save(words.slice({{2, 4}})), ValueError, "may overlap");
  EXPECT_THAT(words.to_vector<int>(), ElementsAre(1, 0, 0, 0, 1, 0, 0, 0));
}

TEST_F(Graphs, WhatCannotBeRepeatedIsRefusedAndNothingRuns) {
  std::optional<View> kept;
  const std::pair<const char*, std::function<void(const View&)>> cases[] = {
      {"read back", [](const View& x) { x.item<int>(); }},
      {"a wait on the host", [&](const View& /*x*/) { stream().sync(); }},
      {"an event", [&](const View& /*x*/) { stream().record(); }},
      {"another library", [](const View& x) { x.order_before(nullptr); }},
      {"raw address in argument 2", [&](const View& x) { launch({}, ops["narrow"], 1, x.ptr()); }},
      {"keeps past the call", [&](const View& /*x*/) { kept = zeros<int>({1}); }},
      {"read back", [](const View& x) { EXPECT_THROW(x.item<int>(), RecordingError); }},
      {"another thread's work",
       [&](const View& x) { std::jthread([&] { EXPECT_THROW(axpy(1, x, x), RecordingError); }); }},
  };
  const View x = ints({1});
  for (const auto& [text, action] : cases) {
    const auto function = graphed([&, action = action](const View& own) {
      axpy(1, own, own);
      action(own);
    });
    EXPECT_ERROR(function(x), RecordingError, text);
  }
  EXPECT_EQ(x.item<int>(), 1);
  EXPECT_ERROR(kept->item<int>(), RecordingError, "none of that work ran");
  EXPECT_ERROR(axpy(1, *kept, x), RecordingError, "none of that work ran");
  graphed([&](const View& own) { kept = own; })(x);
  EXPECT_ERROR(axpy(1, x, *kept), RecordingError, "stood for an argument");
}

TEST_F(Graphs, ANamedStreamIsKeptAndOthersFollowTheRuleOfOrder) {
  const auto on = graphed([&](const Stream& where, const Span<int>& x, const Span<int>& y) {
    y.fill(5, where);
    launch(where, {.block = 4}, ops["axpy"], 2, x, y);
  });
  const Stream other = gpu().create_stream();
  for (const Stream& each : {stream(), other, stream()}) {
    const Span<int> y = allocate<int>(4, each);
    on(each, upload(std::vector{1, 1, 1, 1}, each), y);
    EXPECT_THAT(y.to_vector(each), Each(7));
  }
  EXPECT_EQ(on.cache().info().misses, 2U);

  const auto both = graphed([&](const Span<int>& x, const Span<int>& y) {
    x.fill(3, other);
    launch({.block = 4}, ops["axpy"], 1, x, y);
  });
  for (int call = 0; call < 3; ++call) {
    const Span<int> y = upload(std::vector(4, call), stream());
    both(allocate<int>(4, other), y);
    EXPECT_THAT(y.to_vector(stream()), Each(call + 3));
  }
}

TEST_F(Graphs, ThreadsShareOneOnStreamsOfTheirOwn) {
  const auto add = graphed([&](const Scalar<int>& a, const Span<int>& x) {
    for (int i = 0; i < 2; ++i) launch({}, ops["axpy"], a, x.subspan(0, 1), x.subspan(1));
  });
  std::vector<std::jthread> threads;
  for (int id = 1; id <= 4; ++id) {
    threads.emplace_back([&add, id] {
      const Stream own = gpu().create_stream();
      const Span<int> x = upload(std::vector{1, 0}, own);
      for (int call = 0; call < 25; ++call) add(id, x);
      EXPECT_THAT(x.to_vector(own), ElementsAre(1, 50 * id));
    });
  }
}

TEST_F(Graphs, WorkThatItHandsToAnotherThreadRunsOnEveryCall) {
  const View one = ints({1}), total = ints({0}), x = ints({1});
  const auto function = graphed([&](const View& own) {
    axpy(1, one, own);
    std::jthread([&] { axpy(1, one, total); }).join();
  });
  for (int call = 0; call < 3; ++call) function(x);
  EXPECT_EQ(x.item<int>(), 4);
  EXPECT_EQ(total.item<int>(), 3);
}

TEST_F(Graphs, AnotherThreadsWorkMayNotOvertakeItsOwn) {
  const View x = ints({1}), global = ints({1, 1}), other = ints({0});
  const Span<int> apart = allocate<int>(1, stream());
  const Graph graph(capture_graph(stream(), [&] { launch(stream(), {}, ops["narrow"], short{1}, apart); }));
  const auto on_a_thread = [&](const View& from, const View& to) { std::jthread([&] { axpy(1, from, to); }); };
  const std::function<void(const View&)> cases[] = {
      [&](const View& own) { axpy(1, own, own), on_a_thread(x, other); },
      [&](const View& /*own*/) { axpy(1, global, global), on_a_thread(global.slice({{1, 1}}), other); },
      [&](const View& own) { axpy(1, other, own), on_a_thread(other, other); },
      [&](const View& /*own*/) { on_a_thread(other, zeros<int>({1})); },
      [&](const View& own) {
        axpy(1, own, own);
        std::jthread([&] { graph.launch(stream()); });
      },
  };
  for (const auto& each : cases) EXPECT_ERROR(graphed(each)(x), RecordingError, "work that may use its arrays");
  EXPECT_EQ(x.item<int>(), 1);
}

TEST_F(Graphs, AnotherThreadsWorkOnItsArrayWaitsOutASlowRecording) {
  const View one = ints({1}), total = ints({0});
  std::latch has_begun(1);
  std::jthread other([&] { has_begun.wait(), axpy(10, one, total); });
  const auto slow = graphed([&](const View& own) {
    axpy(1, one, own);
    if (++runs == 1) has_begun.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    axpy(1, one, own);
  });
  slow(total);
  other.join();
  slow(total);
  EXPECT_EQ(total.item<int>(), 14);
  EXPECT_EQ(runs, 1);
}

TEST_F(Graphs, AThreadThatItWakesComesAfterItsWork) {
  const View one = ints({1});
  // The second thread may be recording too, and be done first.
  for (int round = 0; round < 20; ++round) {
    const View total = ints({1});
    const auto add = [&] { axpy(10, one, total); };
    std::latch is_woken(1);
    std::jthread other([&] { is_woken.wait(), round % 2 ? add() : graphed(add)(); });
    graphed([&](const View& own) {
      axpy(1, own, own);
      is_woken.count_down();
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    })(total);
    other.join();
    ASSERT_EQ(total.item<int>(), 12) << "round " << round;
  }
}

TEST_F(Graphs, AnotherThreadWaitsThoughItKnowsTheMemoryByAnotherName) {
  const View all = ints({1, 1}), last = all.slice({{1, 1}});
  const auto library = std::make_shared<OtherLibrary>();
  const FakeArray alias(library, Buffer::borrow(all.ptr(), 2 * sizeof(int)));
  const std::int64_t two = 2;
  const ArrayInfo info{all.ptr(), dtype_of<int>(), 32, {&two, 1}, nullptr, ArrayInfo::gpu, gpu().id()};
  const View tail = view_of({last.ptr(), dtype_of<int>(), 32, {}, nullptr, ArrayInfo::gpu, gpu().id()},
                            std::make_shared<FakeArray>(library, Buffer::borrow(last.ptr(), sizeof(int))));
  const View ones = ints({1, 1});
  gpu().sync();
  std::latch is_woken(1);
  std::jthread other([&] { is_woken.wait(), launch({.block = 2}, ops["axpy"], 10, ones, to_argument(info, alias)); });
  graphed([&] {
    axpy(1, tail, tail);
    is_woken.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  })();
  other.join();
  gpu().sync();
  EXPECT_THAT(all.to_vector<int>(), ElementsAre(11, 12));
}

TEST_F(Graphs, AnotherThreadReadsPinnedMemoryAfterItsWork) {
  const Buffer pinned = std::make_shared<LegacyPinnedMemoryResource>()->allocate(1, stream());
  pinned.host_bytes()[0] = std::byte{1};
  std::latch is_woken(1);
  std::byte read{};
  std::jthread other([&] { is_woken.wait(), read = pinned.host_bytes()[0]; });
  graphed([&](const Buffer& own) {
    own.fill(std::uint8_t{7}, stream());
    is_woken.count_down();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  })(pinned);
  other.join();
  EXPECT_EQ(read, std::byte{7});
}

TEST_F(Graphs, ARecordingWithAStepThatIsNotItsOwnServesOneCall) {
  const View x = ints({1});
  for (const bool is_own : {true, false}) {
    Recorder recorder({});
    recorder.before_each_step([=] { return is_own; });
    axpy(1, x, x);
    const Recording recording = recorder.finish();
    recording.replay({});
    EXPECT_EQ(recording.is_repeatable(), is_own);
  }
  EXPECT_EQ(x.item<int>(), 4);
}

TEST_F(Graphs, ARecordingIsKeptBesideAThreadThatLaunchesAllTheTime) {
  const View one = ints({1}), total = ints({0}), x = ints({0});
  std::atomic<int> launches = 0;
  std::jthread busy([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++launches) {
      axpy(1, one, total);
      total.item<int>();
    }
  });
  const auto add = graphed([&](const View& own) {
    for (int i = 0; i < 10; ++i) {
      axpy(1, one, own);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
  while (launches == 0) std::this_thread::yield();
  // A busy machine can stall some of the recordings.
  int calls = 0;
  for (; calls < 200 && add.cache().info().hits == 0; ++calls) add(x);
  busy = {};
  EXPECT_EQ(add.cache().info().hits, 1U);
  EXPECT_EQ(x.item<int>(), 10 * calls);
  EXPECT_EQ(total.item<int>(), launches);
}

TEST_F(Graphs, TheCacheVisitsEachRecordingThatItKeeps) {
  const auto identity = graphed([](const View& own) { return own; }, 2);
  for (const std::int64_t size : {1, 2, 3}) identity(zeros<int>({size}));
  std::set<const void*> results;
  identity.cache().for_each([&](const Recording& recording) { results.insert(recording.result.get()); });
  EXPECT_THAT(results, ElementsAre(testing::NotNull(), testing::NotNull()));
}

TEST_F(Graphs, ItJoinsACaptureAndAnotherRecording) {
  const auto add = graphed([&](const Scalar<int>& a, const View& x, const View& y) { axpy(a, x, y); });
  const auto twice = graphed([&](const Scalar<int>& a, const View& x, const View& y) {
    add(a, x, y);
    add(1, x, y);
  });
  const View y = ints({0});
  const GraphBuilder builder(stream());
  {
    const View x = ints({1});
    CaptureScope scope(builder);
    twice(10, x, y);
    twice(100, x, y);
    scope.finish();
  }
  gpu().sync();
  EXPECT_EQ(y.item<int>(), 0);
  builder.complete().launch(stream());
  stream().sync();
  EXPECT_EQ(y.item<int>(), 112);
}

TEST_F(Graphs, RandomProgramsGiveWhatThePlainFunctionDoes) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    const auto program = [&, seed](const Scalar<int>& a, const View& x, const View& y) {
      std::mt19937 random(seed);
      std::vector<View> all{x, y, zeros<int>({4}), full({8}, 3).slice({{7, 4, -2}})};
      for (int step = 0; step < 12; ++step) {
        const View to = all[random() % 4], from = all[random() % 4];
        const int value = static_cast<int>(random() % 4);
        if (value == 0 && to.layout().is_contiguous_c()) to.fill(std::as_bytes(std::span(&step, 1)));
        if (value == 1) (all[2] = empty<int>({4})).copy_from(from.slice({}));
        if (value == 2) launch({}, ops["mix"], a, from, to);
        if (value == 3) launch({}, ops["mix"], step, from, to);
      }
      return all[2];
    };
    const auto replayed = graphed(program);
    std::mt19937 random(seed);
    const std::vector start{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
    const View ours = ints(start), theirs = ints(start);
    for (int call = 0; call < 6; ++call) {
      const StridedLayout::Slice x{static_cast<int>(random() % 3), 4, seed % 2 + 1},
          y{static_cast<int>(random() % 8), 4};
      EXPECT_EQ(replayed(call, ours.slice({x}), ours.slice({y})).to_vector<int>(),
                program(call, theirs.slice({x}), theirs.slice({y})).to_vector<int>());
      ASSERT_EQ(ours.to_vector<int>(), theirs.to_vector<int>()) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace cupola
