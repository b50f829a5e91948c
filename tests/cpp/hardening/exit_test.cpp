// Programs that end at an awkward moment. Each runs in a process of its own.

#include <cstdlib>
#include <thread>

#include "cupola/compiler/exit.hpp"
#include "cupola/io/file.hpp"
#include "cupola/memory/resource.hpp"
#include "cupola/support/process.hpp"
#include "hardening/scene.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

struct Everything : Scene {
  Graph graph{definition()};
  Event event = stream.record();
  Buffer pinned = std::make_shared<LegacyPinnedMemoryResource>()->allocate(64, stream);
  io::File file{"/proc/self/exe"};
  Buffer bytes = allocate(1 << 16, stream);
  GraphBuilder builder{gpu.create_stream()};

  Everything() {
    graph.launch(stream);
    file.read_into(bytes, {.offset = 0, .stream = stream});
    builder.begin_building();
    count(builder);
  }
};

/// Made before CUDA starts, so destroyed after the driver has shut down.
std::optional<Everything> global;

/// A suite of this name runs first, so that its processes are forked before CUDA has started.
class ExitDeathTest : public testing::Test {
 protected:
  /// Twice, or as often as CUPOLA_TEST_RUNS says.
  static void expect_clean(void (*program)()) {
    const char* runs = std::getenv("CUPOLA_TEST_RUNS");
    for (int left = runs ? std::stoi(runs) : 2; left > 0; --left) {
      EXPECT_EXIT((program(), std::exit(0)), testing::ExitedWithCode(0), testing::Eq(""));
    }
  }

  /// Repeats `action` on a thread that is never joined, until the driver has gone.
  static void keep_doing(const std::function<void()>& action) {
    action();
    std::thread([action] {
      try {
        for (;;) action();
      } catch (const Error&) {
        if (!process::exiting()) throw;
      }
    }).detach();
  }
};

TEST_F(ExitDeathTest, WithObjectsInEveryKindOfStatic) {
  expect_clean([] {
    global.emplace();
    static const Everything local;
    thread_local const Everything per_thread;
    std::thread([] { thread_local const Everything in_another; }).join();
  });
}

TEST_F(ExitDeathTest, WithThreadsStillWorking) {
  expect_clean([] {
    const Everything* all = &global.emplace();
    keep_doing([scene = Scene(*all)] { scene.count(scene.stream); });
    keep_doing([stream = all->stream] { allocate(64, stream).fill(1, stream); });
    keep_doing([stream = all->stream] { stream.record().sync(); });
    keep_doing([scene = Scene(*all)] { Graph(scene.definition()).launch(scene.stream); });
    keep_doing([file = all->file, bytes = all->bytes] { file.read_into(bytes, {.offset = 0}); });
  });
}

TEST_F(ExitDeathTest, DuringACompile) {
  expect_clean([] {
    keep_doing([] { Program(kAddSource, {.arch = "sm_90", .no_cache = true}).compile(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    stop_compilers();
  });
}

}  // namespace
}  // namespace cupola
