#include <cuda.h>

#include "compiler/compiler_test.hpp"
#include "compiler/source/source_text.hpp"
#include "cupola/launch/kernel_attributes.hpp"
#include "cupola/launch/occupancy.hpp"
#include "cupola/support/files.hpp"

namespace cupola {
namespace {

using ProgramTest = CompilerTest;

constexpr const char* kIr = R"(
target triple = "nvptx64-unknown-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-n16:32:64"
declare float @__nv_sinf(float)
define void @sine(float* %out, float %x) {
  %y = call float @__nv_sinf(float %x)
  store float %y, float* %out
  ret void
}
@llvm.used = appending global [1 x i8*] [i8* bitcast (void (float*, float)* @sine to i8*)], section "llvm.metadata"
!nvvm.annotations = !{!0}
!0 = !{void (float*, float)* @sine, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0, i32 3, i32 1}
)";

std::string utf16(std::string_view ascii, bool big_endian) {
  std::string bytes = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char letter : ascii) bytes += big_endian ? std::string{'\0', letter} : std::string{letter, '\0'};
  return bytes;
}

/// The same text as editors save it.
Strings saved_forms(const std::string& text) {
  std::string crlf;
  for (const char letter : text) crlf += letter == '\n' ? "\r\n" : std::string(1, letter);
  return {"\xef\xbb\xbf" + text, crlf, text + "// caf\xe9\n/* \xb5s */\n", utf16(crlf, false), utf16(text, true)};
}

TEST_F(ProgramTest, CompilesAndLinksWithoutTheDriver) {
  const ObjectCode code = compile(kFill, {.relocatable_device_code = true}, CodeType::cubin, {"twice<int>"});
  EXPECT_EQ(code.architectures(), Strings{"sm_90"});
  EXPECT_EQ(code.symbol("twice<int>"), "_Z5twiceIiEvPT_");
  EXPECT_EQ(Linker({code}, {.arch = "sm_90"}).link().kernels(), (Strings{"_Z5twiceIiEvPT_", "fill"}));
  EXPECT_STREQ(fake_calls(), "");
}

TEST_F(ProgramTest, ReadsTheTypesOfExternCKernels) {
  write("more.cuh", "extern \"C\" __global__ void in_header(const double* x) {}");
  const ObjectCode code = compile(R"(
    #include "more.cuh"
    #define KERNEL __global__ void
    struct Pair { int a, b; };
    extern "C" { __global__ void __launch_bounds__(64) bounded(unsigned* x, Pair p) {} }
    namespace a::b { extern "C" KERNEL nested(short) {} }
    __global__ void overloaded(int) {}
    __global__ void overloaded(float) {}
    #if 0
    extern "C" __global__ void absent(int) {}
    #endif
  )");
  EXPECT_EQ(code.kernel_types("bounded"), (KernelTypes{"void (unsigned int*, Pair)",
                                                       {"u64", "b8[8].align4"},
                                                       {{}, {}},
                                                       {{}, {{0, dtype_of<int>()}, {4, dtype_of<int>()}}}}));
  EXPECT_EQ(code.kernel_types("nested").declaration, "void (short)");
  EXPECT_EQ(code.kernel_types("in_header").declaration, "void (double const*)");
  EXPECT_EQ(code.kernel_types("absent"), KernelTypes());
  EXPECT_TRUE(code.info().symbol_mapping.empty());
  EXPECT_EQ((code.code() + code.info().log).find("cupola_probe"), std::string::npos);
}

TEST_F(ProgramTest, AProbeThatFailsCostsOnlyTheDeclaration) {
  const ObjectCode code = compile("__device__ void both(int) {}\nextern \"C\" __global__ void both(float) {}");
  EXPECT_EQ(code.kernel_types("both"), (KernelTypes{"", {"f32"}, {{}}}));
}

TEST_F(ProgramTest, OptionsThatWouldGiveNoBytesAreDerived) {
  EXPECT_EQ(compile(kFill, {.arch = "compute_80"}, CodeType::cubin).architectures(), Strings{"sm_80"});
  EXPECT_EQ(compile(kFill, {.link_time_optimization = true}, CodeType::cubin).kernels(), Strings{"fill"});
  EXPECT_EQ(compile(kFill, {.link_time_optimization = true}, CodeType::ptx).kernels(), Strings{"fill"});
  EXPECT_TRUE(compile(kFill, {}, CodeType::ltoir).code().starts_with("\xed\x43\x4e\x7f"));
  EXPECT_ERROR(compile(kFill, {}, CodeType::object), ValueError, "NVRTC makes only ptx, cubin, ltoir");
}

