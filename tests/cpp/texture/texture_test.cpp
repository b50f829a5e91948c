#include "cupola/memory/texture.hpp"

#include <cuda.h>

#include <numeric>

#include "cupola/launch/argument.hpp"
#include "cupola/memory/graphics.hpp"
#include "cupola/memory/tensor_map.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"
#include "texture/tensor_map_quirks.hpp"

namespace cupola {
namespace {

class Textures : public FakeDriverTest {
 protected:
  Device gpu{0};
  Stream stream = gpu.create_stream();
  Buffer buffer = allocate(1 << 16, stream);
};

TEST_F(Textures, AnArrayRoundTripsInEveryRank) {
  for (const std::vector<std::size_t>& shape : {std::vector<std::size_t>{24}, {6, 4}, {2, 3, 4}}) {
    const OpaqueArray array(gpu, {shape, ArrayFormat::int16, 2});
    std::vector<std::int16_t> sent(48);
    std::vector<std::int16_t> received(48);
    std::iota(sent.begin(), sent.end(), 1);
    array.copy_from(sent, stream);
    array.copy_to(buffer, stream);
    const OpaqueArray other(gpu, array.options());
    other.copy_from(buffer, stream);
    other.copy_to(received, stream);
    EXPECT_EQ(received, sent);
    EXPECT_EQ(OpaqueArray::borrow(array.handle(), gpu).options().shape, shape);
    EXPECT_ERROR(array.copy_to(buffer.slice(0, 95), stream), ValueError, "has 95 bytes, which is smaller");
  }
}

TEST_F(Textures, BadArraysAreNamed) {
  EXPECT_ERROR(OpaqueArray(gpu, {}), ValueError, "rank of 1, 2 or 3, not 0");
  EXPECT_ERROR(OpaqueArray(gpu, {{4, 0}}), ValueError, "at least 1");
  EXPECT_ERROR(OpaqueArray(gpu, {{4}, ArrayFormat::uint8, 3}), ValueError, "1, 2 or 4, not 3");
  EXPECT_ERROR(OpaqueArray(gpu, {{4, 1 << 20}}), CudaError, "cannot make an array of 4 x 1048576 texels");
  EXPECT_ERROR(MipmappedArray(gpu, {{4}}, 0), ValueError, "num_levels");
}

TEST_F(Textures, WhatIsMadeFromAMipmapKeepsItAlive) {
  MipmappedArray mipmap(gpu, {.shape = {8, 2}, .is_surface_load_store = true}, 99);
  EXPECT_EQ(mipmap.num_levels(), 4);
  EXPECT_EQ(mipmap.level(2).options().shape, (std::vector<std::size_t>{2, 1}));
  EXPECT_ERROR(mipmap.level(4), ValueError, "below num_levels, 4");
  const SurfaceObject surface(gpu, mipmap.level(1));
  mipmap.close();
  EXPECT_THAT(fake_ledger(), HasSubstr("mipmap: 1"));
  EXPECT_EQ(to_argument(surface).integer, surface.handle());
  EXPECT_ERROR(ResourceDescriptor{mipmap}, StateError, "MipmappedArray");
}

TEST_F(Textures, SamplingReachesTheDriver) {
  const TextureObject texture(gpu, ResourceDescriptor::from_pitch2d(buffer, ArrayFormat::uint8, 4, 10, 5, 64),
                              {.address_mode = {AddressMode::wrap, AddressMode::border},
                               .filter_mode = FilterMode::linear,
                               .read_mode = ReadMode::normalized_float,
                               .normalized_coords = true});
  EXPECT_THAT(fake_calls(), HasSubstr("type=3 format=1x4 size=10x5 pitch=64 address=030 filter=10 flags=2"));
}

TEST_F(Textures, BadResourcesAreNamed) {
  using Resource = ResourceDescriptor;
  constexpr auto kFloat = ArrayFormat::float32;
  EXPECT_ERROR(Resource::from_linear(buffer, kFloat, 2, 12), ValueError, "a multiple of its size, 8");
  EXPECT_ERROR(Resource::from_pitch2d(buffer, kFloat, 1, 1ULL << 62, 1, 64), ValueError, "less than a row");
  EXPECT_ERROR(Resource::from_pitch2d(buffer, kFloat, 1, 1, 1ULL << 58, 64), ValueError, "exceeds");
  EXPECT_ERROR(TextureObject(gpu, Resource::from_linear(buffer.slice(16), kFloat, 1)), CudaError, "multiple of 512");
  EXPECT_ERROR(TextureObject(gpu, Resource::from_pitch2d(buffer, kFloat, 1, 4, 4, 20)), CudaError, "of 32, not 20");
  const OpaqueArray array(gpu, {{4}, ArrayFormat::int32});
  EXPECT_ERROR(TextureObject(Device(1), array), ValueError, "on GPU 0, not on GPU 1");
  EXPECT_ERROR(SurfaceObject(gpu, array), ValueError, "is_surface_load_store");
}

class TensorMaps : public Textures {
 protected:
  StridedMemoryView floats(const Extents& shape, const std::optional<Extents>& strides = {}, int offset = 0) const {
    return StridedMemoryView::from_buffer(buffer, StridedLayout(shape, strides, 4, offset), dtype_of<float>());
  }
};

using Map = TensorMapDescriptor;

TEST_F(TensorMaps, AxesReachTheDriverInnermostFirst) {
  const Map map = Map::tiled(floats({2, 3, 8}, Extents{64, 16, 1}), {1, 2, 4}, {.element_strides = {1, 2, 1}});
  EXPECT_THAT(fake_calls(), HasSubstr("type=7 dims=8,3,2 strides=64,256 steps=1,2,1 modes=0,0,0,0 box=4,2,1"));
  EXPECT_EQ(map.string(), "tiled, 2 x 3 x 8 float32, box 1 x 2 x 4");
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&map.handle()) % 64, 0);
  Map::im2col(floats({1, 4, 8, 16}), {{-1, 0}, {-2, 1}, 16, 32});
  EXPECT_THAT(fake_calls(), HasSubstr("lower=0,-1 upper=1,-2 column=16,32"));
}

