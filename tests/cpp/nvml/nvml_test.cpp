#include "api/nvml.hpp"
#include "cupola/nvml/events.hpp"
#include "cupola/system/checkpoint.hpp"
#include "fake_nvml/control.hpp"
#include "testing.hpp"

namespace cupola::system {
namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<unsigned>;

class Nvml : public testing::Test {
 protected:
  void SetUp() override {
    fake_nvml_reset();
    // These tests change settings, which must never reach a real GPU.
    ASSERT_EQ(driver_branch(), "fake");
  }
  ~Nvml() override { EXPECT_EQ(fake_nvml_event_sets(), 0); }

  static Device gpu() { return Device(0U); }
};

TEST_F(Nvml, FindsAGpuByAnyName) {
  EXPECT_EQ(kernel_driver_version(), (std::vector{610, 8, 2}));
  EXPECT_EQ(Device::all().size(), 2);
  EXPECT_EQ(Device::from_uuid(gpu().uuid_without_prefix()), gpu());
  EXPECT_EQ(Device::from_pci_bus_id(gpu().pci().bus_id), gpu());
  EXPECT_EQ(gpu().to_cuda_device().id(), 1);
  EXPECT_EQ(Device(cupola::Device(0)).index(), 1);
  EXPECT_ERROR(Device{7U}, NvmlError, "none of the 2 GPUs has the index 7");
  EXPECT_ERROR(Device::from_uuid("GPU-x"), NvmlError, "NVML_ERROR_NOT_FOUND: none of the 2 GPUs has the UUID GPU-x");
  EXPECT_ERROR(Device::from_uuid(gpu().uuid() + '\0'), ValueError, "NUL");
}

TEST_F(Nvml, Reads) {
  EXPECT_EQ(gpu().arch(), DeviceArch::hopper);
  EXPECT_EQ(gpu().memory_info().free, 70ULL << 30);
  EXPECT_EQ(gpu().power_usage(), 70.5);
  EXPECT_EQ(gpu().clock(ClockType::memory).current_mhz(), 1200);
  EXPECT_EQ(gpu().supported_pstates(), (std::vector{0, 2, 8}));
  EXPECT_EQ(gpu().temperature().sensors().at(0).target, ThermalTarget::gpu);
  EXPECT_EQ(gpu().nvlink(0).version(), (Version{4, 0}));
  EXPECT_EQ(gpu().nvlinks().size(), 3U);
  EXPECT_EQ(gpu().nvlinks().back().index, 2U);
  EXPECT_EQ(gpu().nearest_gpus(GpuTopologyLevel::node), std::vector{Device(1U)});
  EXPECT_TRUE(gpu().nearest_gpus(GpuTopologyLevel::single).empty());
  EXPECT_EQ(Device(1U).cpu_affinity(), (Numbers{0, 1, 64}));
}

TEST_F(Nvml, WhatIsNewOrMissingIsNeverAWrongNumber) {
  EXPECT_EQ(Device(1U).arch(), DeviceArch::unknown);
  EXPECT_EQ(Device(1U).current_clock_event_reasons(), std::vector{ClocksEventReasons::sw_power_cap});
  const auto processes = gpu().compute_running_processes();
  EXPECT_EQ(processes.at(0).used_gpu_memory, 1ULL << 33);
  EXPECT_FALSE(processes.at(1).used_gpu_memory || processes.at(1).gpu_instance_id);
  fake_nvml_fail("nvmlDeviceGetSerial", NVML_ERROR_NOT_SUPPORTED);
  EXPECT_ERROR(gpu().serial(), NvmlNotSupported, "NVML_ERROR_NOT_SUPPORTED: nvmlDeviceGetSerial");
  EXPECT_ERROR(gpu().nvlink(3), ValueError, "this GPU has 3");
  EXPECT_ERROR(gpu().clock(ClockType::sm).offsets(16), ValueError, "from 0 to 15, not 16");
}

TEST_F(Nvml, EachFieldHasItsOwnTypeAndError) {
  const auto fields = gpu().field_values({{NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT}, {NVML_FI_DEV_ECC_CURRENT, 4}});
  EXPECT_EQ(std::get<std::int64_t>(fields[0].value()), -2);
  EXPECT_ERROR(fields[1].value(), NvmlNotSupported, "field 1 (scope 4)");
  EXPECT_TRUE(gpu().field_values({}).empty());
}

TEST_F(Nvml, ChangesSettings) {
  gpu().fan(1).set_speed(80);
  EXPECT_EQ(gpu().fan(1).control_policy(), FanControlPolicy::manual);
  EXPECT_ERROR(gpu().fan(1).set_speed(5), NvmlError, "runs at 25 to 100%, not 5");
  gpu().set_persistence_mode(false);
  EXPECT_FALSE(gpu().is_persistence_mode_enabled());

  gpu().mig().set_enabled(true);
  const std::vector<Device> instances = gpu().mig().instances();
  ASSERT_EQ(instances.size(), 2);
  EXPECT_EQ(instances[1].mig().parent(), gpu());
  EXPECT_EQ(Device::from_uuid(instances[1].uuid_without_prefix()), instances[1]);
  EXPECT_ERROR(instances[1].pci(), StateError, "ask its parent");
}

TEST_F(Nvml, WaitsForEvents) {
  const DeviceEvents events(gpu(), {EventType::xid_critical_error});
  const auto start = std::chrono::steady_clock::now();
  // The fake gives up early, as NVML does on a signal.
  EXPECT_FALSE(events.wait(30ms));
  EXPECT_GE(std::chrono::steady_clock::now() - start, 30ms);
  fake_nvml_post(nvmlEventTypeXidCriticalError, 79);
  EXPECT_EQ(events.wait(0ms).value().data, 79);
  EXPECT_ERROR(DeviceEvents(gpu(), {EventType::fatal_poison_error}), NvmlNotSupported, "nvmlDeviceRegisterEvents");

  const SystemEvents changes({SystemEventType::bind});
  fake_nvml_post_system(nvmlSystemEventTypeGpuDriverBind, 0x1100);
  const std::vector<SystemEvent> found = changes.wait(1ms, 4);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].device(), gpu());
  EXPECT_TRUE(changes.wait(1ms).empty());
  fake_nvml_fail("nvmlSystemRegisterEvents", NVML_ERROR_UNKNOWN);
  EXPECT_ERROR(SystemEvents({SystemEventType::unbind}), NvmlError, "only once");
}

using Checkpoint = FakeDriverTest;

TEST_F(Checkpoint, GoesThroughItsStepsInOrder) {
  const checkpoint::Process process(4242);
  EXPECT_ERROR(process.checkpoint(), CudaError, "process 4242 is running, and must be locked");
  process.lock(250ms);
  process.checkpoint();
  EXPECT_EQ(process.state(), checkpoint::ProcessState::checkpointed);
  EXPECT_ERROR(process.restore({{"GPU-12", "34"}}), ValueError, "\"GPU-12\" is not one");
  process.restore({{cupola::Device(0).uuid(), "GPU-00000000-0000-0000-0000-00000000001A"}});
  process.unlock();
  EXPECT_EQ(process.state(), checkpoint::ProcessState::running);
  EXPECT_THAT(fake_calls(), AllOf(HasSubstr("Lock 250"), HasSubstr("Restore 255>26")));
  EXPECT_ERROR(checkpoint::Process(1).state(), CudaError, "process 1 has not started CUDA");
  EXPECT_ERROR(checkpoint::Process(0), ValueError, "positive");
}

}  // namespace
}  // namespace cupola::system
