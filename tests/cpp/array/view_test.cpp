#include "cupola/memory/view.hpp"

#include <dlpack/dlpack.h>

#include "cupola/launch/argument.hpp"
#include "memory/memory_test.hpp"

namespace cupola {
namespace {

using ViewTest = MemoryTest;

constexpr DType kByte = dtype_of<std::uint8_t>();
constexpr DType kFloat = dtype_of<float>();

TEST(Layout, DescribesItself) {
  const auto layout = StridedLayout::dense({5, 3, 7}, 4, Extents{2, 0, 1});
  EXPECT_EQ(layout.strides(), (Extents{3, 1, 15}));
  EXPECT_EQ(layout.stride_order(), (Extents{2, 0, 1}));
  EXPECT_TRUE(layout.is_dense() && layout.is_unique() && !layout.is_contiguous_c() && !layout.is_contiguous_f());
  const StridedLayout part = layout.sliced({{.start = -1}, {2, 2, -2}});
  EXPECT_EQ(part, StridedLayout({2, 7}, Extents{-2, 15}, 4, 14));
  EXPECT_EQ(part.required_size_in_bytes(), 420U);
  EXPECT_FALSE(part.broadcast_to({2, 2, 7}).is_unique());
}

TEST(Layout, ChangesShapeOnlyWhereNoCopyIsNeeded) {
  const StridedLayout turned = StridedLayout::dense({5, 3, 4}, 2).permuted({2, 0, 1});
  EXPECT_EQ(turned.reshaped({4, -1}), StridedLayout({4, 15}, Extents{1, 4}, 2));
  EXPECT_EQ(turned.flattened(), turned.reshaped({4, 15}));
  EXPECT_EQ(turned.unsqueezed({0, -1}).squeezed(), turned);
  EXPECT_EQ(turned.repacked(8, 0, 0, false), StridedLayout::dense({5, 3}, 8));
  EXPECT_EQ(turned.max_compatible_itemsize(16, 4, 0), 4U);
  EXPECT_ERROR(turned.reshaped({20, 3}), ValueError, "without a copy");
  EXPECT_ERROR(turned.repacked(4), ValueError, "must have a stride of 1");
  EXPECT_ERROR(turned.sliced({{0, 5}}), ValueError, "index 4 is out of range");
}

TEST(Layout, RefusesWhatOverflows) {
  EXPECT_ERROR(StridedLayout({1LL << 40, 1LL << 40}, {}, 1), OverflowError, "2**63");
  EXPECT_ERROR(StridedLayout({1LL << 61}, {}, 8), OverflowError, "2**63");
  EXPECT_ERROR(StridedLayout({2, 2}, Extents{INT64_MAX - 1, -INT64_MAX}, 1), OverflowError, "2**63");
  EXPECT_ERROR(StridedLayout({-2}, {}, 1), ValueError, "non-negative");
  EXPECT_ERROR(StridedLayout(Extents(65, 1), {}, 1), ValueError, "at most 64 dimensions");
}

TEST_F(ViewTest, StaysInsideItsBuffer) {
  const Buffer buffer = allocate(48, stream);
  const StridedMemoryView view(buffer, kFloat, {-1, 4});
  EXPECT_EQ(view.shape(), (Extents{3, 4}));
  EXPECT_EQ(view.view(view.layout().sliced({{2}}), kFloat).ptr(), buffer.handle() + 32);
  EXPECT_ERROR(StridedMemoryView(buffer, kFloat, {13}), ValueError, "needs 52 bytes, and it has 48");
  EXPECT_ERROR(StridedMemoryView(buffer, kFloat, {-1, 5}), ValueError, "no extent for the -1");
  EXPECT_ERROR(StridedMemoryView(buffer.slice(2), kFloat, {1}), ValueError, "not aligned");
  EXPECT_ERROR(view.view({{2}, Extents{-1}, 4}, kFloat), ValueError, "4 bytes before its buffer");
}

TEST_F(ViewTest, ADLPackTensorKeepsTheMemoryAlive) {
  DLManagedTensorVersioned* tensor =
      StridedMemoryView::from_buffer(allocate(12, stream), {{2, 3}, {}, 2}, DType::from_name("bfloat16"), true)
          .to_dlpack();
  EXPECT_EQ(tensor->dl_tensor.dtype.code, kDLBfloat);
  EXPECT_EQ(tensor->dl_tensor.device.device_type, kDLCUDA);
  EXPECT_EQ(tensor->dl_tensor.strides[0], 3);
  const auto address = reinterpret_cast<CUdeviceptr>(tensor->dl_tensor.data);
  tensor->dl_tensor.byte_offset = 2;
  const StridedMemoryView back = StridedMemoryView::from_dlpack(tensor);
  EXPECT_EQ(back.ptr(), address + 2);
  EXPECT_TRUE(back.readonly());
  EXPECT_EQ(ledger(), "allocation: 1, event: 1, stream: 1");
}

TEST_F(ViewTest, ReadsANegativeStrideAsCuPyWritesIt) {
  DLManagedTensor* tensor = StridedMemoryView(allocate(8, stream), kFloat).to_unversioned_dlpack();
  std::int64_t stride = (1LL << 62) - 1;
  tensor->dl_tensor.strides = &stride;
  tensor->dl_tensor.byte_offset = 4;
  EXPECT_EQ(StridedMemoryView::from_dlpack(tensor).strides(), Extents{-1});
}

TEST_F(ViewTest, ARefusedTensorIsStillDeleted) {
  DLManagedTensor* tensor = StridedMemoryView(allocate(4, stream), kByte).to_unversioned_dlpack();
  tensor->dl_tensor.device.device_type = kDLROCM;
  EXPECT_ERROR(StridedMemoryView::from_dlpack(tensor), ValueError, "DLPack device type is 10");
  EXPECT_EQ(ledger(), "event: 1, stream: 1");
}

TEST_F(ViewTest, CopiesBetweenLayouts) {
  const StridedMemoryView source(holding({1, 2, 3, 4, 5, 6}), kByte, {2, 3});
  const StridedMemoryView target(allocate(6, stream), kByte, {3, 2});
  target.copy_from(source.view(source.layout().permuted({1, 0}), kByte), stream);
  EXPECT_EQ(read(target.buffer()), (Bytes{1, 4, 2, 5, 3, 6}));
  EXPECT_ERROR(target.copy_from(source, stream), ValueError, "the source has shape (2, 3)");
  EXPECT_ERROR(target.copy_from(target.view(target.layout(), dtype_of<std::int8_t>()), stream), TypeError,
               "does not convert");

  const StridedMemoryView line(allocate(1 << 17, stream), kByte);
  const StridedMemoryView reversed = line.view(line.layout().sliced({{(1 << 17) - 1, 1 << 17, -1}}), kByte);
  EXPECT_ERROR(line.copy_from(reversed, stream), ValueError, "may overlap");
  const StridedMemoryView other(allocate(1 << 17, stream), kByte);
  EXPECT_ERROR(other.copy_from(reversed, stream), ValueError, "needs 131072 calls");
}

TEST_F(ViewTest, SpansAndViewsCarryTheirTypeIntoALaunch) {
  const Span<float> values = allocate<float>(4, stream);
  EXPECT_EQ(to_argument(values).type, kFloat);
  const StridedMemoryView view(values.buffer(), kFloat, {2, 2});
  const StridedMemoryView row = view.view(view.layout().sliced({{1}}), kFloat);
  EXPECT_EQ(to_argument(row).address, values.buffer().handle() + 8);
  EXPECT_EQ(to_argument(row).type, kFloat);
  EXPECT_EQ(to_argument(view.permute({1, 0})).axes.describe(), "its shape is (2, 2) and its strides are (1, 2)");
}

TEST_F(ViewTest, NoLayoutMakesAMisalignedView) {
  const Buffer odd = allocate(64, stream).slice(2);
  const StridedLayout pair = StridedLayout::dense({2}, 4);
  EXPECT_ERROR(StridedMemoryView::from_buffer(odd, pair, kFloat), ValueError,
               "not aligned to the 4 bytes that float32");
  EXPECT_ERROR(StridedMemoryView::from_buffer(odd, pair).view(pair, kFloat), ValueError, "not aligned");
  EXPECT_EQ(StridedMemoryView::from_buffer(odd.slice(2), StridedLayout::dense({2}, 8), {DType::complex, 64}).size(), 2);
}

}  // namespace
}  // namespace cupola
