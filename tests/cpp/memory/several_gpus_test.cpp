#include "api/driver.hpp"
#include "cupola/memory/pool.hpp"
#include "cupola/memory/view.hpp"
#include "memory_test.hpp"

namespace cupola {
namespace {

class SeveralGpus : public MemoryTest {
 protected:
  const Device second{1};
};

TEST_F(SeveralGpus, TheirDefaultStreamsAreTwo) {
  EXPECT_NE(gpu.default_stream(), second.default_stream());
  EXPECT_EQ(second.default_stream(), Stream::legacy_default());
  const Buffer here = allocate(4, gpu.default_stream());
  fake_reset();
  here.order_before(gpu.default_stream().ref());
  EXPECT_THAT(calls(), Not(HasSubstr("cuStreamWaitEvent")));
  here.order_before(second.default_stream().ref());
  EXPECT_THAT(calls(), HasSubstr("cuStreamWaitEvent 0x1 after 0x1"));
}

TEST_F(SeveralGpus, CopiesBetweenThemUseThePeerCalls) {
  const Buffer here = holding({1, 2, 3, 4});
  const Buffer there = allocate(4, second.default_stream());
  const auto copied = [&](const std::function<void()>& copy) {
    there.fill(0, second.default_stream());
    fake_reset();
    copy();
    EXPECT_THAT(calls(), AllOf(HasSubstr("PeerAsync 0 to 1"), Not(HasSubstr("cuMemcpyAsync"))));
    return read(there);
  };
  EXPECT_EQ(copied([&] { there.copy_from(here, stream); }), (Bytes{1, 2, 3, 4}));
  EXPECT_EQ(copied([&] { there.copy_from(here, stream, {}); }), (Bytes{1, 2, 3, 4}));
  EXPECT_EQ(copied([&] { copy_batch(stream, {&here, 1}, {&there, 1}); }), (Bytes{1, 2, 3, 4}));
  const auto column = [](const Buffer& buffer) { return StridedMemoryView::from_buffer(buffer, {{2}, Extents{2}, 1}); };
  EXPECT_EQ(copied([&] { column(there).copy_from(column(here), stream); }), (Bytes{1, 0, 3, 0}));
}

TEST_F(SeveralGpus, APinnedPoolOpensToEachThatUsesIt) {
  const auto pool = std::make_shared<PinnedMemoryResource>(PinnedMemoryResourceOptions{});
  const Buffer pinned = pool->allocate(4, stream);
  const auto is_open = [&] {
    CUmemAccess_flags access{};
    CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, {1}};
    api::cuMemPoolGetAccess(&access, pool->handle(), &location);
    return access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  };
  EXPECT_FALSE(is_open());
  pinned.fill(1, second.default_stream());
  EXPECT_TRUE(is_open());
}

TEST_F(SeveralGpus, OneIsFoundByItsUuid) {
  EXPECT_EQ(device_with_uuid(second.uuid()), second);
  EXPECT_ERROR(device_with_uuid("0000"), ValueError, "does not see GPU-0000");
}

}  // namespace
}  // namespace cupola
