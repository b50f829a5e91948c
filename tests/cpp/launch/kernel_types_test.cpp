// What a compile tells of a kernel's parameters, and what launches make of that.

#include "compiler/cache/digest.hpp"
#include "compiler/cache/entry.hpp"
#include "compiler/cache/record.hpp"
#include "compiler/compiler_test.hpp"
#include "cupola/compiler/program_cache.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "cupola/launch/launch.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

using Members = std::vector<Argument::Member>;

constexpr DType kInt = dtype_of<int>();
constexpr DType kFloat = dtype_of<float>();

class KernelTypesTest : public CompilerTest {
 protected:
  /// A letter for each parameter: r, w, or ? where its access is unknown.
  static std::string access(const ObjectCode& code, const std::string& name = "k") {
    const Kernel kernel(code, name);
    std::string letters;
    for (const Parameter& each : kernel.signature().parameters()) letters += "?rw"[static_cast<int>(each.access)];
    return letters;
  }

  /// The error of a launch with one argument, or "".
  std::string refusal(const Kernel& kernel, const Argument& argument) const {
    const std::string text = message_of<Error>([&] { launch(stream, {}, kernel, argument); });
    return text.starts_with("<nothing") ? "" : text;
  }

  Argument array_of(DType type, bool has_one_element = false) const {
    Argument argument = to_argument(buffer);
    argument.type = type;
    argument.has_one_element = has_one_element;
    return argument;
  }

  static Argument marked_unchecked(Argument argument) {
    argument.is_unchecked = true;
    return argument;
  }

  static Argument record(std::size_t size, const Members& members) {
    static const char zeros[64] = {};
    Argument argument = Argument::of_bytes(zeros, size);
    argument.bytes.members = &members;
    return argument;
  }

  const Stream stream = Device(0).create_stream();
  const Buffer buffer = allocate(256, stream);
};

constexpr const char* kAccess = R"(
extern "C" __global__ void k(float* out, float* in, const float* fixed, const float* cast) {
  *out = *in + *fixed;
  *const_cast<float*>(cast) = 1;
})";

TEST_F(KernelTypesTest, AccessFollowsTheCodeEverywhere) {
  const ObjectCode cubin = compile(kAccess, {}, CodeType::cubin);
  EXPECT_EQ(access(cubin), "wrrw");
  EXPECT_TRUE(is_hit([] { EXPECT_EQ(access(compile(kAccess, {}, CodeType::cubin)), "wrrw"); }));
  const ObjectCode ptx(CodeType::ptx, compile(kAccess).code());
  EXPECT_EQ(access(ptx), "wrrw");
  EXPECT_EQ(access(Linker({ptx}, {.arch = "sm_90"}).link()), "wrrw");
  EXPECT_EQ(access(ObjectCode(CodeType::cubin, cubin.code())), "????");
  EXPECT_EQ(access(Linker({compile(kAccess, {}, CodeType::ltoir)}, {.arch = "sm_90"}).link()), "??rr");
}

TEST_F(KernelTypesTest, AStoreInAnyBuildCounts) {
  const Program program(R"(extern "C" __global__ void k(float* x) {
    #if __CUDA_ARCH__ >= 900
    *x = 1;
    #endif
  })");
  const ObjectCode fatbin = program.compile_fatbin({"compute_80", "sm_90"});
  EXPECT_EQ(fatbin.kernel_types("k").uses.at(0).store, ParameterUse::Store::certain);
  EXPECT_TRUE(ObjectCode(CodeType::fatbin, fatbin.code()).kernel_types("k").uses.empty());
}

TEST_F(KernelTypesTest, AFunctionThatALinkSuppliesMayStore) {
  const auto part = [](const std::string& source) {
    return compile(source, {.relocatable_device_code = true}, CodeType::cubin);
  };
  const ObjectCode storing = part("__device__ float f(float* x) { return *x = 1; }");
  const std::string caller = R"(extern "C" __global__ void k(float* out, float* x) { *out = f(x); })";
  const auto linked = [&](const char* first) {
    return Linker({part(first + caller), storing}, {.arch = "sm_90"}).link();
  };
  EXPECT_EQ(access(linked("__device__ float f(float*);")), "ww");
  // The link replaces the weak function, so what was read from it no longer holds.
  EXPECT_EQ(access(linked("inline __device__ __noinline__ float f(float* x) { return *x; }")), "??");
}

