#include "cupola/memory/texture.hpp"

#include "cupola/cupola.hpp"
#include "cupola/runtime/resources.hpp"
#include "gpu/gpu_test.hpp"

namespace cupola {
namespace {

using GpuTexture = GpuTest;

TEST_F(GpuTexture, BlendsNeighboursInAGreenContextWhereThereAreAny) {
  const Kernel sample = kernel(gpu(), R"(
    extern "C" __global__ void sample(float* out, cudaTextureObject_t texture) {
      out[threadIdx.x] = tex2D<float>(texture, 0.5f + threadIdx.x / 4.f, 1.0f);
    })",
                               "sample");
  const Stream part = is_emulated()
                          ? stream()
                          : gpu().create_context({{gpu().resources().sm().split({{8}}).groups[0]}}).create_stream();
  const OpaqueArray array(gpu(), {{2, 2}});
  array.copy_from(std::vector<float>{0, 8, 2, 10}, part);
  const TextureObject texture(gpu(), array, {.filter_mode = FilterMode::linear});
  const Buffer out = allocate(5 * sizeof(float), part);
  launch(part, {.grid = 1, .block = 5}, sample, out, texture);
  std::vector<float> samples(5);
  out.copy_to(samples, part);
  EXPECT_EQ(samples, (std::vector<float>{1, 3, 5, 7, 9}));
}

}  // namespace
}  // namespace cupola