TEST_F(TensorMaps, AnotherTypeDividesTheInnermostAxisAnew) {
  EXPECT_EQ(Map::tiled(floats({4, 8}), {1, 2}, {.data_type = TensorMapDataType::float64}).string(),
            "tiled, 4 x 4 float64, box 1 x 2");
  // Nothing steps along an axis of one, so its stride cannot be at fault.
  Map::tiled(floats({1, 5}, Extents{3, 1}), {1, 4});
  EXPECT_THAT(fake_calls(), HasSubstr("dims=5,1 strides=32 "));
}

TEST_F(TensorMaps, EachBrokenRuleIsNamedBeforeTheDriverIsCalled) {
  const StridedMemoryView square = floats({16, 16});
  EXPECT_ERROR(Map::tiled(floats({4, 5}), {1, 4}), ValueError, "stride of axis 0 is 20 bytes");
  EXPECT_ERROR(Map::tiled(floats({4, 4}, Extents{-4, 1}, 12), {1, 4}), ValueError, "is -16 bytes");
  EXPECT_ERROR(Map::tiled(floats({4, 4}, Extents{1, 4}), {1, 4}), ValueError, "must be contiguous");
  EXPECT_ERROR(Map::tiled(floats({4}, {}, 1), {4}), ValueError, "16-byte aligned");
  EXPECT_ERROR(Map::tiled(floats({0, 4}), {1, 4}), ValueError, "shape[0] must be in [1, ");
  EXPECT_ERROR(Map::tiled(floats({1, 1, 1, 1, 1, 4}), {}), ValueError, "between 1 and 5, not 6");
  EXPECT_ERROR(Map::tiled(square, {4}), ValueError, "box_dim must have 2 elements");
  EXPECT_ERROR(Map::tiled(square, {257, 4}), ValueError, "box_dim[0] must be in [1, 256]");
  EXPECT_ERROR(Map::tiled(square, {4, 3}), ValueError, "box_dim[1] spans 12 bytes");
  EXPECT_ERROR(Map::tiled(square, {4, 4}, {.element_strides = {9, 1}}), ValueError, "element_strides[0]");
  EXPECT_ERROR(Map::tiled(square, {4, 16}, {.swizzle = TensorMapSwizzle::bytes_32}), ValueError, "spans 64 bytes");
  EXPECT_ERROR(Map::tiled(square, {4, 4}, {.interleave = TensorMapInterleave::bytes_16}), ValueError, "between 3 and");
  EXPECT_ERROR(Map::tiled(square, {4, 4}, {.data_type = TensorMapDataType::int32, .oob_fill = TensorMapOobFill::nan}),
               ValueError, "floating-point");
  EXPECT_ERROR(Map::im2col(floats({1, 4, 4, 4}), {{-129, 0}, {0, 0}, 4, 4}), ValueError, "[-128, 127], not -129");
  EXPECT_ERROR(Map::im2col(floats({1, 4, 4}), {{2}, {-2}, 4, 4}), ValueError, "leave nothing of axis 1");
  EXPECT_ERROR(Map::im2col_wide(floats({1, 4, 4}), {{0}, {0}, 4, 4}, false, {}), ValueError, "swizzle of 64 or 128");
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuTensorMap")));
}

