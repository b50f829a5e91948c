#include "file_test.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <thread>

namespace cupola::io {
namespace {

TEST_F(FileTest, ReadsAWholeFileAndSaysHow) {
  const std::string bytes = random_bytes(3 * kMiB + 5);
  const File file(scratch.put("a", bytes));
  EXPECT_EQ(file.size(), bytes.size());
  EXPECT_TRUE(bytes_of(file.read()) == bytes);
  EXPECT_TRUE(bytes_of(file.read(stream)) == bytes);
  EXPECT_EQ(bytes_of(file.read({.offset = 7, .size = 3})), bytes.substr(7, 3));
  EXPECT_EQ(file.backend(), Backend::ring);
  EXPECT_THAT(file.reason(), StartsWith("this file has no direct path to the GPU: "));
  EXPECT_STREQ(file.method(), "buffered");
  file.sync();
}

TEST_F(FileTest, MovesAnyRangeAroundChunkAndBlockEdges) {
  constexpr std::size_t kChunk = 8192;
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  const auto near_edge = [&] { return std::max<int>(0, static_cast<int>(random() % 12 * 4096 + random() % 5) - 2); };
  for (int trial = 0; trial < 300; ++trial) {
    std::string model = random_bytes(96 << 10, trial);
    const auto path = scratch.put("a", model);
    const File file(path, "r+", {.direct = random() % 2 == 0, .threads = 1 + random() % 4, .chunk_size = kChunk});
    const std::size_t offset = near_edge();
    const std::size_t size = near_edge();
    const std::size_t skip = random() % 3 * 2048;
    const bool write = random() % 2;
    SCOPED_TRACE(concat("trial ", trial, ": ", size, " bytes at ", offset));

    std::string memory = random_bytes(skip + size + 9, 1000 + trial);
    std::string expected = memory;
    const Buffer buffer = random() % 3 ? on_gpu(memory) : on_host(memory);
    move(file, write, buffer.slice(skip, size), offset, kForms.at(random() % 3));
    write ? model.replace(offset, size, expected, skip, size) : expected.replace(skip, size, model, offset, size);
    ASSERT_TRUE(bytes_of(buffer) == expected);
    ASSERT_TRUE(read_file(path) == model);
  }
}

TEST_F(FileTest, ATransferMayBeLargerThanAllThePinnedMemory) {
  const std::string bytes = random_bytes(50 * kMiB + 3);
  for (const bool direct : {false, true}) {
    const File file(scratch.root() / "a", "w+", {.direct = direct, .threads = 16});
    move(file, true, on_gpu(bytes), 4095, Form::ordered);
    for (const Form form : kForms) {
      const Buffer target = allocate(bytes.size(), stream);
      move(file, false, target, 4095, form);
      EXPECT_TRUE(bytes_of(target) == bytes);
    }
  }
  EXPECT_LT(pinned_bytes(), 128 * kMiB);
}

TEST_F(FileTest, WorksBeyondFourGiB) {
  constexpr std::uint64_t kOffset = (std::uint64_t{4} << 30) - 4097;
  const std::string bytes = random_bytes(3 * kMiB);
  for (const Form form : kForms) {
    const File file(scratch.root() / "sparse", "w+", {.direct = form == Form::future});
    move(file, true, on_gpu(bytes), kOffset, form);
    EXPECT_EQ(file.size(), kOffset + bytes.size());
    const Buffer target = allocate(bytes.size(), stream);
    move(file, false, target, kOffset, form);
    EXPECT_TRUE(bytes_of(target) == bytes);
    EXPECT_EQ(bytes_of(file.read({.offset = kOffset + 5000, .size = 4})), bytes.substr(5000, 4));
  }
}

TEST_F(FileTest, AnEmptyFileGivesAnEmptyBuffer) {
  const File file(scratch.put("empty", ""));
  EXPECT_EQ(file.read().size(), 0U);
  EXPECT_EQ(file.read(stream).size(), 0U);
  EXPECT_EQ(file.read_batch_async({}).wait(), 0U);
  EXPECT_EQ(pinned_bytes(), 0U);
}

TEST_F(FileTest, ABatchMixesGpusAndTheHost) {
  const std::string bytes = random_bytes(kMiB);
  const File file(scratch.put("a", bytes));
  std::string host(1000, '\0');
  for (const bool ordered : {false, true}) {
    std::vector<Range> ranges{{on_host(host), ordered ? 5U : 9U}};
    for (int i = 0; i < 600; ++i) ranges.push_back({allocate(i, Device(i % 2).default_stream()), 1000U * (600 - i)});
    EXPECT_EQ(file.read_batch(ranges, {.stream = ordered ? std::optional(stream) : std::nullopt}), 1000U + 599 * 300);
    file.sync();
    for (const auto& [buffer, offset] : ranges) ASSERT_EQ(bytes_of(buffer), bytes.substr(offset, buffer.size()));
  }
}

TEST_F(FileTest, ColdDataIsReadRoundThePageCache) {
  const std::string bytes = random_bytes(9 * kMiB + 1);
  const auto path = scratch.put("a", bytes);
  const File file(path, "r+");
  file.read();
  EXPECT_STREQ(file.method(), "buffered");
  file.flush();
  const FileDescriptor descriptor = FileDescriptor::open(path, O_RDONLY);
  posix_fadvise(descriptor.get(), 0, 0, POSIX_FADV_DONTNEED);
  struct statfs system{};
  fstatfs(descriptor.get(), &system);
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(bytes_of(file.read()) == bytes);
    EXPECT_STREQ(file.method(), system.f_type == TMPFS_MAGIC ? "buffered" : "O_DIRECT");
  }
}

TEST_F(FileTest, ShortReadsAndWritesAreContinued) {
  const std::string bytes = random_bytes(100'000);
  disk.most = 777;
  for (const bool direct : {false, true}) {
    const File file(scratch.root() / "a", "w+", {.direct = direct, .chunk_size = 16384});
    file.write(on_gpu(bytes));
    EXPECT_TRUE(bytes_of(file.read()) == bytes);
  }
}

TEST_F(FileTest, AFailureNamesPathAndOffsetAndLeavesNothingInFlight) {
  const auto path = scratch.put("a", random_bytes(kMiB));
  const Buffer buffer = allocate(kMiB, stream);
  disk.bad_offset = 70'001;
  disk.delay_ms = 1;
  for (const Form form : kForms) {
    const File file(path, "r+", {.threads = 4, .chunk_size = 16384});
    disk.error = EIO;
    EXPECT_ERROR(move(file, false, buffer, 0, form), FileError,
                 concat("cannot read at offset 70001 of ", path, ": Input/output error"));
    EXPECT_EQ(disk.busy, 0);
    disk.error = ENOSPC;
    EXPECT_ERROR(move(file, true, buffer, 0, form), FileError,
                 concat("cannot write at offset 70001 of ", path, ": No space left on device"));
    EXPECT_EQ(disk.busy, 0);
    // It has been reported once, and the file still works.
    EXPECT_EQ(file.read({.offset = 0, .size = 9}).size(), 9U);
  }
  const std::string calls = fake_calls();
  EXPECT_GT(calls.rfind("cuStreamSynchronize"), calls.rfind("cuMemcpyAsync"));
}

TEST_F(FileTest, AFileThatEndsEarlyIsAnError) {
  const auto path = scratch.put("a", random_bytes(kMiB));
  const File file(path, "r", {.threads = 1, .chunk_size = 4096});
  const Buffer buffer = allocate(kMiB, stream);
  EXPECT_ERROR(file.read_into(buffer, {.offset = 1}), FileError,
               "1048576 bytes at offset 1, past the end at offset 1048576");
  EXPECT_ERROR(file.read({.offset = kMiB + 1}), FileError, "past the end");
  EXPECT_ERROR(file.read({.size = SIZE_MAX}), FileError, "past the end");
  EXPECT_ERROR(file.read_into(buffer, {.offset = UINT64_MAX}), OverflowError, "largest offset");

  disk.delay_ms = 2;
  const Transfer transfer = file.read_async(buffer);
  resize_file(path, kMiB - 5000);
  disk.delay_ms = 0;
  EXPECT_ERROR(transfer.wait(), FileError, concat("past the end at offset ", kMiB - 5000, " of ", path));
}

TEST_F(FileTest, AFailureOfTheDriverIsReportedAndLeaksNothing) {
  const File file(scratch.put("a", random_bytes(64 << 10)), "r", {.chunk_size = 4096});
  const Buffer buffer = allocate(64 << 10, stream);
  for (const char* call : {"cuMemHostAlloc", "cuMemcpyAsync", "cuEventRecord", "cuEventCreate"}) {
    for (const Form form : kForms) {
      release_pinned_memory();
      fake_fail(call, 2, 0);
      EXPECT_ERROR(move(file, false, buffer, 0, form), CudaError, "CUDA_ERROR_OUT_OF_MEMORY");
      move(file, false, buffer, 0, form);
    }
  }
}

TEST_F(FileTest, PinnedMemoryCanBeReleasedAsSoonAsATransferIsDone) {
  const File file(scratch.put("a", random_bytes(4096)), "r");
  const Buffer buffer = allocate(4096, stream);
  for (int round = 0; round < 50; ++round) {
    move(file, false, buffer, 0, Form::ordered);
    release_pinned_memory();
    ASSERT_EQ(pinned_bytes(), 0U);
  }
}

TEST_F(FileTest, ALostContextFreesTheThreadsOfATransferThatNobodyWaitsFor) {
  const Buffer buffer = on_gpu("abc");
  const File file(scratch.put("a", ""), "w");
  // The stream begins the transfer and gets no further: these two are accepted, and never run.
  fake_fail("cuStreamWriteValue32", 0, 0);
  fake_fail("cuLaunchHostFunc", 0, 1);
  const Transfer transfer = file.write_async(buffer, {.stream = stream});
  fake_fault(700);
  for (int looks = 0; looks < 1000 && !transfer.is_done(); ++looks) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  EXPECT_TRUE(transfer.is_done());
  EXPECT_ERROR(transfer.wait(), CudaError, "The context is lost");
  fake_reset();
}

TEST_F(FileTest, AFailureThatNobodyWaitedForComesOutLater) {
  const Buffer buffer = on_gpu("abc");
  File full("/dev/full", "w");
  full.write_async(buffer);
  EXPECT_ERROR(full.close(), FileError, "cannot write at offset 0 of /dev/full: No space left on device");
  EXPECT_TRUE(full.is_closed());

  const File ordered("/dev/full", "w");
  ordered.write(buffer, {.stream = stream});
  EXPECT_ERROR(ordered.sync(), FileError, "No space left");
}

TEST_F(FileTest, ProgressIsReportedAndAnInterruptStops) {
  const File file(scratch.put("a", random_bytes(kMiB)), "r", {.threads = 2, .chunk_size = 4096});
  disk.delay_ms = 1;
  std::vector<std::uint64_t> seen;
  file.read({.progress = [&](std::uint64_t done, std::uint64_t total) {
    EXPECT_EQ(total, kMiB);
    seen.push_back(done);
  }});
  EXPECT_GT(seen.size(), 1U);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
  EXPECT_EQ(seen.back(), kMiB);

  disk.delay_ms = 30;
  disk.calls = 0;
  set_host_hooks({.check_interrupt = [] { throw StateError("interrupted"); }});
  EXPECT_ERROR(file.read(), StateError, "interrupted");
  EXPECT_EQ(disk.busy, 0);
  EXPECT_LT(disk.calls, 256);

  set_host_hooks({});
  const Transfer transfer = file.read_async(allocate(kMiB, stream), {.offset = 0});
  transfer.cancel();
  EXPECT_ERROR(transfer.wait(), FileError, "Operation canceled");
  file.sync();
}

TEST_F(FileTest, ATransferFollowsTheWorkInItsBuffersStream) {
  const File file(scratch.put("a", "abc"));
  const Buffer buffer = allocate(3, stream);
  fake_reset();
  fake_set_busy(1);
  file.read_into(buffer);
  const std::string calls = fake_calls();
  EXPECT_LT(calls.find("cuEventSynchronize"), calls.find("cuMemcpyAsync"));
}

TEST_F(FileTest, ModesKeepWhatTheyShould) {
  const auto path = scratch.put("a", "old");
  const Buffer bytes = on_gpu("12");
  EXPECT_ERROR(File(path, "x"), FileError, "File exists");
  EXPECT_ERROR(File(path, "rw"), ValueError, "mode must be");
  EXPECT_ERROR(File(path, "w", {.threads = 0}), ValueError, "threads must be from 1 to 16, not 0");
  EXPECT_ERROR(File(path, "w", {.chunk_size = 5}), ValueError, "multiple of 4096");
  EXPECT_ERROR(File(path).write(bytes), FileError, "only for reading");
  EXPECT_ERROR(File(path, "a").read(), FileError, "only for writing");
  EXPECT_ERROR(File(path).read_into(bytes, {.size = 3}), ValueError, "cannot read 3 bytes into 2 bytes of memory");
  File(path, "ab").write(bytes);
  EXPECT_EQ(read_file(path), "old12");

  const File file(path, "w");
  file.write(bytes);
  file.write(bytes, {.size = 1});
  file.write(bytes, {.offset = 4});
  file.write(bytes);
  EXPECT_EQ(read_file(path), std::string("121\0"
                                         "1212",
                                         8));

  EXPECT_ERROR(File(scratch.root()), FileError, "Is a directory");
  mkfifo((scratch.root() / "pipe").c_str(), 0600);
  EXPECT_ERROR(File(scratch.root() / "pipe"), FileError, "the pipe or terminal");
}

TEST_F(FileTest, ThreadsShareAFileAndTheRing) {
  const std::string bytes = random_bytes(256 << 10);
  const File file(scratch.put("a", bytes), "r", {.threads = 16, .chunk_size = 4096});
  std::vector<std::jthread> threads;
  threads.reserve(30);
  for (std::size_t i = 0; i < 30; ++i) {
    threads.emplace_back([&, i] {
      const Buffer target = allocate(i % 2 ? 100 : 200'000, stream);
      move(file, false, target, i, kForms.at(i % 3));
      EXPECT_TRUE(bytes_of(target) == bytes.substr(i, target.size()));
    });
  }
  threads.clear();
  EXPECT_LT(pinned_bytes(), 128 * kMiB);
}

TEST(FileClose, ReportsWhatTheDiskSaysOnlyThen) {
  const Scratch scratch;
  File file(scratch.root() / "x", "w");
  const File copy = file;
  disk.close_error = EDQUOT;
  EXPECT_ERROR(file.close(), FileError, "cannot finish writing");
  EXPECT_TRUE(file.is_closed());
  EXPECT_EQ(copy.size(), 0U);
}

}  // namespace
}  // namespace cupola::io
