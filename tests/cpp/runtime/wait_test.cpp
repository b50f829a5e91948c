#include <functional>
#include <thread>

#include "cupola/runtime/device.hpp"
#include "cupola/support/host.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

struct Interrupted {};

/// As under Python, where a signal handler may ask to stop.
class Waiting : public FakeDriverTest {
 protected:
  Waiting() {
    set_host_hooks({.check_interrupt = [] { throw Interrupted(); }});
  }
  ~Waiting() override { set_host_hooks({}); }

  const Device gpu{0};
  const Stream stream = gpu.create_stream();
};

TEST_F(Waiting, EveryWaitCanBeInterruptedAndTakenUpAgain) {
  const std::function<void()> waits[] = {
      [&] { stream.sync(); },
      [&] { gpu.default_stream().sync(); },
      [&] { stream.record().sync(); },
      [&] { stream.record({.blocking_sync = true}).sync(); },
      [&] { gpu.sync(); },
  };
  for (const auto& wait : waits) {
    fake_stall(60'000);
    EXPECT_THROW(wait(), Interrupted);
    EXPECT_FALSE(stream.is_done());
    fake_stall(0);
    set_host_hooks({.check_interrupt = [] {}});
    wait();
    EXPECT_TRUE(stream.is_done());
    set_host_hooks({.check_interrupt = [] { throw Interrupted(); }});
  }
}

TEST_F(Waiting, OtherThreadsLeaveItToTheDriver) {
  fake_reset();
  std::jthread([&] { stream.sync(); }).join();
  EXPECT_THAT(fake_calls(), AllOf(HasSubstr("cuStreamSynchronize"), Not(HasSubstr("Query"))));
}

TEST_F(Waiting, AFailureWhilePollingIsTheWaitsOwn) {
  fake_fail("cuStreamQuery", 900, 0);
  EXPECT_ERROR(stream.sync(), CudaError, "cuStreamSynchronize");
}

}  // namespace
}  // namespace cupola
