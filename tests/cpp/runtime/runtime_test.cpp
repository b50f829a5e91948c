#include <cuda.h>
#include <sys/wait.h>

#include <thread>

#include "api/driver.hpp"
#include "cupola/api/status.hpp"
#include "cupola/runtime/device.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

class Runtime : public FakeDriverTest {
 protected:
  Runtime() { api::cuCtxSetCurrent(nullptr); }

  const Device gpu{0};
  const Device other_gpu{1};
};

TEST_F(Runtime, DeviceDescribesItself) {
  EXPECT_EQ(Device::all(), (std::vector{gpu, other_gpu}));
  EXPECT_EQ(other_gpu.name(), "Fake GPU 1");
  EXPECT_EQ(gpu.uuid(), "00112233-4455-6677-8899-aabbccddeeff");
  EXPECT_EQ(gpu.pci_bus_id(), "0000:10:00.0");
  EXPECT_EQ(gpu.arch(), "90");
  EXPECT_EQ(gpu.properties().multiprocessor_count(), 132);
  EXPECT_TRUE(gpu.can_access_peer(other_gpu));
}

TEST_F(Runtime, AnAttributeNewerThanTheDriverIsZero) {
  fake_fail("cuDeviceGetAttribute", CUDA_ERROR_INVALID_VALUE, 0);
  EXPECT_FALSE(gpu.properties().host_memory_pools_supported());
}

TEST_F(Runtime, AMissingDeviceSaysHowManyThereAre) {
  EXPECT_ERROR(Device(2), ValueError, "there is no GPU 2: the driver sees 2");
  EXPECT_ERROR(Device(-1), ValueError, "there is no GPU -1");
}

TEST_F(Runtime, ObjectsLeaveTheThreadsContextAlone) {
  const auto use_other_gpu = [&] {
    const Stream stream = other_gpu.create_stream();
    stream.record().sync();
    stream.sync();
    other_gpu.default_stream().sync();
    other_gpu.sync();
    EXPECT_EQ(stream.device(), other_gpu);
  };
  use_other_gpu();
  EXPECT_FALSE(Context::current());
  gpu.set_current();
  use_other_gpu();
  EXPECT_EQ(Context::current(), gpu.context());
}

TEST_F(Runtime, ObjectsWorkFromAnyThread) {
  const Stream stream = other_gpu.create_stream({.priority = -1});
  std::thread([&] {
    EXPECT_EQ(stream.priority(), -1);
    EXPECT_EQ(stream.record().device(), other_gpu);
    EXPECT_FALSE(Context::current());
  }).join();
}

TEST_F(Runtime, SetCurrentReturnsThePreviousContext) {
  EXPECT_FALSE(gpu.set_current(gpu.context()));
  EXPECT_EQ(other_gpu.set_current(other_gpu.context()), gpu.context());
  EXPECT_EQ(Device::current(), other_gpu);
  EXPECT_ERROR(gpu.set_current(other_gpu.context()), StateError, "is on GPU 1");
}

TEST_F(Runtime, TheSharedDefaultStreamFollowsTheThreadAndADevicesDoesNot) {
  EXPECT_EQ(Stream::legacy_default().device(), gpu);
  other_gpu.set_current();
  EXPECT_EQ(Stream::legacy_default().device(), other_gpu);
  EXPECT_EQ(gpu.default_stream().device(), gpu);
}

TEST_F(Runtime, StreamOptionsReachTheDriver) {
  EXPECT_TRUE(gpu.create_stream().is_nonblocking());
  EXPECT_FALSE(gpu.create_stream({.nonblocking = false}).is_nonblocking());
  EXPECT_ERROR(gpu.create_stream({.priority = -6}), ValueError, "priority=-6 is out of this GPU's range, -5 to 0");
}

TEST_F(Runtime, AStreamLivesUntilItsLastCopyGoes) {
  Stream stream = gpu.create_stream();
  const Stream copy = stream;
  stream.close();
  stream.close();
  EXPECT_ERROR(stream.sync(), StateError, "this Stream has been closed");
  EXPECT_EQ(stream.handle(), nullptr);
  EXPECT_NE(stream, copy);
  EXPECT_TRUE(copy.is_done());
}