TEST_F(ProgramTest, TargetsTheCurrentGpuAndFallsBackToPtxForANewerOne) {
  EXPECT_EQ(Program(kFill).compile().architectures(), Strings{"sm_90"});
  fake_set_attribute(0, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 25);
  for (int round = 0; round < 2; ++round) {
    const ObjectCode code = Program(kFill).compile_for(Device(0));
    EXPECT_EQ(code.type(), CodeType::ptx);
    EXPECT_EQ(Kernel(code, "fill").signature().string(), "fill(float*, float, int)");
  }
  EXPECT_ERROR(compile(kFill, {.arch = "sm_250"}, CodeType::cubin), CompileError, "unknown architecture \"sm_250\"");
}

TEST_F(ProgramTest, AnUnknownArchitectureListsTheKnownOnes) {
  for (const char* arch : {"90", "sm_80a", "hopper"}) {
    EXPECT_ERROR(compile(kFill, {.arch = arch}), CompileError, "sm_89, sm_90");
  }
  EXPECT_ERROR(Program(kIr, SourceType::nvvm, {.arch = "sm_1"}).compile(CodeType::ptx), CompileError, "sm_89, sm_90");
  EXPECT_ERROR(Linker({compile(kFill)}, {.arch = "sm_1"}), CompileError, "sm_89, sm_90");
}

TEST_F(ProgramTest, FilesGiveTheSameCodeHoweverTheyAreSaved) {
  const auto cubin_of = [](const char* path, const std::string& bytes) {
    write(path, bytes);
    return Program::from_file(path, {.arch = "sm_90"}).compile().code();
  };
  const std::string ptx = compile(kFill).image();
  const std::string from_source = cubin_of("a.cu", kFill);
  const std::string from_ptx = cubin_of("a.ptx", ptx);
  for (const std::string& form : saved_forms(kFill)) EXPECT_TRUE(cubin_of("a.cu", form) == from_source);
  for (const std::string& form : saved_forms(ptx)) EXPECT_TRUE(cubin_of("a.ptx", form) == from_ptx);

  write("sub/value.h", "#define VALUE 1234\n");
  for (const std::string& form : saved_forms("#pragma once\n#include \"value.h\"\nconst int kValue = VALUE;\n")) {
    write("sub/h.h", form);
    const char* source = "#include \"sub/h.h\"\n#include \"sub/h.h\"\n__global__ void k(int* x) { *x = kValue; }";
    EXPECT_CONTAINS(compile(source).code(), "1234");
  }
}

TEST_F(ProgramTest, RefusesAnEmbeddedNul) {
  using namespace std::string_literals;
  EXPECT_ERROR(Program("// a\n\0"s + kFill), ValueError, "NUL character on line 2");
  EXPECT_ERROR(Program(utf16(kFill, false).substr(2)), ValueError, "UTF-16 with a byte-order mark");
  EXPECT_ERROR(Program(utf16(kFill, false) + "x"), ValueError, "not valid UTF-16");
  EXPECT_ERROR(Program("\xff\xfe\xac\x20\x3d\xd8"), ValueError, "not valid UTF-16 at byte 4");
  EXPECT_EQ(compiler::clean_text("\xfe\xff\x20\xac\xd8\x3d\xde\x01", "a.cu"), "\u20ac\U0001f601");
  EXPECT_ERROR(compile(kFill, {.define_macro = {"A\0B"s}}), ValueError, "define_macro cannot contain a NUL");
  EXPECT_ERROR(compile(kFill, {}, CodeType::ptx, {"fill\n#error"}), ValueError, "line break");
}

TEST_F(ProgramTest, ErrorsShowThePlaceAndAreCapped) {
  std::string source =
      "__global__ void k() { int unused; }\n__global__ void f() {" + std::string(5000, ' ') + "oops; }\n";
  for (int i = 0; i < 90; ++i) source += "__global__ void g" + std::to_string(i) + "() { missing(); }\n";
  try {
    compile(source, {.name = "broken.cu"});
    FAIL();
  } catch (const CompileError& error) {
    const std::string text = error.what();
    EXPECT_CONTAINS(text, "broken.cu does not compile:\nbroken.cu(2): error: identifier \"oops\" is undefined");
    const auto column = [&](std::size_t at) { return at - text.rfind('\n', at); };
    EXPECT_EQ(column(text.find("oops; }")), column(text.find('^')));
    EXPECT_LT(text.size(), 7000U);
    EXPECT_CONTAINS(error.log(), "broken.cu(92): error");
  }
}

