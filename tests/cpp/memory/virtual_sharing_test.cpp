#include "cupola/memory/multicast.hpp"
#include "cupola/memory/virtual_resource.hpp"
#include "memory/buffer_state.hpp"
#include "memory_test.hpp"

namespace cupola {
namespace {

class VirtualSharing : public MemoryTest {
 protected:
  const std::shared_ptr<VirtualMemoryResource> resource = std::make_shared<VirtualMemoryResource>(gpu);
};

TEST_F(VirtualSharing, AnImportMapsEveryPartAndOutlivesTheExporter) {
  Buffer grown = resource->modify_allocation(resource->allocate(1, stream), (2 << 20) + 1);
  grown.fill(7, stream);
  const VirtualMemoryDescriptor descriptor = resource->export_buffer(grown);
  EXPECT_THAT(descriptor.sizes, testing::ElementsAre(2 << 20, 2 << 20));
  grown.close();
  const Buffer imported = resource->import_buffer(descriptor, stream);
  EXPECT_TRUE(imported.is_mapped());
  EXPECT_EQ(read(imported.slice((2 << 20) - 1, 2)), Bytes({7, 7}));
  EXPECT_ERROR(resource->export_buffer(imported), StateError, "cannot be exported again");
  EXPECT_ERROR(ipc_descriptor(imported), StateError, "export_buffer");
}

TEST_F(VirtualSharing, AGrownBufferFollowsTheOldOnesWorkAndFreesItsOwnPart) {
  const Buffer first = resource->allocate(1, stream);
  const std::string before = ledger();
  {
    const Buffer in_place = resource->modify_allocation(first, 4 << 20);
    const Buffer moved = resource->modify_allocation(first, 4 << 20);
    EXPECT_NE(moved.handle(), in_place.handle());
    EXPECT_EQ(&moved.share()->uses(), &first.share()->uses());
    EXPECT_EQ(&in_place.share()->uses(), &first.share()->uses());
  }
  EXPECT_EQ(ledger(), before);
}

TEST_F(VirtualSharing, ADescriptorIsNotTrusted) {
  const VirtualMemoryDescriptor right = resource->export_buffer(resource->allocate(1, stream));
  const std::string before = ledger();
  const auto attempt = [&](std::vector<std::size_t> sizes, std::size_t size) {
    resource->import_buffer({.fds = right.fds, .sizes = std::move(sizes), .size = size}, stream);
  };
  EXPECT_ERROR(attempt({}, 0), ValueError, "one size for each");
  EXPECT_ERROR(attempt({2 << 20}, 3 << 20), ValueError, "exceeds the sum");
  EXPECT_ERROR(attempt({5}, 5), ValueError, "no multiple of the granularity");
  EXPECT_ERROR(attempt({4 << 20}, 1), CudaError, "cuMemMap");
  EXPECT_EQ(ledger(), before);
}

TEST_F(VirtualSharing, MulticastBindsOnlyOnceAllAreAddedAndUnbindsLast) {
  EXPECT_ERROR(MulticastObject(1, 2), StateError, "NVSwitch");
  for (const int id : {0, 1}) fake_set_attribute(id, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 1);
  MulticastObject group(1, 2);
  EXPECT_ERROR(group.bind(stream), StateError, "add device 0");
  group.add_device(gpu);
  EXPECT_ERROR(group.bind(stream), StateError, "only 1 of");
  group.add_device(Device(1));
  auto [local, multicast] = group.bind(stream);
  EXPECT_ERROR(group.bind(stream), StateError, "bound already");
  group.close();
  local.fill(5, stream);
  EXPECT_EQ(read(local.slice(0, 1)), Bytes({5}));
  local.close();
  EXPECT_THAT(calls(), Not(HasSubstr("cuMulticastUnbind")));
  multicast.close();
  EXPECT_THAT(calls(), HasSubstr("cuMulticastUnbind device=0 size=2097152"));
}

TEST_F(MemoryTest, APoolsSettingsChange) {
  const MemoryPoolAttributes attributes = DeviceMemoryResource(gpu, DeviceMemoryResourceOptions{}).attributes();
  attributes.set_release_threshold(123);
  attributes.set_reuse_allow_opportunistic(false);
  EXPECT_EQ(attributes.release_threshold(), 123U);
  EXPECT_FALSE(attributes.reuse_allow_opportunistic());
}

}  // namespace
}  // namespace cupola
