// Where transfers go, and in what order.

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <thread>

#include "cupola/io/exit.hpp"
#include "file_test.hpp"
#include "io/engine/open_file.hpp"
#include "io/engine/plan.hpp"
#include "io/engine/transfer_state.hpp"
#include "memory/buffer_state.hpp"

namespace cupola::io {
namespace {

using FileOrder = FileTest;

void pause_a_little() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

TEST_F(FileOrder, ATransferWithoutAnOffsetGoesOnFromTheLast) {
  const auto path = scratch.put("a", "HEADbodytail");
  const File file(path, "r+");
  EXPECT_EQ(bytes_of(file.read({.size = 2})), "HE");
  EXPECT_EQ(bytes_of(file.read({.size = 2})), "AD");
  file.write(on_gpu("BODY"));
  EXPECT_EQ(file.tell(), 8U);
  EXPECT_ERROR(file.read({.size = 5}), FileError, "a read without an offset goes on from offset 8");
  EXPECT_EQ(bytes_of(file.read({.size = 1})), "t");
  EXPECT_EQ(bytes_of(file.read()), "HEADBODYtail");
  file.write(on_gpu("!"), {.offset = file.seek(0, SEEK_END)});
  EXPECT_EQ(file.seek(-2, SEEK_CUR), 11U);
  file.write(on_gpu("L"));
  EXPECT_EQ(read_file(path), "HEADBODYtaiL!");
}

TEST_F(FileOrder, AWriteThatCouldFollowAWriteOrAReadIsRefused) {
  const auto path = scratch.root() / "a";
  const File file(path, "w+");
  file.write(on_gpu("abcdef"));
  file.read({.offset = 0, .size = 2});
  EXPECT_ERROR(file.write(on_gpu("X")), ValueError,
               "last write ended at 6, and a read has since jumped and ended at 2");
  file.read();
  file.write(on_gpu("g"));
  EXPECT_EQ(read_file(path), "abcdefg");
}

TEST_F(FileOrder, OverlappingTransfersWaitAndOthersDoNot) {
  const auto path = scratch.put("a", "........");
  const File file(path, "r+", {.threads = 4});
  const File other(path, "r+", {.threads = 4});
  std::string first = "aaaa", second = "bb", apart = "cc", seen = "??", last = "d";
  disk.held_offset = 0;
  file.write_async(on_host(first), {.offset = 0});
  const Transfer overwrite = file.write_async(on_host(second), {.offset = 2});
  const Transfer read = other.read_async(on_host(seen), {.offset = 1});
  const Transfer after_the_read = file.write_async(on_host(last), {.offset = 1});
  file.write_async(on_host(apart), {.offset = 4}).wait();
  pause_a_little();
  EXPECT_FALSE(overwrite.is_done() || read.is_done() || after_the_read.is_done());
  disk.held_offset = -1;
  file.sync();
  other.sync();
  EXPECT_EQ(seen, "ab");
  EXPECT_EQ(read_file(path), "adbbcc..");
}

TEST_F(FileOrder, EachFormWaitsForAnEarlierReadIntoItsMemory) {
  const File in(scratch.put("in", "new"));
  for (const Form form : kForms) {
    const File out(scratch.root() / "out", "w");
    const Buffer memory = on_gpu("old");
    disk.held_offset = 0;
    in.read_async(memory, {.offset = 0});
    const std::jthread releaser([] { pause_a_little(), disk.held_offset = -1; });
    move(out, true, memory, 1, form);
    in.sync();
    EXPECT_EQ(read_file(out.path()).substr(1), "new");
  }
}

TEST_F(FileOrder, ACancelledTransferEndsAtOnceAndLetsNoLaterOneOvertake) {
  const File file(scratch.root() / "a", "w", {.threads = 4});
  std::string first = "aaa", second = "bb", third = "c";
  disk.held_offset = 0;
  file.write_async(on_host(first));
  const Transfer cancelled = file.write_async(on_host(second), {.offset = 1});
  const Transfer last = file.write_async(on_host(third), {.offset = 2});
  cancelled.cancel();
  EXPECT_ERROR(cancelled.wait(), FileError, "stopped after 0 of 2 bytes");
  pause_a_little();
  EXPECT_FALSE(last.is_done());
  disk.held_offset = -1;
  file.sync();
  EXPECT_EQ(read_file(file.path()), "aac");
}

TEST_F(FileOrder, OpeningWithWEmptiesTheFileAfterEarlierWrites) {
  const auto path = scratch.root() / "a";
  std::string old = "a long one";
  disk.held_offset = 0;
  const Transfer transfer = File(path, "w").write_async(on_host(old));
  const std::jthread releaser([] { pause_a_little(), disk.held_offset = -1; });
  const File again(path, "w");
  transfer.wait();
  EXPECT_EQ(read_file(path), "");
}

TEST_F(FileOrder, TheLaterRangeOfABatchWins) {
  const File file(scratch.root() / "a", "w", {.threads = 4});
  std::string first = "aaa", second = "b";
  disk.held_offset = 0;
  const std::jthread releaser([] { pause_a_little(), disk.held_offset = -1; });
  file.write_batch(std::vector<Range>{{on_host(first), 0}, {on_host(second), 1}});
  EXPECT_EQ(read_file(file.path()), "aba");
}

TEST_F(FileOrder, AppendsKeepTheOldBytesAndTheOrderOfTheCalls) {
  const auto path = scratch.put("log", "old");
  std::string expected = "old";
  const std::array files{File(path, "a", {.threads = 4, .chunk_size = 4096}), File(path, "a+", {.direct = true})};
  EXPECT_ERROR(files[0].write(on_gpu("x"), {.offset = 0}), ValueError, "takes no offset");
  EXPECT_ERROR(files[0].write_batch(std::vector<Range>{{on_gpu("x"), 0}}), ValueError, "takes no offset");
  for (unsigned record = 0; record < 12; ++record) {
    const std::string bytes = random_bytes(100'000 + record, record);
    const TransferOptions options{.stream = record % 3 ? std::nullopt : std::optional(stream)};
    files.at(record % 2).write_async(on_gpu(bytes), options);
    expected += bytes;
  }
  EXPECT_EQ(files[1].tell(), expected.size());
  for (const File& file : files) file.sync();
  EXPECT_TRUE(read_file(path) == expected);
}

TEST_F(FileOrder, ThreadsThatShareAFileLoseNoRecord) {
  constexpr std::size_t kRecord = 10'000;
  for (const char* mode : {"w", "a"}) {
    const File file(scratch.root() / mode, mode, {.threads = 4, .chunk_size = 4096});
    std::vector<std::jthread> threads;
    threads.reserve(6);
    for (char letter = 'a'; letter < 'g'; ++letter) {
      threads.emplace_back([&, letter] {
        const Buffer record = on_gpu(std::string(kRecord, letter));
        for (int round = 0; round < 5; ++round) {
          file.write_async(record);
          file.write(record);
          file.write(record, {.stream = stream});
        }
      });
    }
    threads.clear();
    file.sync();
    const std::string bytes = read_file(file.path());
    std::map<std::string, int> counts;
    for (std::size_t at = 0; at < bytes.size(); at += kRecord) ++counts[bytes.substr(at, kRecord)];
    for (char letter = 'a'; letter < 'g'; ++letter) EXPECT_EQ(counts[std::string(kRecord, letter)], 15) << mode;
  }
}

TEST_F(FileOrder, AnAppendWaitsForAnotherProcessesButNotForALockOnTheWholeFile) {
  const auto path = scratch.put("log", "");
  const File file(path, "a");
  const FileDescriptor other = FileDescriptor::open(path, O_WRONLY);
  const auto lock = [&](off_t start) {
    const struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start};
    ASSERT_EQ(fcntl(other.get(), F_OFD_SETLK, &range), 0);
  };
  lock(kAppendOffset);
  const Transfer transfer = file.write_async(on_gpu("abc"));
  pause_a_little();
  EXPECT_EQ(read_file(path), "");
  lock(0);
  transfer.wait();
  EXPECT_EQ(read_file(path), "abc");
}

TEST_F(FileOrder, AnAppendReleasesItsLockAsSoonAsItsBytesAreWritten) {
  // Both are called by the thread that writes, which has yet to leave the transfer.
  struct LockObserver final : FlowControl {
    void await(std::size_t /*span*/) override { look(); }
    void moved(std::size_t /*span*/, std::size_t /*bytes*/) override { look(); }
    void look() {
      struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = kAppendOffset, .l_len = 1};
      EXPECT_EQ(fcntl(other.get(), F_OFD_GETLK, &range), 0);
      was_locked.push_back(range.l_type != F_UNLCK);
    }
    FileDescriptor other;
    std::vector<bool> was_locked;
  } observer;
  const auto path = scratch.put("log", "");
  observer.other = FileDescriptor::open(path, O_WRONLY);