/// Rewrites the one entry of the automatic cache as the first version would have it, and checks that it opens whole.
void make_entry_old() {
  int count = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator("cache/programs/entries")) {
    if (!file.is_regular_file()) continue;
    const compiler::Entry now = compiler::decode_entry(read_file(file)).value();
    compiler::RecordWriter fields;
    fields.text(now.key).number(0).text("name").text("log").number(0);
    fields.number(1).text("k").text("void (int)").texts({"u32"}).text("cubin").text(now.code.code());
    std::ofstream(file.path(), std::ios::binary) << "cupola1\n" << compiler::sha256(fields.bytes()) << fields.bytes();
    const compiler::Entry old = compiler::decode_entry(read_file(file)).value();
    EXPECT_TRUE(old.code.code() == now.code.code());
    EXPECT_EQ(old.code.kernel_types("k"), (KernelTypes{"void (int)", {"u32"}}));
    ++count;
  }
  EXPECT_EQ(count, 1);
}

TEST_F(KernelTypesTest, AnEntryOfTheFirstVersionOpensButIsNotServed) {
  compile(kAccess, {}, CodeType::cubin);
  make_entry_old();
  EXPECT_FALSE(is_hit([] { EXPECT_EQ(access(compile(kAccess, {}, CodeType::cubin)), "wrrw"); }));
}

TEST_F(KernelTypesTest, AnExplicitCacheOfTheFirstVersionGainsTheNewFactsOnce) {
  const Program program(kAccess, {.arch = "sm_90"});
  const auto cache = make_file_cache("explicit");
  program.compile(CodeType::cubin, *cache);
  make_entry_old();
  const auto misses = cache_info().misses;
  for (int i = 0; i < 2; ++i) EXPECT_EQ(access(program.compile(CodeType::cubin, *cache)), "wrrw");
  EXPECT_EQ(cache_info().misses, misses + 1);
}

TEST_F(KernelTypesTest, NamesakesKeepTheirOwnSignatures) {
  const std::string own = "__global__ void fill(float* x, float value) {}\n";
  const std::string other = "namespace v2 { __global__ void fill(int* x, float value) {} }\n";
  for (const CodeType target : {CodeType::ptx, CodeType::ltoir}) {
    for (const std::string& source :
         {concat("extern \"C\" ", own, other), concat("#define C extern \"C\"\nC ", own, other),
          concat("namespace a { extern \"C\" ", own, "}", other, "__global__ void fill(char*, float) {}")}) {
      EXPECT_EQ(compile(source, {}, target).kernel_types("fill").declaration, "void (float*, float)") << source;
    }
    const std::string hidden = concat("#define ALL extern \"C\" ", own, "ALL\n;", other);
    EXPECT_EQ(compile(hidden, {}, target).kernel_types("fill").declaration, "");
  }
  const std::string source = concat("extern \"C\" ", own, other);
  EXPECT_EQ(kernel(source, "v2::fill").signature().string(), "v2::fill(int*, float)");
  EXPECT_EQ(kernel(source, "fill").signature().string(), "fill(float*, float)");
}

TEST_F(KernelTypesTest, OneOverloadCostsNoOtherKernelItsTypes) {
  const ObjectCode code = compile(R"(__device__ void both(int) {}
    extern "C" __global__ void both(float) {}
    extern "C" __global__ void k(int*) {})");
  EXPECT_EQ(code.kernel_types("k").declaration, "void (int*)");
}

