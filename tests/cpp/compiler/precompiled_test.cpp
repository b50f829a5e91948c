#include "compiler/compiler_test.hpp"
#include "compiler/job.hpp"
#include "compiler/source/header_prefix.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

std::string prefix_of(std::string_view source) {
  const auto is_fixed = [](std::string_view name) { return name != "mine.h"; };
  return std::string(source.substr(0, compiler::header_prefix_size(source, is_fixed)));
}

TEST(HeaderPrefix, EndsWithTheLastIncludeThatOnlyMacrosAndCommentsPrecede) {
  const std::string start = "// a\n/* b\n */ #define A /*\n*/ 1\n\n# include <x> // c\n#undef A\n#include \"y\"\n";
  for (const char* rest : {"", "int a;\n#include <z>\n", "#define B\n", "#include \"mine.h\"\n#include <z>\n",
                           "#if 1\n#include <z>\n#endif\n", "#include Z\n", "#include <z>", "#include <z> \\\n x\n",
                           "// \\\n#include <z>\n", "/*\n#include <z>\n\\\n*/", "#pragma pack(1)\n#include <z>\n"}) {
    EXPECT_EQ(prefix_of(start + rest), start) << rest;
  }
  EXPECT_EQ(prefix_of("#line 1 \"a.cu\"\n#include <x>\n"), "");
}

class Precompiled : public CompilerTest {
 protected:
  /// Expects the same code as a compile with no precompiled header gives. Returns whether it had one.
  static bool uses_header(const std::string& source, ProgramOptions options = {}, CodeType target = CodeType::cubin) {
    options.arch = "sm_90";
    options.name = "edited.cu";
    compiler::Job job{source, SourceType::cuda, options, target, {}, compiler::Origin::of("edited.cu")};
    const compiler::Outcome quick = compiler::run(job, false);
    job.options.no_cache = true;
    const compiler::Outcome plain = compiler::run(job);
    EXPECT_FALSE(plain.was_precompiled);
    EXPECT_TRUE(quick.code.code() == plain.code.code()) << source;
    EXPECT_EQ(quick.code.info().kernel_types, plain.code.info().kernel_types);
    EXPECT_THAT(quick.code.info().log, testing::Not(testing::HasSubstr("precompiled")));
    return quick.was_precompiled;
  }
};

TEST_F(Precompiled, AnEditedCubKernelGetsTheSameCode) {
  const auto version = [](int threads) {
    return concat("#include <cub/block/block_reduce.cuh>\n#include <cstdint>\nstatic __device__ int calls;\n",
                  "extern \"C\" __global__ void sum(std::int32_t* x) { *x = ++calls + cub::BlockReduce<int, ", threads,
                  ">().Sum(x[threadIdx.x]); }");
  };
  EXPECT_FALSE(uses_header(version(32)));
  EXPECT_TRUE(uses_header(version(64)));
  EXPECT_ERROR(compile(version(64) + "\nwrong", {.name = "edited.cu"}, CodeType::cubin), CompileError, "edited.cu(5)");
}

TEST_F(Precompiled, EveryKindOfCodeIsTheSame) {
  const auto version = [](int value) {
    return concat("#include <cuda_fp16.h>\n", std::string(value, '\n'),
                  "namespace { __device__ int v; } __global__ void k(half* x) { *x = __LINE__ + v++; }");
  };
  for (const ProgramOptions& options :
       {ProgramOptions{.lineinfo = true}, {.debug = true}, {.relocatable_device_code = true}}) {
    uses_header(version(1), options);
    EXPECT_TRUE(uses_header(version(2), options));
  }
  uses_header(version(1), {}, CodeType::ltoir);
  EXPECT_TRUE(uses_header(version(2), {}, CodeType::ltoir));
}

TEST_F(Precompiled, NoEditOrMacroIsMissed) {
  const std::string body = "__global__ void k(int* x) { assert(*x); *x = VALUE; }";
  const std::string source = "#include <cuda/std/cassert>\n#include \"value.h\"\n" + body;
  for (const int value : {1, 2, 3}) {
    write("value.h", concat("#define VALUE ", value));
    EXPECT_EQ(uses_header(source), value > 1);
  }
  EXPECT_FALSE(uses_header(source, {.define_macro = {"NDEBUG"}}));
  EXPECT_FALSE(uses_header("#define NDEBUG\n" + source));

  // A header of the user's that the toolkit's own include.
  for (const int value : {1, 2, 3}) {
    write("own/cuda/std/detail/__config", concat("#include_next <cuda/std/detail/__config>\n#define VALUE ", value));
    EXPECT_FALSE(uses_header("#include <cuda/std/cassert>\n__global__ void k(int* x) { *x = VALUE; }",
                             {.include_path = {"own"}}));
  }
}

}  // namespace
}  // namespace cupola