TEST_F(Runtime, ABorrowedStreamKeepsItsOwnerAndFindsItsContext) {
  auto owner = std::make_shared<Stream>(other_gpu.create_stream());
  const Stream borrowed = Stream::borrow(owner->handle(), owner);
  EXPECT_EQ(borrowed, *owner);
  owner.reset();
  EXPECT_EQ(borrowed.context(), other_gpu.context());
}

TEST_F(Runtime, WaitsAcrossDevices) {
  const Stream producer = gpu.create_stream();
  const Stream consumer = other_gpu.create_stream();
  consumer.wait(producer);
  EXPECT_THAT(fake_calls(), HasSubstr(concat("cuStreamWaitEvent ", hex(consumer.id()), " after ", hex(producer.id()))));
}

TEST_F(Runtime, TheNullAndLegacyHandlesAreOneStream) {
  StreamRef::on_device(nullptr, 0).wait(gpu.default_stream().ref());
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuStreamWaitEvent")));
  StreamRef::on_device(nullptr, 1).wait(gpu.default_stream().ref());
  EXPECT_THAT(fake_calls(), HasSubstr("cuStreamWaitEvent"));
}

TEST_F(Runtime, EventsTimeWorkOrSayWhyNot) {
  const Stream stream = gpu.create_stream();
  const Event start = stream.record({.timing_enabled = true});
  const Event end = gpu.create_event({.timing_enabled = true});
  EXPECT_ERROR(end.milliseconds_since(start), StateError, "must be recorded");
  fake_set_busy(1);
  stream.record(end);
  EXPECT_FALSE(end.is_done());
  EXPECT_ERROR(end.milliseconds_since(start), StateError, "has not completed");
  end.sync();
  EXPECT_EQ(end.milliseconds_since(start), 1.0);
  EXPECT_ERROR(stream.record().milliseconds_since(start), StateError, "timing_enabled");
}

TEST_F(Runtime, AnEventOfAnotherDeviceIsNamed) {
  EXPECT_ERROR(gpu.create_stream().record(other_gpu.create_event()), CudaError,
               "the event, of GPU 1, belongs to another");
}

TEST_F(Runtime, ErrorsCarryTheLibraryCodeAndCall) {
  fake_fail("cuStreamSynchronize", CUDA_ERROR_ILLEGAL_ADDRESS, 0);
  try {
    gpu.default_stream().sync();
    FAIL();
  } catch (const CudaError& error) {
    EXPECT_EQ(error.library(), Library::driver);
    EXPECT_EQ(error.code(), 700);
    EXPECT_STREQ(error.call(), "cuStreamSynchronize");
    EXPECT_THAT(error.what(), AllOf(StartsWith("CUDA_ERROR_ILLEGAL_ADDRESS: "), HasSubstr("The context is lost")));
  }
  EXPECT_EQ(api::describe_driver_status(12345).name, "CUDA_ERROR_12345");
}

TEST_F(Runtime, AFailureAtAnyCallLeaksNothing) {
  for (int skip = 0;; ++skip) {
    fake_fail("*", CUDA_ERROR_UNKNOWN, skip);
    const std::string message = message_of<CudaError>([&] { gpu.create_stream().wait(other_gpu.create_stream()); });
    if (fake_failure_pending()) break;
    EXPECT_THAT(message, StartsWith("CUDA_ERROR_UNKNOWN"));
    EXPECT_FALSE(Context::current());
  }
}

TEST_F(Runtime, AFunctionNewerThanTheDriverNamesItsVersion) {
  const api::Function<CUresult (*)()> future(Library::driver, "cuFuture", 14020);
  EXPECT_FALSE(future.available());
  EXPECT_ERROR(future(), CudaError, "cuFuture needs CUDA 14.2 or later, and this driver, for CUDA 13.5, lacks it");
}

TEST_F(Runtime, AForkedChildIsToldToSpawnAndLeavesTheDriverAlone) {
  Stream stream = gpu.create_stream();
  const pid_t child = fork();
  if (child == 0) {
    const bool told = message_of<CudaError>([&] { stream.sync(); }).find("spawn") != std::string::npos;
    stream.close();
    _exit(told && std::string(fake_calls()).find("cuStreamDestroy") == std::string::npos ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace cupola
