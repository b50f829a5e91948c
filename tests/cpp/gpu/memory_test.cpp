#include "cupola/cupola.hpp"
#include "cupola/memory/copy.hpp"
#include "cupola/memory/managed.hpp"
#include "cupola/memory/pool.hpp"
#include "cupola/memory/view.hpp"
#include "cupola/memory/virtual_resource.hpp"
#include "cupola/runtime/timing.hpp"
#include "gpu/gpu_test.hpp"

namespace cupola {
namespace {

using MemoryOnGpu = GpuTest;
using Ints = std::vector<int>;

constexpr const char* kTwice = R"(extern "C" __global__ void twice(int* x) { x[threadIdx.x] *= 2; })";

TEST_F(MemoryOnGpu, AKernelWorksOnASpanOfEachResource) {
  const Kernel twice = kernel(gpu(), kTwice, "twice");
  const std::shared_ptr<MemoryResource> resources[] = {
      std::make_shared<DeviceMemoryResource>(gpu(), DeviceMemoryResourceOptions{}),
      std::make_shared<PinnedMemoryResource>(),
      std::make_shared<ManagedMemoryResource>(),
      std::make_shared<LegacyPinnedMemoryResource>(),
      std::make_shared<SynchronousMemoryResource>(gpu()),
      std::make_shared<VirtualMemoryResource>(gpu())};
  for (const auto& resource : resources) {
    const Span<int> values(resource->allocate(16, stream()).slice(0, 16));
    values.copy_from(Ints{1, 2, 3, 4}, stream());
    launch(stream(), {.grid = 1, .block = 2}, twice, values.subspan(1, 2));
    EXPECT_EQ(values.to_vector(stream()), (Ints{1, 4, 6, 4}));
  }
  EXPECT_ERROR(launch(stream(), {.grid = 1, .block = 1}, twice, allocate<float>(1, stream())), TypeError, "float32");
}

TEST_F(MemoryOnGpu, AFillOfWideElementsIsRightAndCanBeTimed) {
  const Span<double> values = allocate<double>(1'000'003, stream());
  const Milliseconds taken = time_on(stream(), [&] { values.fill(0.1, stream()); });
  EXPECT_GT(taken.count(), 0);
  EXPECT_TRUE(values.to_vector(stream()) == std::vector(values.size(), 0.1));
}

TEST_F(MemoryOnGpu, BatchesAndStridedCopiesMoveTheRightBytes) {
  const Span<int> source = upload(Ints{1, 2, 3, 4, 5, 6}, stream());
  const Span<int> target = allocate<int>(6, stream());
  copy_batch(stream(), std::vector{source.subspan(0, 2).buffer(), source.subspan(2).buffer()},
             std::vector{target.subspan(4).buffer(), target.subspan(0, 4).buffer()});
  EXPECT_EQ(target.to_vector(stream()), (Ints{3, 4, 5, 6, 1, 2}));

  const StridedMemoryView rows(source.buffer(), dtype_of<int>(), {2, 3});
  rows.view(rows.layout().permuted({1, 0}), rows.dtype()).copy_to({target.buffer(), rows.dtype(), {3, 2}}, stream());
  EXPECT_EQ(target.to_vector(stream()), (Ints{1, 4, 2, 5, 3, 6}));
}

TEST_F(MemoryOnGpu, ManagedMemoryIsPrefetchedToTheHost) {
  const ManagedBuffer buffer(std::make_shared<ManagedMemoryResource>()->allocate(1 << 21, stream()));
  Span<int>(buffer).fill(7, stream());
  buffer.prefetch(Host{}, stream());
  stream().sync();
  EXPECT_EQ(Span<int>(buffer).host().back(), 7);
}

}  // namespace
}  // namespace cupola
