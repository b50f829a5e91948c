#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>
#include <sstream>
#include <thread>

#include "compiler/compiler_test.hpp"
#include "compiler/workers/pool.hpp"
#include "cupola/support/text.hpp"
#include "support/parallel.hpp"
#include "support/paths.hpp"

namespace cupola {
namespace {

using namespace std::chrono_literals;

/// It takes far longer than any test.
constexpr const char* kEndless = R"(
template <int n> __global__ void churn(double* x) {
  #pragma unroll
  for (int i = 0; i < 200; ++i) x[i] = sin(x[i + n]) * pow(x[i], n);
  if constexpr (n > 0) x[0] += (size_t)churn<n - 1>;
}
template __global__ void churn<150>(double*);)";

/// Each test runs in a child, which starts with no workers. They are known by a variable that they inherit.
class Workers : public CompilerTest {
 protected:
  /// A worker removes its folder a moment after its program has ended.
  void TearDown() override {
    EXPECT_TRUE(soon([&] { return std::filesystem::is_empty(mark_); }));
    CompilerTest::TearDown();
  }

  pid_t start(const std::function<void()>& action) const {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child != 0) return child;
    setenv("CUPOLA_TEST_MARK", mark_.c_str(), 1);
    setenv("TMPDIR", mark_.c_str(), 1);
    EXPECT_NO_THROW(action());
    std::fflush(nullptr);
    _exit(HasFailure());
  }

  static void expect_success(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }

  /// The processes that run the tools, and not those that watch them.
  std::vector<pid_t> workers() const {
    std::vector<pid_t> found;
    for (const std::string& name : list_folder("/proc")) {
      const Path process = Path("/proc") / name;
      if (read_start(process / "comm") != "cupola-worker\n" || !is_present(process / "fd/2")) continue;
      if (read_start(process / "environ").find(mark_) != std::string::npos) found.push_back(std::stoi(name));
    }
    return found;
  }

  static bool soon(const std::function<bool()>& condition) {
    for (int tries = 0; tries < 3000 && !condition(); ++tries) std::this_thread::sleep_for(10ms);
    return condition();
  }

  /// Its folder is made before it forks the process that runs the tools, and its library is loaded after.
  bool one_is_compiling() const {
    return soon([&] {
      const std::vector<pid_t> all = workers();
      std::ostringstream maps;
      if (all.size() == 1) maps << std::ifstream(concat("/proc/", all[0], "/maps")).rdbuf();
      return maps.str().find("nvrtc") != std::string::npos;
    });
  }

  const Path mark_ = [] {
    std::filesystem::create_directory("temporary");
    return std::filesystem::absolute("temporary");
  }();
};

TEST_F(Workers, AMissStartsOneThatIsNoChildAndAHitStartsNone) {
  expect_success(start([&] {
    compile(kFill);
    compile(concat(kFill, "// again"));
    EXPECT_EQ(workers().size(), 1U);
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
  }));
  EXPECT_TRUE(soon([&] { return workers().empty(); }));
  expect_success(start([&] {
    EXPECT_TRUE(is_hit([] { compile(kFill); }));
    EXPECT_TRUE(workers().empty());
  }));
}

TEST_F(Workers, ThreadsGetOneEachUpToTheLimit) {
  expect_success(start([&] {
    const int limit = compiler::worker_limit();
    const int count = std::min(limit, 4) + 2;
    run_in_parallel(count, count, [](std::size_t index) { compile(concat("#include <cuda_fp16.h>\n//", index)); });
    EXPECT_GE(std::ssize(workers()), std::min(limit, 2));
    EXPECT_LE(std::ssize(workers()), limit);
  }));
}

TEST_F(Workers, ACrashIsAnErrorAndOneThatHasGoneIsReplaced) {
  expect_success(start([&] {
    auto crashing = std::async(std::launch::async, [] { compile(kEndless, {.name = "endless.cu"}, CodeType::cubin); });
    ASSERT_TRUE(one_is_compiling());
    kill(workers().at(0), SIGKILL);
    EXPECT_ERROR(crashing.get(), Error,
                 "NVRTC was killed, perhaps for want of memory, while it was working on endless.cu");
    compile(kFill);
    kill(workers().at(0), SIGKILL);
    EXPECT_THAT(compile(kFill, {.no_cache = true}).kernels(), testing::Contains("fill"));
  }));
}

TEST_F(Workers, TheyEndWithAParentThatIsKilledThoughItsChildLivesAndAForkDoesNotWait) {
  const pid_t parent = start([&] {
    std::thread([] { compile(kEndless, {}, CodeType::cubin); }).detach();
    ASSERT_TRUE(one_is_compiling());
    if (fork() == 0) {
      write("forked", "");
      soon([] { return !is_present("forked"); });
      _exit(0);
    }
    pause();
  });
  EXPECT_TRUE(soon([] { return is_present("forked"); }));
  EXPECT_EQ(workers().size(), 1U);
  kill(parent, SIGKILL);
  waitpid(parent, nullptr, 0);
  EXPECT_TRUE(soon([&] { return workers().empty() && std::filesystem::is_empty(mark_); }));
  std::filesystem::remove("forked");
}

TEST_F(Workers, ProcessesThatMissTogetherCompileOnce) {
  std::vector<pid_t> ranks;
  ranks.reserve(8);
  for (int rank = 0; rank < 8; ++rank) {
    ranks.push_back(start([rank] {
      if (!is_hit([] { compile(concat("#include <cuda_fp16.h>\n", kFill)); })) write(concat("misses/", rank), "");
    }));
  }
  for (const pid_t rank : ranks) expect_success(rank);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator("misses"), {}), 1);
}

TEST_F(Workers, ARelativePathFollowsTheWorkingFolder) {
  for (const char* folder : {"a", "b"}) {
    std::filesystem::create_directory(folder);
    std::filesystem::current_path(folder);
    compile(kFill, {.time = "phases.csv"});
    EXPECT_TRUE(is_present("phases.csv"));
  }
}

}  // namespace
}  // namespace cupola
