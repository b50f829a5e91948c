// Short programs as a user would write them, against the one header that has everything.

#include <cuda.h>

#include <complex>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "cupola/all.hpp"
#include "cupola/support/text.hpp"
#include "io/scratch.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

class Programs : public FakeDriverTest {
 protected:
  template <class T>
  static std::string printed(const T& value) {
    std::ostringstream out;
    out << value;
    return out.str();
  }

  template <class T>
  void expect_fill(const T& value) const {
    for (const std::size_t count : {0, 1, 2, 7, 1000}) {
      const Span<T> whole = upload(std::vector<T>(count + 2), stream);
      whole.subspan(1, count).fill(value, stream);
      std::vector<T> expected(count + 2, value);
      expected.front() = expected.back() = T{};
      EXPECT_TRUE(whole.to_vector(stream) == expected) << count << " elements of " << sizeof(T) << " bytes";
    }
  }

  const Device gpu{0};
  const Stream stream = gpu.create_stream();
};

TEST_F(Programs, FillElementsOfAnySize) {
  expect_fill(1.5F);
  expect_fill(-0.1);
  expect_fill(std::int64_t{-1});
  expect_fill(std::complex<double>(1, 2));
  expect_fill(std::array<std::uint8_t, 3>{1, 2, 3});
  expect_fill(std::array<std::uint8_t, 4>{1, 2, 3, 4});
  expect_fill(std::array<std::int16_t, 3>{1, -2, 3});

  const Span<double> zeros = allocate<double>(1000, stream);
  fake_reset();
  zeros.fill(0, stream);
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuMemcpy")));
}

TEST_F(Programs, AllocateElementsFromAnyResource) {
  const auto pinned = std::make_shared<LegacyPinnedMemoryResource>();
  const Span<int> numbers = allocate<int>(3, stream, *pinned);
  numbers.copy_from(upload(std::array{4, 5, 6}, stream), stream);
  stream.sync();
  EXPECT_EQ(numbers.host()[2], 6);
  // This one rounds its sizes up.
  EXPECT_EQ(allocate<double>(3, stream, *std::make_shared<VirtualMemoryResource>(gpu)).size(), 3U);
}

TEST_F(Programs, MoveSpansAndVectorsThroughFiles) {
  const io::Scratch scratch;
  const std::vector<float> head{1, 2};
  io::File file(scratch.root() / "x.bin", "w+");
  EXPECT_EQ(file.write(borrow_host(head)), 8U);
  EXPECT_EQ(file.write(upload(std::array{3.0F}, stream)), 4U);

  std::vector<float> all(3);
  file.read_into(borrow_host(all), {.offset = 0});
  EXPECT_EQ(all, (std::vector<float>{1, 2, 3}));
  const Span<float> tail = allocate<float>(2, stream);
  file.read_into(tail, {.offset = 4});
  EXPECT_EQ(tail.to_vector(stream), (std::vector<float>{2, 3}));
  EXPECT_EQ(StridedMemoryView(tail, dtype_of<float>(), {1, 2}).size(), 2);
  EXPECT_EQ(printed(file), concat("File(", file.path(), ')'));
  io::release_pinned_memory();
}

TEST_F(Programs, KeepObjectsInUnorderedContainers) {
  std::unordered_map<Stream, int> work{{stream, 1}, {gpu.create_stream(), 2}};
  EXPECT_EQ(work.at(Stream::borrow(stream.handle())), 1);
  const Buffer buffer = allocate(8, stream);
  EXPECT_EQ((std::unordered_set{buffer, buffer.slice(0, 8), buffer.slice(0, 4)}).size(), 2U);
  EXPECT_EQ((std::unordered_set{gpu, Device(0), Device(1)}).size(), 2U);
  const GraphDefinition graph;
  const GraphNode node = graph.add(node::Empty{});
  EXPECT_EQ((std::unordered_set{node, graph.nodes()[0], node.then(node::Empty{})}).size(), 2U);
  static_assert(!std::is_default_constructible_v<std::hash<LaunchConfig>>);
}

TEST_F(Programs, PrintObjects) {
  const Kernel idle = kernel("template <int N> __global__ void idle() {}", "idle<3>");
  Buffer buffer = allocate(24, stream);
  EXPECT_EQ(printed(gpu), concat("GPU 0 (", gpu.name(), ')'));
  EXPECT_EQ(printed(gpu.compute_capability()), "9.0");
  EXPECT_EQ(printed(stream), concat("Stream(", hex(stream.id()), ')'));
  EXPECT_EQ(printed(gpu.default_stream()), "Stream(legacy default)");
  EXPECT_EQ(printed(Stream::per_thread_default()), "Stream(per-thread default)");
  EXPECT_EQ(printed(idle), "Kernel(idle<3>)");
  EXPECT_EQ(printed(*idle.code()), "ObjectCode(cubin, default_program)");
  EXPECT_EQ(printed(LaunchConfig{.grid = {4, 2}, .block = 32, .shmem_size = 64}),
            "LaunchConfig(grid (4, 2, 1), block (32, 1, 1), 64 bytes shared)");
  EXPECT_EQ(printed(GraphDefinition().add(node::launch({}, idle))), "GraphNode(kernel idle<3>)");
  EXPECT_EQ(printed(StridedMemoryView(buffer, dtype_of<float>(), {2, 3})),
            concat("StridedMemoryView(float32, shape (2, 3), strides (3, 1) at ", hex(buffer.handle()), ')'));
  EXPECT_EQ(printed(Span<float>(buffer)), concat("Buffer(24 bytes at ", hex(buffer.handle()), ')'));
  buffer.close();
  EXPECT_EQ(printed(buffer), "Buffer(closed)");
  // Nothing else is drawn in, even inside the namespace.
  EXPECT_EQ(printed(std::uint8_t{65}) + printed(std::filesystem::path("a")), "A\"a\"");
}

TEST_F(Programs, TimeWork) {
  const Buffer buffer = allocate(8, stream);
  fake_reset();
  const Milliseconds taken = time_on(stream, [&] { buffer.fill(0, stream); });
  EXPECT_GT(taken.count(), 0);
  const std::string calls = fake_calls();
  EXPECT_LT(calls.find("cuEventRecord"), calls.find("cuMemset"));
  EXPECT_GT(calls.rfind("cuEventRecord"), calls.find("cuMemset"));

  const Event start = stream.record({.timing_enabled = true});
  const Event end = stream.record({.timing_enabled = true});
  end.sync();
  EXPECT_EQ((end - start).count(), end.milliseconds_since(start));
}

static_assert((debug_dot::verbose | debug_dot::handles | debug_dot::conditional_node_params) ==
              (CU_GRAPH_DEBUG_DOT_FLAGS_VERBOSE | CU_GRAPH_DEBUG_DOT_FLAGS_HANDLES |
               CU_GRAPH_DEBUG_DOT_FLAGS_CONDITIONAL_NODE_PARAMS));

}  // namespace
}  // namespace cupola
