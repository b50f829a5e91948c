#include <cstdlib>

#include "cupola/compiler/program.hpp"
#include "cupola/io/file.hpp"
#include "cupola/support/text.hpp"
#include "scratch.hpp"
#include "testing.hpp"

namespace cupola::io {
namespace {

using Profiler = FakeDriverTest;

TEST_F(Profiler, SeesCompilesAndTransfersOnlyWhileItIsNamed) {
  const Scratch scratch;
  const File file(scratch.put("a", "abc"));
  const auto printed = [&] {
    testing::internal::CaptureStdout();
    Program("__global__ void k() {}", {.name = "part.cu", .arch = "sm_90"}).compile();
    file.read();
    release_pinned_memory();
    return testing::internal::GetCapturedStdout();
  };
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  setenv("NVTX_INJECTION64_PATH", (folder / "fake_profiler/libfake_profiler.so").c_str(), 1);
  const std::string ranges = printed();
  unsetenv("NVTX_INJECTION64_PATH");
  EXPECT_EQ(ranges, concat("domain Cupola\nbegin 1 compile part.cu\nend 1\nbegin 2 read 3 bytes from ",
                           (scratch.root() / "a").native(), "\nend 2\n"));
  EXPECT_EQ(printed(), "");
}

}  // namespace
}  // namespace cupola::io