TEST_F(KernelTypesTest, LongSymbolsKeepTheirTypes) {
  const std::string tag(1500, 'T');
  const std::string source = concat("struct ", tag, ";\ntemplate <class T> __global__ void k(const float*, T*) {}\n",
                                    "extern \"C\" __global__ void c(const float*, ", tag, "*) {}");
  const std::string name = concat("k<", tag, ">");
  const ObjectCode code = compile(source, {}, CodeType::cubin, {name});
  for (const Kernel& each : {Kernel(code, "c"), Kernel(ObjectCode(CodeType::cubin, code.code()), name)}) {
    EXPECT_EQ(each.signature().string(), concat(each.name(), "(float const*, ", tag, "*)"));
  }
}

TEST_F(KernelTypesTest, PointersToVectorsCheckTheirElements) {
  struct Case {
    const char* pointee;
    std::vector<const char*> good;
    std::vector<const char*> bad;
  };
  const std::vector<Case> cases{
      {"const float4", {"float32", "complex64"}, {"int32", "float64", "complex128"}},
      {"float3", {"float32"}, {"complex64", "int32"}},
      {"double2", {"float64", "complex128"}, {"int64", "float32"}},
      {"double4_32a", {"float64"}, {"float32"}},
      {"int2", {"int32", "uint32"}, {"int64", "float32"}},
      {"ulonglong2", {"int64"}, {"int32"}},
      {"uchar4", {"uint8", "uint32"}, {"int32", "float32"}},
      {"__half2", {"float16"}, {"bfloat16", "float32"}},
      {"__nv_bfloat162", {"bfloat16"}, {"float16"}},
      {"const float[4][2]", {"float32"}, {"float64"}},
  };
  Strings names;
  for (const Case& each : cases) names.push_back(concat("k<", each.pointee, ">"));
  const ObjectCode code =
      compile("#include <cuda_fp16.h>\n#include <cuda_bf16.h>\ntemplate <class T> __global__ void k(T*) {}", {},
              CodeType::cubin, names);
  for (const Case& each : cases) {
    const Kernel kernel(code, concat("k<", each.pointee, ">"));
    for (const char* type : each.good) EXPECT_EQ(refusal(kernel, array_of(DType::from_name(type))), "");
    for (const char* type : each.bad) {
      EXPECT_CONTAINS(refusal(kernel, array_of(DType::from_name(type))), "cupola.unchecked(x)") << each.pointee << type;
      EXPECT_EQ(refusal(kernel, marked_unchecked(array_of(DType::from_name(type)))), "");
    }
  }
}

TEST_F(KernelTypesTest, AnIntegerGetsAnAddressOnlyWhereItIsOne) {
  const ObjectCode code = compile(R"(__device__ unsigned long long sink;
    extern "C" __global__ void count(unsigned long long n) { sink = n; }
    extern "C" __global__ void size(size_t n) { sink = n; }
    extern "C" __global__ void address(unsigned long long p) { *(float*)p = 1; })");
  const ObjectCode bare(CodeType::ptx, code.code());
  const DType int64 = dtype_of<std::int64_t>();
  for (const Kernel& count : {Kernel(code, "count"), Kernel(bare, "count"), Kernel(code, "size")}) {
    EXPECT_CONTAINS(refusal(count, array_of(int64, true)), "pass its value");
    EXPECT_CONTAINS(refusal(count, array_of(kFloat)), "pass a number");
    EXPECT_EQ(refusal(count, marked_unchecked(array_of(int64, true))), "");
  }
  for (const Kernel& address : {Kernel(code, "address"), Kernel(bare, "address")}) {
    for (const Argument& each : {array_of({}), array_of(int64), array_of(kFloat, true)})
      EXPECT_EQ(refusal(address, each), "");
  }
  EXPECT_EQ(refusal(Kernel(code, "count"), array_of({})), "");
  EXPECT_CONTAINS(refusal(Kernel(code, "address"), array_of(int64, true)), "pass its value");
  EXPECT_EQ(refusal(Kernel(bare, "address"), array_of(int64, true)), "");
}

