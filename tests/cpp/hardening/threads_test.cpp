// Sixteen threads on the same objects. Run it under ThreadSanitizer too: `make test-sanitized`.

#include <atomic>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include "cupola/io/file.hpp"
#include "cupola/memory/view.hpp"
#include "gpu/gpu_test.hpp"
#include "hardening/scene.hpp"

namespace cupola {
namespace {

constexpr int kThreads = 16;
constexpr int kRounds = 50;

void together(const std::function<void(int)>& work) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int number = 0; number < kThreads; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      work(number);
    });
  }
}

/// Hands out copies of the latest object. Whichever thread has the last copy of an earlier one destroys it.
template <class T>
class Latest {
 public:
  explicit Latest(std::function<T()> make) : make_(std::move(make)), value_(make_()) {}

  T operator*() {
    const std::lock_guard lock(mutex_);
    return value_;
  }

  void replace() {
    T other = make_();
    std::unique_lock lock(mutex_);
    std::swap(other, value_);
    lock.unlock();
    if constexpr (requires { other.close(); }) other.close();
  }

 private:
  std::function<T()> make_;
  std::mutex mutex_;
  T value_;
};

class Threads : public GpuTest {};

TEST_F(Threads, ShareStreamsBuffersKernelsEventsAndGraphs) {
  const Scene scene;
  std::atomic<int> calls = 0;
  const GraphDefinition definition = scene.definition([&] { ++calls; });
  const Graph graph(definition);
  const Stream other = gpu().create_stream();
  const Event event = gpu().create_event();
  together([&](int number) {
    const Span<int> mine = allocate<int>(4, scene.stream);
    for (int round = 0; round < kRounds; ++round) {
      scene.count(scene.stream);
      graph.launch(scene.stream);
      graph.update(definition);
      scene.stream.record(event);
      other.wait(event);
      scene.stream.record().sync();
      mine.fill(number, scene.stream);
      EXPECT_EQ(mine.to_vector(scene.stream), std::vector<int>(4, number));
      const Stream own = gpu().create_stream();
      Graph(capture_graph(own, [&] { launch(own, {}, scene.add, scene.total, 0); })).launch(scene.stream);
    }
  });
  scene.stream.sync();
  EXPECT_EQ(calls, kThreads * kRounds);
}

TEST_F(Threads, UseWhatOthersClose) {
  const Scene scene;
  const std::string cubin = Program(kAddSource).compile_for(gpu()).code();
  std::vector<std::weak_ptr<BufferState>> made;
  std::mutex made_mutex;
  {
    Latest<Stream> streams([] { return gpu().create_stream(); });
    Latest<Event> events([] { return gpu().create_event(); });
    Latest<Buffer> buffers([&] {
      Buffer buffer = allocate(64, scene.stream);
      const std::lock_guard lock(made_mutex);
      made.push_back(buffer.share());
      return buffer;
    });
    Latest<Kernel> kernels([&] { return Kernel(ObjectCode(CodeType::cubin, cubin), "add"); });
    Latest<GraphDefinition> definitions([&] { return scene.definition(); });
    Latest<Graph> graphs([&] { return Graph(*definitions); });
    Latest<io::File> files([] { return io::File("/proc/self/exe"); });
    const std::vector<std::function<void()>> actions = {
        [&] { streams.replace(); },
        [&] { events.replace(); },
        [&] { buffers.replace(); },
        [&] { kernels.replace(); },
        [&] { definitions.replace(); },
        [&] { graphs.replace(); },
        [&] { files.replace(); },
        [&] { launch(*streams, {.shmem_size = 60'000}, *kernels, scene.total, 1); },
        [&] { launch(scene.stream, {}, *kernels, *buffers, 1); },
        [&] { (*streams).record(*events); },
        [&] { (*streams).record().sync(); },
        [&] { (*streams).wait(*events); },
        [&] { (*streams).wait(scene.stream); },
        [&] { (*streams).sync(); },
        [&] { (*events).sync(); },
        [&] { (*buffers).slice(4).fill(1, scene.stream); },
        [&] { (*buffers).clone(scene.stream); },
        [&] { (*graphs).launch(scene.stream); },
        [&] { (*graphs).update_or_instantiate(*definitions); },
        [&] { (*graphs).to_dot(); },
        [&] { (*files).read_into(*buffers, {.offset = 0}); },
        [&] { (*files).read_into(*buffers, {.offset = 0, .stream = scene.stream}); },
        [&] { (*files).read_async(*buffers, {.offset = 0}).wait(); },
    };
    together([&](int number) {
      std::mt19937 chance(number);
      for (int round = 0; round < 4 * kRounds; ++round) actions[chance() % actions.size()]();
    });
    (*files).sync();
  }
  gpu().sync();
  for (const auto& buffer : made) EXPECT_TRUE(buffer.expired());
}

TEST_F(Threads, DroppingAnExportedBufferSpoilsNoCaptureThatBegins) {
  const Scene scene;
  together([&](int number) {
    for (int round = 0; round < 10 * kRounds; ++round) {
      if (number > 0) {
        const StridedMemoryView view(allocate(4, scene.stream), dtype_of<char>());
        EXPECT_EQ(StridedMemoryView::from_dlpack(view.to_dlpack()).ptr(), view.ptr());
        continue;
      }
      GraphBuilder builder(gpu().create_stream());
      builder.begin_building();
      scene.count(builder);
      EXPECT_NO_THROW(builder.end_building());
    }
  });
  gpu().sync();
}

TEST_F(Threads, CompileAndLinkOneProgram) {
  const Program program(kAddSource, {.arch = "sm_90"});
  const Linker linker({program.compile(CodeType::ptx)}, {.arch = "sm_90", .no_cache = true});
  together([&](int /*number*/) {
    EXPECT_THAT(program.compile().kernels(), testing::ElementsAre("add"));
    EXPECT_THAT(linker.link().kernels(), testing::ElementsAre("add"));
    EXPECT_NE(program.handle(), nullptr);
  });
}

}  // namespace
}  // namespace cupola
