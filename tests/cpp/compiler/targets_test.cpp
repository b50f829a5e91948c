// The less usual targets and options.

#include <cuda.h>

#include "compiler/compiler_test.hpp"

namespace cupola {
namespace {

using TargetsTest = CompilerTest;

TEST_F(TargetsTest, TileIrKeepsItsKernelsTypesAndIsCheckedBeforeUse) {
  const ObjectCode code = compile("extern \"C\" __tile_global__ void one(int* x) { *x = 1; }", {}, CodeType::tileir);
  EXPECT_EQ(code.image().substr(1, 6), "TileIR");
  EXPECT_EQ(code.kernel_types("one").declaration, "void (int*)");
  EXPECT_ERROR(ObjectCode(CodeType::tileir, code.code().substr(0, 40)).image(), CudaError, "cannot be used");
  EXPECT_ERROR(Linker({code}, {.arch = "sm_90"}), ValueError, "cannot be linked");
}

TEST_F(TargetsTest, OptixIrIsMadeAndNotLoaded) {
  const ObjectCode code = compile("extern \"C\" __global__ void __raygen__k() {}", {}, CodeType::optixir);
  EXPECT_GT(code.code().size(), 100U);
  EXPECT_ERROR(code.handle(), StateError, "give it to OptiX");
}

TEST_F(TargetsTest, ExtraOptionsArePassedOnAndNeverCached) {
  for (const std::string value : {"1234", "5678"}) {
    write("value.h", "#define VALUE " + value);
    const ProgramOptions options{.extra_options = {"-include=" + std::filesystem::absolute("value.h").native()}};
    EXPECT_THAT(compile("__global__ void k(int* x) { *x = VALUE; }", options).code(), testing::HasSubstr(value));
  }
  EXPECT_THAT(option_flags(LinkerOptions{.extra_options = {"-new=1"}}), testing::ElementsAre("-new=1"));
}

TEST_F(TargetsTest, AMissingFilesErrorHasTheDriversNestedInIt) {
  int status = 0;
  try {
    ObjectCode::from_file(CodeType::cubin, "missing.cubin").code();
  } catch (const FileError& error) {
    try {
      std::rethrow_if_nested(error);
    } catch (const CudaError& cause) {
      status = cause.code();
    }
  }
  EXPECT_EQ(status, CUDA_ERROR_FILE_NOT_FOUND);
}

}  // namespace
}  // namespace cupola