TEST_F(TensorMaps, WideMapsNeedBlackwell) {
  const auto make = [&] {
    return Map::im2col_wide(floats({1, 32, 16}), {{0}, {4}, 16, 8}, true, {.swizzle = TensorMapSwizzle::bytes_64});
  };
  EXPECT_ERROR(make(), CudaError, "needs compute capability 10.0, and GPU 0 has 9.0");
  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 10);
  make();
  EXPECT_THAT(fake_calls(), HasSubstr("wide=0,4,16,8,1"));
}

TEST_F(TensorMaps, ReplacingTheAddressChangesOneCopy) {
  const Map first = Map::tiled(floats({16, 16}), {4, 4});
  Map second = first;
  const StridedMemoryView other(allocate(1024, stream), dtype_of<float>());
  second.replace_address(other);
  EXPECT_EQ(second.handle().opaque[0], other.ptr());
  EXPECT_EQ(first.handle().opaque[0], buffer.handle());
  EXPECT_ERROR(second.replace_address(floats({255})), ValueError, "covers 1024 bytes, and this tensor only 1020");
  const StridedMemoryView far(allocate(1024, Device(1).create_stream()), dtype_of<float>());
  EXPECT_ERROR(second.replace_address(far), ValueError, "on GPU 1");
}

TEST(TensorMapQuirks, OldDriversMisencodeSmallStridedTensorsOnBlackwell) {
  using Sizes = std::vector<std::uint64_t>;
  const auto bits = [](int driver, int major, const Sizes& dims, const Sizes& strides) {
    return misencoded_bits({driver, major, 4, dims, strides});
  };
  constexpr std::uint64_t kBit = 1 << 21;
  EXPECT_EQ(bits(13010, 10, {8, 4}, {64}), kBit);
  EXPECT_EQ(bits(12080, 12, {8, 4, 2}, {32, 256}), kBit);
  EXPECT_EQ(bits(13010, 10, {8, 1 << 20}, {0}), kBit);
  EXPECT_EQ(bits(13010, 10, {4, 2}, {(128 << 10) - 32}), kBit);
  EXPECT_EQ(bits(13010, 10, {4, 2}, {(128 << 10) - 16}), 0U);
  EXPECT_EQ(bits(13010, 10, {8, 4, 2}, {32, 128}), 0U);
  EXPECT_EQ(bits(13020, 10, {8, 4}, {64}), 0U);
  EXPECT_EQ(bits(13010, 9, {8, 4}, {64}), 0U);
}

using Graphics = Textures;

TEST_F(Graphics, ClosingTheBufferUnmapsWhateverElseHoldsIt) {
  GraphicsResource resource = GraphicsResource::from_gl_buffer(gpu, 2, GraphicsFlags::write_discard);
  Buffer mapped = resource.map(stream);
  EXPECT_EQ(mapped.size(), 2048);
  EXPECT_ERROR(resource.map(stream), StateError, "already mapped");
  const Buffer part = mapped.slice(16);
  mapped.slice(0, 8).close();
  EXPECT_TRUE(resource.is_mapped());
  const Stream other = gpu.create_stream();
  mapped.close(other);
  EXPECT_THAT(fake_calls(), HasSubstr("UnmapResources " + hex(other.id())));
  EXPECT_ERROR(resource.unmap(), StateError, "not mapped");

  const Buffer again = resource.map(stream);
  resource.close();
  EXPECT_THAT(fake_ledger(), Not(HasSubstr("graphics")));
}

TEST_F(Graphics, AFailureLeavesItUsable) {
  const GraphicsResource image = GraphicsResource::from_gl_image(gpu, 4, 0xDE1, GraphicsFlags::surface_load_store);
  EXPECT_ERROR(image.map(stream), CudaError, "use map_array");
  EXPECT_ERROR(image.map_array(stream, 0, 3), CudaError, "no layer 0 at level 3");
  fake_fail("cuGraphicsMapResources", CUDA_ERROR_MAP_FAILED, 0);
  EXPECT_ERROR(image.map_array(stream), CudaError, "MAP_FAILED");
  SurfaceObject surface(gpu, image.map_array(stream));
  fake_fail("cuGraphicsUnmapResources", CUDA_ERROR_UNMAP_FAILED, 0);
  EXPECT_ERROR(image.unmap(), CudaError, "UNMAP_FAILED");
  EXPECT_TRUE(image.is_mapped());
  surface.close();
  EXPECT_FALSE(image.is_mapped());
  EXPECT_ERROR(GraphicsResource::from_gl_buffer(gpu, 0), CudaError, "cannot register OpenGL object 0");
}

}  // namespace
}  // namespace cupola