TEST_F(ProgramTest, StandardHeadersWorkAndTheUsersOwnComeFirst) {
  const ObjectCode code = compile(R"(
    #include <cstdint>
    #include <limits.h>
    #include <math.h>
    #include <stddef.h>
    #include <stdio.h>
    #include <cuda_fp16.h>
    struct Pair { int a, b; };
    static_assert(offsetof(Pair, b) == 4 && INT_MAX == INT32_MAX && INFINITY > M_PI, "");
    extern "C" __global__ void k(std::uint8_t* a, int64_t b, __half h) { printf("%f", NAN); }
  )");
  EXPECT_EQ(code.kernel_types("k").declaration, "void (unsigned char*, long long, __half)");

  EXPECT_CONTAINS(compile("#define NAME <limits.h>\n#include NAME\n__device__ int x = SHRT_MAX;").code(), "32767");

  write("own/cstdint", "#define OWN 1234\n");
  write("math.h", "#define BESIDE 1000\n");
  const char* source = "#include <cstdint>\n#include \"math.h\"\n__global__ void k(int* x) { *x = OWN + BESIDE; }";
  EXPECT_CONTAINS(compile(source, {.include_path = {"own"}}).code(), "2234");
}

TEST_F(ProgramTest, TheAssemblersErrorSurvivesAWarningBeforeIt) {
  const char* source = R"(__global__ void __launch_bounds__(1024, 4) k(float* x) {
    __shared__ float tile[128][128];
    tile[threadIdx.x][threadIdx.y] = *x;
    __syncthreads();
    *x = tile[3][4];
  })";
  EXPECT_ERROR(compile(source, {}, CodeType::cubin), CompileError, "too much shared");
  EXPECT_ERROR(Linker({compile(source)}, {.arch = "sm_90"}).link(), CompileError, "too much shared");
}

TEST_F(ProgramTest, CompilesNvvmIr) {
  const Program program(kIr, SourceType::nvvm, {.arch = "sm_90", .use_libdevice = true});
  const ObjectCode ptx = program.compile(CodeType::ptx);
  EXPECT_EQ(ptx.kernel_types("sine").ptx, (Strings{"u64", "f32"}));
  EXPECT_EQ(ptx.code().find(".extern"), std::string::npos);
  EXPECT_TRUE(is_hit([&] { program.compile_for(Device(0)); }));
  const ObjectCode linked = Linker({program.compile(CodeType::ltoir)}).link();
  EXPECT_EQ(Kernel(linked, "sine").signature().parameters()[1].kind, Parameter::Kind::number);
  EXPECT_EQ(linked.kernel_types("sine").ptx, ptx.kernel_types("sine").ptx);
  EXPECT_EQ(linked.kernel_types("sine").uses.at(0), ptx.kernel_types("sine").uses.at(0));
  EXPECT_ERROR(Program("bad", SourceType::nvvm).compile(CodeType::ptx), CompileError, "NVVM_ERROR_INVALID_IR");
  EXPECT_ERROR(Program(kIr, SourceType::nvvm, {.lineinfo = true}).compile(CodeType::ptx), CudaError, "NVVM: lineinfo");
}

TEST_F(ProgramTest, DebuggersCanReadUnnamedSourceUntilItIsClosed) {
  write("here.h", "");
  const std::string source = std::string("#include \"here.h\"") + kFill;
  Program program(source, {.debug = true});
  const ObjectCode code = program.compile(CodeType::ptx);
  EXPECT_EQ(read_file(code.name()), source);
  EXPECT_CONTAINS(code.code(), code.name());
  program.close();
  EXPECT_FALSE(std::filesystem::exists(code.name()));
}

TEST_F(ProgramTest, KernelsTellTheirAttributesAndOccupancy) {
  const Kernel kernel(compile("extern \"C\" __global__ void __launch_bounds__(256) k() {}", {}, CodeType::cubin), "k");
  EXPECT_EQ(KernelAttributes(kernel).max_threads_per_block(), 256);
  EXPECT_EQ(KernelAttributes(kernel).on(Device(0)).binary_version(), 90);

  const KernelOccupancy occupancy(kernel);
  EXPECT_EQ(occupancy.max_active_blocks_per_multiprocessor(256, 0), 8);
  EXPECT_EQ(occupancy.max_active_blocks_per_multiprocessor(256, 100 << 10), 2);
  EXPECT_EQ(occupancy.max_active_blocks_per_multiprocessor(256, 1 << 20), 0);
  EXPECT_EQ(occupancy.max_potential_block_size(0, 128).max_block_size, 128);
  EXPECT_EQ(occupancy.max_potential_block_size_with([](int block) -> std::size_t { return block > 64 ? 1 << 20 : 0; })
                .max_block_size,
            64);
  const Stream stream = Device(0).create_stream();
  EXPECT_EQ(occupancy.max_active_clusters({.grid = 4, .cluster = 2, .block = 256}, stream), 132 * 8 / 2);
  EXPECT_EQ(occupancy.max_potential_cluster_size({.grid = 8, .block = 256}, stream), 8);
}

}  // namespace
}  // namespace cupola
