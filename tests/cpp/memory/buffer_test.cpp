#include <thread>

#include "memory/memory_test.hpp"

namespace cupola {
namespace {

using BufferTest = MemoryTest;

TEST_F(BufferTest, IsAllocatedAndFreedOnItsStream) {
  Buffer buffer = allocate(100, stream);
  EXPECT_EQ(buffer.size(), 100U);
  EXPECT_EQ(buffer.kind(), (MemoryKind{.device = 0, .device_accessible = true}));
  EXPECT_EQ(buffer.stream(), stream);
  EXPECT_EQ(buffer.memory_resource(), memory_resource(gpu));
  buffer.close();
  EXPECT_THAT(calls(), HasSubstr("cuMemFreeAsync " + name(stream)));
  EXPECT_EQ(buffer.handle(), 0U);
  EXPECT_ERROR(buffer.fill(0, stream), StateError, "this Buffer has been closed");
}

TEST_F(BufferTest, IsFreedOnTheStreamGivenLast) {
  const Stream other = gpu.create_stream();
  allocate(8, stream).set_deallocation_stream(other);
  allocate(8, stream).close(other);
  EXPECT_THAT(calls(),
              AllOf(HasSubstr("cuMemFreeAsync " + name(other)), Not(HasSubstr("cuMemFreeAsync " + name(stream)))));
}

TEST_F(BufferTest, OutlivesItsResourceAndStream) {
  Buffer buffer =
      std::make_shared<DeviceMemoryResource>(gpu, DeviceMemoryResourceOptions{})->allocate(4, gpu.create_stream());
  EXPECT_EQ(ledger(), "allocation: 1, event: 1, pool: 1, stream: 2");
  const Buffer part = buffer.slice(1, 2);
  buffer.close();
  part.fill(7, stream);
  EXPECT_EQ(read(part), (Bytes{7, 7}));
}

TEST_F(BufferTest, GoesOnTheSecondGpuFromAnyThread) {
  Buffer buffer = allocate(8, Device(1).default_stream());
  EXPECT_EQ(buffer.device_id(), 1);
  EXPECT_EQ(buffer.stream()->device(), Device(1));
  std::thread([&] {
    buffer.close();
    EXPECT_FALSE(Context::current());
  }).join();
  EXPECT_EQ(ledger(), "stream: 1");
}

TEST_F(BufferTest, LeavesAnotherThreadsDefaultStreamForTheLegacyOne) {
  allocate(8, Stream::per_thread_default());
  EXPECT_THAT(calls(), HasSubstr("cuMemFreeAsync 0x2"));
  Buffer buffer = allocate(8, Stream::per_thread_default());
  std::thread([&] { buffer.close(); }).join();
  EXPECT_THAT(calls(), HasSubstr("cuMemFreeAsync 0x1"));
}

TEST_F(BufferTest, WaitsForTheEndOfACaptureThatItsFreeWouldBreak) {
  Buffer buffer = allocate(8, stream);
  fake_fail("cuStreamIsCapturing", CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 0);
  buffer.close();
  EXPECT_EQ(ledger(), "allocation: 1, event: 1, stream: 1");
  free_deferred_buffers();
  EXPECT_EQ(ledger(), "event: 1, stream: 1");
}

TEST_F(BufferTest, RefusesImpossibleSizesBeforeTheDriverSeesThem) {
  const Buffer buffer = allocate(10, stream);
  fake_reset();
  EXPECT_ERROR(allocate(-4, stream), OverflowError, "is it -4?");
  EXPECT_ERROR(allocate<double>(SIZE_MAX / 4, stream), OverflowError, "elements of 8 bytes are too many");
  EXPECT_ERROR(Buffer::borrow(~0ULL - 1, 8), OverflowError, "past the end of the address space");
  EXPECT_ERROR(buffer.slice(8, 3), ValueError, "3 bytes at offset 8 runs past the end of a buffer of 10");
  EXPECT_ERROR(buffer.slice(11), ValueError, "past the end");
  EXPECT_ERROR(buffer.slice(2, SIZE_MAX), ValueError, "past the end");
  EXPECT_ERROR(buffer.copy_from(Bytes(11), stream), ValueError, "the source has 11 bytes and the destination 10");
  EXPECT_ERROR(buffer.slice(0, 6).copy_from(buffer.slice(4), stream), ValueError, "overlap");
  EXPECT_THAT(calls(), Not(HasSubstr("cuMem")));
}

TEST_F(BufferTest, OutOfMemorySaysAskedAndFree) {
  const Buffer taken = allocate(20ULL << 30, stream);
  EXPECT_ERROR(allocate(70ULL << 30, stream), CudaError,
               "CUDA_ERROR_OUT_OF_MEMORY: asked for 70.0 GiB on GPU 0, which has 60.0 GiB free of 80.0 GiB");
  const auto small = std::make_shared<DeviceMemoryResource>(gpu, DeviceMemoryResourceOptions{.max_size = 1 << 20});
  EXPECT_ERROR(small->allocate(2 << 20, stream), CudaError, "the pool's max_size is 1.0 MiB");
}

TEST_F(BufferTest, MayBeEmpty) {
  const Buffer empty = allocate(0, stream);
  EXPECT_FALSE(empty.is_closed());
  empty.fill(1, stream);
  empty.copy_from(empty.clone(stream), stream);
  EXPECT_EQ(read(empty), Bytes{});
  EXPECT_THAT(calls(), AllOf(Not(HasSubstr("cuMemAlloc")), Not(HasSubstr("cuMemcpy")), Not(HasSubstr("cuMemset"))));
}

TEST_F(BufferTest, FillsWithPatterns) {
  const Buffer buffer = allocate(8, stream);
  Span<std::uint16_t>(buffer).fill(0x0201, stream);
  Span<std::uint32_t>(buffer).subspan(1).fill(0x06050403, stream);
  EXPECT_EQ(read(buffer), (Bytes{1, 2, 1, 2, 3, 4, 5, 6}));
  const std::byte pattern[4]{};
  EXPECT_ERROR(buffer.fill(std::span(pattern, 3), stream), ValueError, "1, 2, or 4 bytes, not 3");
  EXPECT_ERROR(buffer.slice(2).fill(pattern, stream), ValueError, "size, 6, must be divisible by 4");
  EXPECT_ERROR(buffer.slice(2, 4).fill(pattern, stream), ValueError, "must be aligned");
}

TEST_F(BufferTest, ACopyWithHostMemoryIsDoneOnReturn) {
  const Span<float> values = upload(std::vector{1.5F, 2.5F, 3.5F}, stream);
  EXPECT_THAT(calls(), HasSubstr("cuStreamSynchronize " + name(stream)));
  EXPECT_EQ(Span<const float>(values).subspan(1).to_vector(stream), (std::vector{2.5F, 3.5F}));
  EXPECT_ERROR(values.host(), StateError, "the host cannot reach");
  EXPECT_ERROR(Span<double>(values.buffer()), ValueError, "12 bytes is no whole number of 8-byte elements");
  EXPECT_ERROR(Span<float>(values.buffer().slice(2, 4)), ValueError, "not aligned to the 4 bytes");
}

TEST_F(BufferTest, BorrowsMemoryAndKeepsItsOwner) {
  const Buffer on_second = allocate(8, Device(1).default_stream());
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watch = owner;
  Buffer borrowed = Buffer::borrow(on_second.handle(), 8, std::move(owner));
  EXPECT_EQ(borrowed, on_second);
  EXPECT_EQ(borrowed.device_id(), 1);
  EXPECT_FALSE(borrowed.stream());
  EXPECT_ERROR(borrowed.clone(stream), ValueError, "no memory_resource");
  EXPECT_FALSE(watch.expired());
  borrowed.close();
  EXPECT_TRUE(watch.expired());
  EXPECT_EQ(Buffer::borrow(reinterpret_cast<CUdeviceptr>(&watch), 1).kind(), MemoryKind{.host_accessible = true});
}

TEST_F(BufferTest, CopiesWithOptions) {
  const Buffer source = holding({1, 2});
  const Buffer target = allocate(2, stream);
  const CopyOptions options{
      .src_access_order = MemcpySrcAccessOrder::any, .src_location_hint = gpu, .dst_location_hint = Host{}};
  source.copy_to(target, stream, options);
  EXPECT_THAT(calls(), HasSubstr("cuMemcpyWithAttributesAsync order=3,flags=0,hints=12"));
  EXPECT_EQ(read(target), (Bytes{1, 2}));
  EXPECT_ERROR(source.copy_to(target, Stream::legacy_default(), options), TypeError, "LEGACY_DEFAULT_STREAM");
}

TEST_F(BufferTest, ABatchNamesEachRunOfOptionsOnce) {
  const std::vector sources{holding({1}), holding({}), holding({2, 3}), holding({4})};
  const Buffer all = allocate(4, stream);
  const std::vector targets{all.slice(3), all.slice(0, 0), all.slice(1, 2), all.slice(0, 1)};
  const std::vector<CopyOptions> options{{}, {}, {}, {.overlap_mode = MemcpyOverlapMode::prefer_overlap_with_compute}};
  copy_batch(stream, sources, targets, options);
  EXPECT_THAT(calls(),
              HasSubstr("cuMemcpyBatchAsync from 0 order=1,flags=0,hints=00 from 2 order=1,flags=1,hints=00\n"));
  EXPECT_EQ(read(all), (Bytes{4, 2, 3, 1}));
  EXPECT_ERROR(copy_batch(stream, sources, std::span(targets).first(3)), ValueError, "dsts has length 3");
  EXPECT_ERROR(copy_batch(stream, std::span(sources).first(2), std::span(targets).last(2)), ValueError, "at index 0");
}

}  // namespace
}  // namespace cupola
