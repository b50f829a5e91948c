#include "cupola/io/file.hpp"
#include "cupola/support/files.hpp"
#include "gpu_test.hpp"
#include "io/scratch.hpp"

namespace cupola::io {
namespace {

using FileOnGpu = GpuTest;

TEST_F(FileOnGpu, BytesSurviveEveryFormOfTransfer) {
  const Scratch scratch;
  const std::string bytes = random_bytes((70 << 20) + 3);
  const auto path = scratch.put("in", bytes);
  for (const bool direct : {false, true}) {
    const File in(path, "r", {.direct = direct});
    File out(scratch.root() / "out", "w", {.direct = direct});
    out.write(in.read({.size = 4097}));
    out.write(in.read({.offset = 4097, .size = 40 << 20, .stream = stream()}), {.stream = stream()});

    const std::uint64_t offset = 4097 + (40 << 20);
    const Buffer rest = allocate(bytes.size() - offset, stream());
    in.read_async(rest, {.offset = offset}).wait();
    out.write_async(rest);
    out.close();
    EXPECT_TRUE(read_file(scratch.root() / "out") == bytes);
  }
}

}  // namespace
}  // namespace cupola::io
