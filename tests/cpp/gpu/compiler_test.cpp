#include "cupola/cupola.hpp"
#include "cupola/launch/occupancy.hpp"
#include "gpu/gpu_test.hpp"

namespace cupola {
namespace {

constexpr const char* kCaller = R"(
extern __device__ float square(float);
extern "C" __global__ void apply(float* out, float x) { *out = square(x); }
)";
constexpr const char* kHelper = "__device__ float square(float x) { return x * x; }";

class GpuCompiler : public GpuTest {
 protected:
  static std::vector<ObjectCode> parts(CodeType format) {
    const ProgramOptions options{.relocatable_device_code = true};
    return {Program(kCaller, options).compile(format), Program(kHelper, options).compile(format)};
  }

  float apply(const ObjectCode& code) const {
    const Buffer out = allocate(sizeof(float), stream());
    launch(stream(), {}, Kernel(code, "apply"), out, 3);
    std::vector<float> result(1);
    out.copy_to(result, stream());
    return result[0];
  }
};

TEST_F(GpuCompiler, NvJitLinkLinksEachFormat) {
  for (const CodeType format : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    EXPECT_EQ(apply(Linker(parts(format)).link()), 9);
  }
}

TEST_F(GpuCompiler, TheDriversLinkerLinksAndExplains) {
  const LinkerOptions options{.max_register_count = 64, .no_cache = true, .backend = Backend::driver};
  EXPECT_EQ(apply(Linker(parts(CodeType::cubin), options).link()), 9);
  EXPECT_ERROR(Linker({parts(CodeType::cubin)[0]}, options).link(), CompileError, "square(float)");
}

TEST_F(GpuCompiler, AnOlderGpusPtxInAFatbinRuns) {
  EXPECT_EQ(apply(Program(std::string(kCaller) + kHelper).compile_fatbin({"sm_75", "compute_75"})), 9);
}

TEST_F(GpuCompiler, OccupancyCountsSharedMemoryAbove48KiB) {
  const KernelOccupancy occupancy(Kernel(Linker(parts(CodeType::cubin)).link(), "apply"));
  const std::size_t limit = gpu().properties().max_shared_memory_per_block_optin();
  EXPECT_EQ(occupancy.max_active_blocks_per_multiprocessor(32, limit), 1);
  EXPECT_EQ(occupancy.max_active_blocks_per_multiprocessor(32, limit + 1024), 0);
}

}  // namespace
}  // namespace cupola