TEST_F(KernelTypesTest, APointerRefusesACount) {
  const ObjectCode code = compile(R"(extern "C" __global__ void k(float* x) { *x = 1; })");
  for (const Kernel& each : {Kernel(code, "k"), Kernel(ObjectCode(CodeType::ptx, code.code()), "k")}) {
    for (const int count : {1, 4, 4096, 1000000}) {
      EXPECT_CONTAINS(refusal(each, Argument::of_integer(count)), "no memory is at that address");
    }
    EXPECT_EQ(refusal(each, Argument::of_integer(0)), "");
    EXPECT_EQ(refusal(each, Argument::of_integer(buffer.handle())), "");
  }
}

constexpr const char* kStructs = R"(
#define T float
struct Pair { int a; T b; };
struct Mixed { float a; float2 v; const Pair* p; union { int i; float f; }; bool flag; };
#pragma pack(push, 1)
struct Packed { char c; double d; };
#pragma pack(pop)
struct Made { float x; __device__ Made() {} };
struct Bits { int a : 3, b : 4; float c; };
struct Long { float w[300]; };
struct Refers { int& r; };
template <class U> __global__ void k(U) {}
__global__ void plain(Pair) {}
)";

TEST_F(KernelTypesTest, TheCompilerListsMembersWhereItCan) {
  const Strings unknown{"k<Made>", "k<Bits>", "k<Long>", "k<Refers>"};
  Strings names{"k<Mixed>", "&k<Packed>"};
  names.insert(names.end(), unknown.begin(), unknown.end());
  for (const ProgramOptions& options : {ProgramOptions{}, {.debug = true, .std = "c++14"}}) {
    const ObjectCode code = compile(kStructs, options, CodeType::ptx, names);
    const auto members = [&](const std::string& name) { return code.kernel_types(code.symbol(name)).members; };
    using List = std::vector<StructMember>;
    EXPECT_EQ(members("k<Mixed>").at(0),
              (List{{0, kFloat}, {8, kFloat}, {12, kFloat}, {16, dtype_of<std::uint64_t>()}, {28, dtype_of<bool>()}}));
    EXPECT_EQ(members("&k<Packed>").at(0), (List{{0, dtype_of<std::int8_t>()}, {1, dtype_of<double>()}}));
    EXPECT_EQ(members("_Z5plain4Pair").at(0), (List{{0, kInt}, {4, kFloat}}));
    for (const std::string& name : unknown) EXPECT_TRUE(members(name).empty()) << name;
    EXPECT_THAT(code.code() + code.info().log, Not(HasSubstr("cupola_probe")));
  }
  const ObjectCode linked = Linker({compile(kStructs, {}, CodeType::ltoir)}, {.arch = "sm_90"}).link();
  EXPECT_EQ(Kernel(linked, "plain").signature().parameters()[0].members.size(), 2U);
  for (const char* standard : {"c++03", "c++11"}) EXPECT_EQ(compile(kStructs, {.std = standard}).kernels().size(), 1U);
}

TEST_F(KernelTypesTest, StructsAreCheckedMemberByMember) {
  const Kernel pair = kernel(kStructs, "plain");
  EXPECT_EQ(refusal(pair, record(8, {{0, dtype_of<unsigned>()}, {4, kFloat}})), "");
  EXPECT_EQ(refusal(pair, record(8, {{0, {DType::opaque, 8, 8}}})), "");
  EXPECT_CONTAINS(refusal(pair, record(8, {{0, kFloat}, {4, kInt}})),
                  "at byte 0 the kernel has int32 and the argument has float32");
  EXPECT_CONTAINS(refusal(pair, record(8, {{0, kInt}})),
                  "at byte 4 the kernel has float32 and the argument has padding");
  EXPECT_EQ(refusal(pair, marked_unchecked(record(8, {{0, kFloat}, {4, kInt}}))), "");

  // With nothing but a symbol, a vector's elements are still known.
  const ObjectCode bare(CodeType::cubin, compile(kStructs, {}, CodeType::cubin, {"k<float3>"}).code());
  EXPECT_CONTAINS(refusal(Kernel(bare, "k<float3>"), record(12, {{0, kInt}, {4, kInt}, {8, kInt}})), "at byte 0");
}

}  // namespace
}  // namespace cupola
