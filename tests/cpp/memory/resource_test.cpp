#include <set>

#include "cupola/graph/builder.hpp"
#include "cupola/memory/graph_resource.hpp"
#include "cupola/memory/managed.hpp"
#include "cupola/memory/virtual_resource.hpp"
#include "cupola/runtime/event_ipc.hpp"
#include "memory/memory_test.hpp"

namespace cupola {
namespace {

using ResourceTest = MemoryTest;
using std::make_shared;

constexpr std::size_t kPage = 2 << 20;

/// Hands out the front of a buffer.
class Arena : public MemoryResource {
 public:
  explicit Arena(Buffer memory) : memory_(std::move(memory)) {}

  Buffer allocate(std::size_t size, const Stream& stream) override { return adopt(memory_.handle(), size, stream); }
  void deallocate(CUdeviceptr /*pointer*/, std::size_t size, const Stream& /*stream*/) override { freed += size; }

  std::size_t freed = 0;

 private:
  Buffer memory_;
};

TEST_F(ResourceTest, AUsersOwnCanServeADevice) {
  const auto arena = make_shared<Arena>(allocate(64, stream));
  set_memory_resource(gpu, arena);
  EXPECT_EQ(allocate(24, stream).kind(), (MemoryKind{.device = 0, .device_accessible = true}));
  set_memory_resource(gpu, nullptr);
  allocate(8, stream);
  EXPECT_EQ(arena->freed, 24U);
  EXPECT_ERROR(Arena(allocate(8, stream)).allocate(8, stream), StateError, "std::make_shared");
}

TEST_F(ResourceTest, AGpuWithoutPoolsStillAllocates) {
  fake_set_attribute(1, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 0);
  set_memory_resource(Device(1), nullptr);
  EXPECT_EQ(allocate(8, Device(1).default_stream()).device_id(), 1);
  EXPECT_THAT(calls(), HasSubstr("cuStreamSynchronize 0x1\ncuMemFree\n"));
  set_memory_resource(Device(1), nullptr);
  EXPECT_ERROR(DeviceMemoryResource{Device(1)}, StateError, "GPU 1 (Fake GPU 1) does not support memory pools");
  EXPECT_ERROR(GraphMemoryResource{Device(1)}, StateError, "does not support memory pools");
}

TEST_F(ResourceTest, WhatTheGpuLacksFailsAtConstruction) {
  for (const int attribute :
       {CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED, CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED,
        CU_DEVICE_ATTRIBUTE_MEMPOOL_SUPPORTED_HANDLE_TYPES, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS}) {
    fake_set_attribute(0, attribute, 0);
  }
  EXPECT_ERROR(PinnedMemoryResource{}, StateError, "host memory pools; use LegacyPinnedMemoryResource");
  EXPECT_ERROR(PinnedMemoryResource({.numa_id = 0}), StateError, "host NUMA memory pools");
  EXPECT_ERROR(DeviceMemoryResource(gpu, {.ipc_enabled = true}), StateError, "between processes");
  EXPECT_ERROR(ManagedMemoryResource{}, StateError, "concurrent managed access");
  EXPECT_ERROR(VirtualMemoryResource(gpu, {.gpu_direct_rdma = true}), StateError, "GPU Direct RDMA");
  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 0);
  EXPECT_ERROR(VirtualMemoryResource{gpu}, StateError, "virtual memory management");
}

TEST_F(ResourceTest, AClosedPoolLastsUntilItsLastBuffer) {
  const auto pool = make_shared<DeviceMemoryResource>(gpu, DeviceMemoryResourceOptions{});
  Buffer buffer = pool->allocate(40, stream);
  EXPECT_EQ(pool->attributes().used_mem_current(), 40U);
  pool->close();
  EXPECT_ERROR(pool->allocate(1, stream), StateError, "has been closed");
  EXPECT_EQ(ledger(), "allocation: 1, event: 1, pool: 1, stream: 1");
  buffer.close();
  EXPECT_EQ(ledger(), "event: 1, stream: 1");
  EXPECT_EQ(DeviceMemoryResource(gpu).attributes().release_threshold(), UINT64_MAX);
}

TEST_F(ResourceTest, PeerAccessIsClearedBeforeAPoolIsDestroyed) {
  DeviceMemoryResource pool(gpu, DeviceMemoryResourceOptions{});
  EXPECT_TRUE(pool.peer_accessible_by().empty());
  pool.set_peer_accessible_by({gpu, Device(1)});
  EXPECT_EQ(pool.peer_accessible_by(), std::vector{Device(1)});
  pool.close();
  EXPECT_THAT(calls(), HasSubstr("cuMemPoolDestroy peers=0"));
}

TEST_F(ResourceTest, PinnedMemoryIsReachedFromBothSides) {
  const std::shared_ptr<MemoryResource> resources[] = {
      make_shared<LegacyPinnedMemoryResource>(), make_shared<PinnedMemoryResource>(),
      make_shared<PinnedMemoryResource>(PinnedMemoryResourceOptions{.ipc_enabled = true})};
  for (const auto& resource : resources) {
    const Span<int> values(resource->allocate(8, stream));
    EXPECT_EQ(values.buffer().kind(), (MemoryKind{.device_accessible = true, .host_accessible = true}));
    values.fill(-3, stream);
    EXPECT_EQ(values.host()[1], -3);
  }
}

TEST_F(ResourceTest, ManagedMemoryTakesAdvice) {
  const auto pool = make_shared<ManagedMemoryResource>(ManagedMemoryResourceOptions{Device(1)});
  const ManagedBuffer buffer(pool->allocate(64, stream));
  EXPECT_EQ(buffer.kind(), (MemoryKind{1, true, true, true}));
  buffer.set_read_mostly(true);
  EXPECT_TRUE(buffer.read_mostly());
  for (const std::optional<Location>& place : {std::optional<Location>(gpu), {Host{}}, {Host{2}}, {}}) {
    buffer.set_preferred_location(place);
    EXPECT_EQ(buffer.preferred_location(), place);
  }
  buffer.set_accessed_by({gpu, Host{}});
  EXPECT_ERROR(buffer.set_accessed_by({Device(1), Host{0}}), ValueError, "does not support NUMA node 0");
  EXPECT_EQ(buffer.accessed_by(), (std::vector<Location>{Host{}, gpu}));

  const std::vector<Buffer> batch{buffer, pool->allocate(0, stream), pool->allocate(8, stream)};
  prefetch_batch(stream, batch, std::vector<Location>{Device(1), gpu, Host{}});
  discard_batch(stream, batch);
  prefetch_batch(Stream::legacy_default(), batch, std::vector<Location>{gpu});
  EXPECT_THAT(calls(),
              AllOf(HasSubstr("cuMemPrefetchBatchAsync to 1 to -1\n"), HasSubstr("cuMemDiscardBatchAsync 64 8\n"),
                    HasSubstr("cuMemPrefetchAsync to 0\ncuMemPrefetchAsync to 0\n")));
  EXPECT_ERROR(ManagedBuffer(allocate(8, stream)).prefetch(gpu, stream), ValueError,
               "needs a managed-memory allocation");
}

TEST_F(ResourceTest, VirtualMemoryGrowsInPlaceOrMovesAndKeepsItsContents) {
  const auto resource = make_shared<VirtualMemoryResource>(
      gpu, VirtualMemoryResourceOptions{.peers = {Device(1)}, .peer_access = VirtualMemoryAccessType::read});
  const Buffer first = resource->allocate(10, stream);
  EXPECT_EQ(first.size(), kPage);
  EXPECT_THAT(calls(), HasSubstr("cuMemSetAccess 0:3 1:1\n"));
  first.fill(1, stream);

  const Buffer grown = resource->modify_allocation(first, kPage + 1);
  EXPECT_EQ(grown.handle(), first.handle());
  grown.slice(kPage).fill(2, stream);

  const Buffer in_the_way = resource->allocate(1, stream);
  const Buffer moved = resource->modify_allocation(grown, 3 * kPage);
  EXPECT_NE(moved.handle(), first.handle());
  EXPECT_EQ(moved.size(), 3 * kPage);
  EXPECT_EQ(read(moved.slice(kPage - 1, 2)), (Bytes{1, 2}));
  moved.fill(9, stream);
  EXPECT_EQ(read(first.slice(0, 1)), Bytes{9});
  const VirtualMemoryResourceOptions read_only{.self_access = VirtualMemoryAccessType::read};
  resource->modify_allocation(moved, 4 * kPage, read_only).slice(0, 3 * kPage).fill(4, stream);
  EXPECT_THAT(calls(), HasSubstr("cuMemSetAccess 0:1\n"));
  EXPECT_EQ(read(moved.slice(0, 1)), Bytes{4});
  EXPECT_EQ(resource->options().self_access, VirtualMemoryAccessType::read_write);
  EXPECT_ERROR(resource->modify_allocation(allocate(8, stream), 16), TypeError, "only a whole buffer from this");
}

TEST_F(ResourceTest, AnEmptyVirtualBufferGrowsWithTheOptionsGiven) {
  const auto resource = make_shared<VirtualMemoryResource>(gpu);
  const VirtualMemoryResourceOptions read_only{.self_access = VirtualMemoryAccessType::read};
  EXPECT_EQ(resource->modify_allocation(resource->allocate(0, stream), 1, read_only).size(), kPage);
  EXPECT_THAT(calls(), HasSubstr("cuMemSetAccess 0:1\n"));
}

TEST_F(ResourceTest, GraphMemoryNeedsACapture) {
  const auto resource = make_shared<GraphMemoryResource>(gpu);
  EXPECT_ERROR(resource->allocate(8, stream), StateError, "non-capturing stream");
  Graph(capture_graph(stream, [&] { resource->allocate(8, stream); })).launch(stream);
  stream.sync();
  EXPECT_EQ(resource->attributes().used_mem_high(), 8);
  resource->attributes().reset_used_mem_high();
  EXPECT_EQ(resource->attributes().used_mem_high(), 0);
  EXPECT_EQ(resource->attributes().reserved_mem_high(), 8);
  EXPECT_THAT(calls(), HasSubstr(concat("cuDeviceSetGraphMemAttribute ", int{CU_GRAPH_MEM_ATTR_USED_MEM_HIGH})));
}

TEST_F(ResourceTest, ASharedBufferIsImportedOnceAndChecked) {
  const auto pool = make_shared<DeviceMemoryResource>(gpu, DeviceMemoryResourceOptions{.ipc_enabled = true});
  const auto mapped = make_shared<DeviceMemoryResource>(gpu, pool->allocation_handle());
  const Buffer original = pool->allocate(4, stream);
  original.copy_from(Bytes{1, 2, 3, 4}, stream);

  const Buffer whole = mapped->import_buffer(ipc_descriptor(original), stream);
  const Buffer part = mapped->import_buffer(ipc_descriptor(original.slice(1, 2)), stream);
  EXPECT_TRUE(whole.is_mapped());
  EXPECT_EQ(part, whole.slice(1, 2));
  EXPECT_EQ(read(part), (Bytes{2, 3}));
  EXPECT_EQ(pool->import_buffer(ipc_descriptor(part), stream), original.slice(1, 2));

  IPCBufferDescriptor forged = ipc_descriptor(original);
  forged.size = 5;
  EXPECT_ERROR(mapped->import_buffer(forged, stream), ValueError, "exceeds the 4 bytes");
  EXPECT_ERROR(mapped->allocate(1, stream), TypeError, "mapped memory resource");
  EXPECT_ERROR(ipc_descriptor(allocate(1, stream)), StateError, "not IPC-enabled");
}

TEST_F(ResourceTest, EachSharedPoolHasAUuid) {
  const DeviceMemoryResource first(gpu, {.ipc_enabled = true});
  const DeviceMemoryResource second(gpu, {.ipc_enabled = true});
  EXPECT_THAT(first.uuid(),
              ::testing::MatchesRegex("[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}"));
  EXPECT_NE(first.uuid(), second.uuid());
  EXPECT_EQ(first.allocation_handle().uuid(), first.uuid());
  EXPECT_EQ(DeviceMemoryResource(gpu).uuid(), "");
}

TEST_F(ResourceTest, APoolThatArrivesTwiceIsMappedOnceAndRegistered) {
  const auto pool = make_shared<DeviceMemoryResource>(gpu, DeviceMemoryResourceOptions{.ipc_enabled = true});
  const auto arrive = [&] { return IPCAllocationHandle::duplicate(pool->allocation_handle().handle(), "theirs"); };
  EXPECT_ERROR(registered_pool("theirs"), StateError, "theirs was not found");
  auto mapped = open_pool(gpu.uuid(), arrive());
  EXPECT_TRUE(mapped->is_mapped());
  EXPECT_EQ(open_pool(gpu.uuid(), arrive())->handle(), mapped->handle());
  EXPECT_ERROR(open_pool("", arrive()), TypeError, "contains a DeviceMemoryResource for theirs");

  const Buffer original = pool->allocate(2, stream);
  original.fill(9, stream);
  std::optional imported = registered_pool("theirs")->import_buffer(ipc_descriptor(original), stream);
  EXPECT_EQ(read(*imported), (Bytes{9, 9}));
  mapped->close();
  EXPECT_ERROR(registered_pool("theirs"), StateError, "was not found");
  imported.reset();

  mapped = open_pool(gpu.uuid(), arrive());
  EXPECT_EQ(registered_pool("theirs")->handle(), mapped->handle());
  mapped.reset();
  EXPECT_ERROR(registered_pool("theirs"), StateError, "was not found");
}

TEST_F(ResourceTest, APoolThatIsSentBackIsTheOriginal) {
  const PinnedMemoryResource pool({.ipc_enabled = true, .numa_id = 0});
  const auto back = std::dynamic_pointer_cast<PinnedMemoryResource>(open_pool("", pool.allocation_handle()));
  ASSERT_NE(back, nullptr);
  EXPECT_EQ(back->handle(), pool.handle());
  EXPECT_EQ(back->numa_id(), 0);
  EXPECT_EQ(back->allocate(4, stream).size(), 4U);
}

TEST_F(ResourceTest, RegisteringNamesAPoolThatCameAsABareDescriptor) {
  const DeviceMemoryResource pool(gpu, {.ipc_enabled = true});
  const DeviceMemoryResource mapped(gpu, IPCAllocationHandle::duplicate(pool.allocation_handle().handle()));
  EXPECT_EQ(mapped.uuid(), "");
  EXPECT_ERROR(register_pool(pool, "other"), ValueError, "cannot be registered as other");
  EXPECT_ERROR(register_pool(DeviceMemoryResource(gpu), "other"), StateError, "not IPC-enabled");
  EXPECT_EQ(register_pool(mapped, pool.uuid())->handle(), mapped.handle());
  EXPECT_EQ(mapped.uuid(), pool.uuid());
  EXPECT_EQ(register_pool(pool, pool.uuid())->handle(), mapped.handle());
}

TEST_F(ResourceTest, AStreamRecordsAgainOnlyTheEventsThatNobodyHolds) {
  const Stream own = gpu.create_stream();
  Event last = own.record();
  for (int i = 0; i < 5; ++i) last = own.record();
  EXPECT_THAT(calls(), Not(HasSubstr("cuEventDestroy")));
  const Event held[] = {own.record(), own.record(), own.record()};
  EXPECT_EQ((std::set{last.id(), held[0].id(), held[1].id(), held[2].id()}.size()), 4U);
  EXPECT_TRUE(own.record({.timing_enabled = true}).options().timing_enabled);
}

TEST_F(ResourceTest, AnImportedEventCanBePassedOn) {
  const Event event = stream.record({.blocking_sync = true, .ipc_enabled = true});
  const Event imported = import_event(ipc_descriptor(event), gpu.context());
  EXPECT_TRUE(imported.options().blocking_sync);
  EXPECT_EQ(ipc_descriptor(imported), ipc_descriptor(event));
  EXPECT_ERROR(ipc_descriptor(stream.record()), StateError, "not IPC-enabled");
}

TEST_F(ResourceTest, APoolIsTrimmedAndTellsItsLastPrefetch) {
  const auto pool = make_shared<ManagedMemoryResource>(ManagedMemoryResourceOptions{});
  const ManagedBuffer buffer(pool->allocate(64, stream));
  EXPECT_EQ(buffer.last_prefetch_location(), std::nullopt);
  buffer.prefetch(Device(1), stream);
  stream.sync();
  EXPECT_EQ(buffer.last_prefetch_location(), Location(Device(1)));
  pool->trim(4096);
  EXPECT_THAT(calls(), HasSubstr("cuMemPoolTrimTo"));
  EXPECT_ERROR(VirtualMemoryResource(gpu, {.numa_id = 0}), ValueError, "only for the location_type host_numa");
}

}  // namespace
}  // namespace cupola
