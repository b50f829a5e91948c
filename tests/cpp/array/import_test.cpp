#include "cupola/array/import.hpp"

#include "cupola/launch/argument.hpp"
#include "cupola/memory/tensor_map.hpp"
#include "memory/memory_test.hpp"

namespace cupola {
namespace {

constexpr std::int64_t kShape[] = {2, 2};
constexpr std::int64_t kTransposed[] = {1, 2};

class Import : public MemoryTest {
 protected:
  const Buffer memory = allocate(16, stream);
  ArrayInfo info{.address = memory.handle(), .dtype = dtype_of<float>(), .element_bits = 32, .shape = kShape};
};

TEST_F(Import, LocatesMemoryThatTheProtocolDoesNot) {
  const Buffer remote = allocate(16, Device(1).default_stream());
  info.address = remote.handle();
  const ArrayInfo array = import_array(info);
  EXPECT_EQ(std::pair(array.place, array.device), std::pair(ArrayInfo::gpu, 1));
  EXPECT_EQ(view_of(array, nullptr).device_id(), 1);
  EXPECT_EQ(bytes_of(array, nullptr).size(), 16);
}

TEST_F(Import, BoundsCoverEveryElement) {
  const CUdeviceptr first = info.address;
  EXPECT_EQ(info.bounds(), std::pair(first, first + 16));
  const std::int64_t strides[] = {-4, 2}, empty[] = {0, 2};
  info.strides = strides;
  EXPECT_EQ(info.bounds(), std::pair(first - 16, first + 12));
  info.shape = empty;
  EXPECT_EQ(info.bounds(), std::pair(first, first));
}

TEST_F(Import, RefusesMemoryThatDoesNotHoldTheValues) {
  for (const auto& [flag, text] : {std::pair(&ArrayInfo::is_conjugated, "resolve_conj"),
                                   {&ArrayInfo::is_negated, "resolve_neg"},
                                   {&ArrayInfo::is_masked, "mask"}}) {
    ArrayInfo array = info;
    array.*flag = true;
    EXPECT_ERROR(import_array(array), ValueError, text);
  }
  EXPECT_ERROR(import_array({.address = 8, .has_objects = true}), TypeError, "Python objects");
  info.address = 0;
  EXPECT_ERROR(import_array(info), ValueError, "no memory that CUDA can reach");
}

TEST_F(Import, NoWorkTakesABigEndianArrayUnlessItIsUnchecked) {
  info.dtype = {DType::byte_swapped};
  const ArrayInfo array = import_array(info);
  const StridedMemoryView view = view_of(array, nullptr);
  const StridedMemoryView native(allocate(16, stream), dtype_of<float>(), {2, 2});
  EXPECT_ERROR(bytes_of(array, nullptr), TypeError, "big-endian");
  EXPECT_ERROR(bytes_of(view), TypeError, "big-endian");
  EXPECT_ERROR(to_argument(view), TypeError, "big-endian");
  EXPECT_ERROR(tensor_map_data_type(view.dtype()), TypeError, "big-endian");
  EXPECT_ERROR(native.copy_from(view, stream), TypeError, "big-endian");
  EXPECT_ERROR(native.copy_to(view, stream), TypeError, "big-endian");
  EXPECT_EQ(unchecked(view).address, memory.handle());
  EXPECT_EQ(bytes_of(view, true).size(), 16);
}

TEST_F(Import, OnlyAViewOrAnUncheckedArgumentMayBeStrided) {
  info.strides = kTransposed;
  const StridedMemoryView view = view_of(import_array(info), nullptr);
  EXPECT_ERROR(bytes_of(import_array(info), nullptr), ValueError, "its shape is (2, 2) and its strides are (1, 2)");
  EXPECT_TRUE(to_argument(view).is_strided);
  EXPECT_TRUE(unchecked(view).is_array());
}

TEST_F(Import, AReadOnlyArrayStaysSoAsABuffer) {
  info.is_read_only = true;
  const Buffer bytes = view_of(import_array(info), nullptr).buffer();
  EXPECT_ERROR(bytes.fill(0, stream), ValueError, "read-only");
  EXPECT_ERROR(bytes.copy_from(Bytes(16), stream), ValueError, "read-only");
  EXPECT_ERROR(allocate(16, stream).copy_to(bytes, stream), ValueError, "read-only");
  EXPECT_TRUE(StridedMemoryView(bytes, dtype_of<int>()).readonly());
}

TEST_F(Import, AProducerIsToldTheConsumerUnlessThatIsOnAnotherGpu) {
  CUstream told = nullptr;
  const auto note = [&](CUstream given) { told = given; };
  const StreamRef consumer = stream.ref();
  order_producer(&consumer, 0, note);
  EXPECT_EQ(told, stream.handle());
  order_producer(&consumer, 1, note);
  EXPECT_NE(told, stream.handle());
  EXPECT_THAT(calls(), HasSubstr("cuStreamSynchronize " + hex(reinterpret_cast<std::uintptr_t>(told))));
}

}  // namespace
}  // namespace cupola