  std::string bytes = "abc";
  Plan plan(true, Tuning({.threads = 1}));
  plan.add(std::make_shared<const OpenFile>(path, O_WRONLY | O_APPEND), std::array{Range{on_host(bytes), 0}});
  const auto state = std::make_shared<TransferState>(path, true, bytes.size());
  move_on_host(plan.spans, plan, state, observer, [state] { state->end(); });
  state->wait_for_end();
  EXPECT_EQ(read_file(path), "abc");
  EXPECT_EQ(observer.was_locked, (std::vector{true, false}));
}

/// The status of a child that starts a write to `path`, and then calls `leave`.
template <class Leave>
int status_after_writing(const std::filesystem::path& path, Leave leave) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    std::string bytes(64 << 10, 'x');
    const Buffer buffer = Buffer::borrow(reinterpret_cast<CUdeviceptr>(bytes.data()), bytes.size());
    buffer.share()->set_kind({.device = -1, .host_accessible = true});
    disk.delay_ms = 5;
    dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    File(path, "w", {.chunk_size = 4096}).write_async(buffer);
    leave();
  }
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

// A suite of this name runs first, so that it forks before there are threads.
TEST(FileExitDeathTest, WritesAreFinishedAndAFailureChangesAStatusOfZero) {
  const Scratch scratch;
  const auto terminated = [] {
    finish_writes_on_sigterm();
    kill(getpid(), SIGTERM);
    while (true) pause();
  };
  EXPECT_EQ(status_after_writing(scratch.root() / "a", [] { _exit(finish_writes(0)); }), 0);
  EXPECT_EQ(status_after_writing(scratch.root() / "b", terminated), -SIGTERM);
  for (const char* name : {"a", "b"}) EXPECT_TRUE(read_file(scratch.root() / name) == std::string(64 << 10, 'x'));
  EXPECT_EQ(status_after_writing("/dev/full", [] { _exit(finish_writes(0)); }), 1);
  EXPECT_EQ(status_after_writing("/dev/full", [] { std::exit(0); }), 1);
  EXPECT_EQ(status_after_writing("/dev/full", [] { std::exit(7); }), 7);
}

}  // namespace
}  // namespace cupola::io
