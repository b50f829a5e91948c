#include <ar.h>
#include <elf.h>

#include <cstring>

#include "compiler/compiler_test.hpp"
#include "compiler/compressed_fatbin.hpp"

namespace cupola {
namespace {

constexpr const char* kCaller = R"(
extern __device__ int helper(int);
extern "C" __global__ void call(int* x) { *x = helper(*x); }
template <class T> __global__ void twice(T* x) { *x *= 2; }
)";
constexpr const char* kHelper = "__device__ int helper(int x) { return x + 1234; }";
constexpr const char* kMemory = R"(
__device__ char large[1 << 24];
__constant__ int table[4] = {1, 2, 3, 4};
extern "C" __global__ void k(int i) { __shared__ int s[10000]; s[i] = table[i]; __syncthreads(); large[i] = s[1]; }
)";

class LinkerTest : public CompilerTest {
 protected:
  static ObjectCode part(const char* source, CodeType target, const Strings& names = {}) {
    return compile(source, {.relocatable_device_code = true}, target, names);
  }

  /// Every shorter length must be refused, and before the driver sees it.
  static void expect_no_prefix_loads(const ObjectCode& whole, std::size_t lengths) {
    for (std::size_t length = 0; length < lengths; ++length) {
      ASSERT_THROW(ObjectCode(whole.type(), whole.code().substr(0, length)).handle(), CudaError) << length;
    }
    EXPECT_STREQ(fake_calls(), "");
  }
};

TEST_F(LinkerTest, NamesAndSignaturesSurviveEachRouteAndTheCache) {
  for (const CodeType format : {CodeType::cubin, CodeType::ptx, CodeType::ltoir}) {
    const std::vector inputs{part(kCaller, format, {"twice<int>"}), part(kHelper, format)};
    for (const bool cached : {false, true}) {
      EXPECT_EQ(cached, is_hit([&] {
                  const ObjectCode code = Linker(inputs, {.name = "whole"}).link();
                  EXPECT_EQ(code.kernels(), (Strings{"_Z5twiceIiEvPT_", "call"}));
                  EXPECT_EQ(code.symbol("twice<int>"), "_Z5twiceIiEvPT_");
                  EXPECT_EQ(code.kernel_types("call").declaration, "void (int*)");
                  EXPECT_EQ(code.name(), "whole");
                }));
    }
    EXPECT_FALSE(is_hit([&] { Linker(inputs, {.max_register_count = 32}).link(); }));
  }
}

TEST_F(LinkerTest, LtoInlinesAcrossInputsAndGivesEitherTarget) {
  const Linker linker({part(kCaller, CodeType::ltoir), part(kHelper, CodeType::ltoir)});
  const std::string ptx = linker.link(CodeType::ptx).code();
  EXPECT_CONTAINS(ptx, "1234");
  EXPECT_EQ(ptx.find("call.uni"), std::string::npos);
  EXPECT_EQ(linker.link().architectures(), Strings{"sm_90"});
  EXPECT_NE(linker.handle(), nullptr);
}

TEST_F(LinkerTest, AKernelDefinedTwiceFailsTheLink) {
  const std::vector inputs{part(kFill, CodeType::cubin), part(kFill, CodeType::ptx),
                           compressed_fatbin(part(kFill, CodeType::ptx))};
  for (const ObjectCode& first : inputs) {
    for (const ObjectCode& second : inputs)
      EXPECT_ERROR(Linker({first, second}).link(), CompileError, "fill is defined twice");
  }
  const ObjectCode lto = part(kFill, CodeType::ltoir);
  EXPECT_ERROR(Linker({lto, lto}).link(), CompileError, "multiply defined");
  EXPECT_ERROR(Linker({lto, inputs[0]}).link(), CompileError, "Multiple definition");

  for (const CodeType format : {CodeType::cubin, CodeType::ptx}) {
    const ObjectCode function = part(kHelper, format);
    EXPECT_ERROR(Linker({function, function}).link(), CompileError, "helper(int) is defined twice");
    const ObjectCode variable = part("__device__ int table[2] = {1, 2};", format);
    EXPECT_ERROR(Linker({variable, variable}).link(), CompileError, "table is defined twice");
  }

  const char* shared = R"(
    inline __device__ __noinline__ double divide(double x) { printf("x"); return sin(1 / x); }
    template <class T> __global__ void twice(T* x) { __shared__ T s[9]; s[*x] = 1; *x *= divide(s[1]); }
  )";
  for (const CodeType format : {CodeType::cubin, CodeType::ptx}) {
    const ObjectCode instance = part(shared, format, {"twice<int>"});
    EXPECT_EQ(Linker({instance, instance}).link().kernels(), Strings{"_Z5twiceIiEvPT_"});
  }
}

TEST_F(LinkerTest, ErrorsDemangleAndKeepTheLog) {
  const Linker linker({part(kCaller, CodeType::ptx)});
  for (int round = 0; round < 2; ++round)
    EXPECT_ERROR(linker.link(), CompileError, "Undefined reference to 'helper(int)'");
  EXPECT_CONTAINS(linker.error_log(), "_Z6helperi");
  EXPECT_ERROR(Linker({part(kFill, CodeType::cubin)}, {.arch = "sm_80"}), CompileError,
               "for sm_90, cannot be linked for sm_80");
  EXPECT_ERROR(Linker(std::vector<ObjectCode>()), ValueError, "at least one");
}

TEST_F(LinkerTest, TheLogsOfALinkThatSucceededOutlastClose) {
  Linker linked({part(kFill, CodeType::ptx)}, {.verbose = true});
  Linker unused({part(kFill, CodeType::ptx)});
  linked.link();
  linked.close();
  unused.close();
  EXPECT_CONTAINS(linked.info_log(), "fill");
  EXPECT_EQ(linked.error_log(), "");
  EXPECT_ERROR(unused.info_log(), StateError, "closed");
}

TEST_F(LinkerTest, AFinishedCubinIsNotDroppedInSilence) {
  const ObjectCode finished = compile(kFill, {}, CodeType::cubin);
  EXPECT_EQ(Linker({finished}).link().kernels(), Strings{"fill"});
  EXPECT_ERROR(Linker({finished, part(kHelper, CodeType::cubin)}), CompileError, "relocatable_device_code");
}

TEST_F(LinkerTest, TheDriverLinksWhereAsked) {
  const std::vector inputs{part(kCaller, CodeType::cubin, {"twice<int>"}), part(kHelper, CodeType::ptx)};
  const Linker linker(inputs, {.max_register_count = 40, .backend = Backend::driver});
  EXPECT_EQ(linker.link().symbol("twice<int>"), "_Z5twiceIiEvPT_");
  EXPECT_EQ(linker.info_log(), "linked");
  EXPECT_CONTAINS(fake_calls(), "cuLinkCreate 90 40");
  EXPECT_ERROR(linker.link(CodeType::ptx), ValueError, "with nvJitLink");
  EXPECT_ERROR(Linker(inputs, {.split_compile = 2, .backend = Backend::driver}), ValueError, "lacks split_compile");
  EXPECT_ERROR(Linker({part(kFill, CodeType::ltoir)}, {.backend = Backend::driver}), CompileError,
               "LTO needs nvJitLink");
  EXPECT_ERROR(Linker({inputs[0], inputs[0]}, {.backend = Backend::driver}).link(), CompileError, "defined twice");
}

TEST_F(LinkerTest, WholeImagesOfEveryKindPassTheCheck) {
  for (const char* arch : {"sm_75", "sm_90a", "sm_120"}) {
    for (const bool relocatable : {false, true}) {
      const ProgramOptions options{
          .name = "k.cu", .arch = arch, .relocatable_device_code = relocatable, .debug = relocatable};
      EXPECT_EQ(compile(kMemory, options, CodeType::cubin).kernels(), Strings{"k"}) << arch;
      EXPECT_EQ(compile(kMemory, options, CodeType::ptx).kernels(), Strings{"k"}) << arch;
    }
  }
}

TEST_F(LinkerTest, BinariesCutAtAnyLengthAreRefused) {
  const ObjectCode fatbin = Program(kFill).compile_fatbin({"sm_80", "sm_90a", "compute_90", "sm_80"});
  EXPECT_EQ(fatbin.architectures(), (Strings{"sm_80", "sm_90", "compute_90"}));
  EXPECT_EQ(ObjectCode(CodeType::fatbin, fatbin.code()).kernel_types("fill").ptx, (Strings{"u64", "f32", "u32"}));
  for (const ObjectCode& whole : {compile(kFill, {}, CodeType::cubin), part(kFill, CodeType::cubin), fatbin,
                                  compressed_fatbin(part(kFill, CodeType::ptx))}) {
    expect_no_prefix_loads(whole, whole.code().size());
    const ObjectCode half(whole.type(), whole.code().substr(0, whole.code().size() / 2));
    EXPECT_ERROR(Linker({half}, {.arch = "sm_90"}), CompileError, "cut off");
  }
}

TEST_F(LinkerTest, ACubinWhoseTablesShareTheirBytesIsRefused) {
  std::string bytes = compile(kFill, {}, CodeType::cubin).code();
  Elf64_Ehdr elf{};
  bytes.copy(reinterpret_cast<char*>(&elf), sizeof elf);
  std::string table = bytes.substr(elf.e_shoff, elf.e_shnum * sizeof(Elf64_Shdr));
  Elf64_Shdr symbols{};
  for (std::size_t at = 0; symbols.sh_type != SHT_SYMTAB; at += sizeof symbols) {
    table.copy(reinterpret_cast<char*>(&symbols), sizeof symbols, at);
  }
  for (int i = 0; i < 1000; ++i, ++elf.e_shnum) table.append(reinterpret_cast<const char*>(&symbols), sizeof symbols);
  elf.e_shoff = bytes.size();
  bytes.replace(0, sizeof elf, reinterpret_cast<const char*>(&elf), sizeof elf);
  EXPECT_ERROR(ObjectCode(CodeType::cubin, bytes + table).kernels(), CudaError, "its sections overlap");
}

TEST_F(LinkerTest, PtxCutAtAnyLengthIsRefusedOrHasNoKernel) {
  const std::string ptx = compile(kFill).image();
  const std::size_t kernel_start = ptx.find(".visible") + std::strlen(".visible");
  for (std::size_t length = 0; length < ptx.rfind('}'); ++length) {
    try {
      EXPECT_EQ(ObjectCode(CodeType::ptx, ptx.substr(0, length)).kernels(), Strings()) << length;
      EXPECT_LT(length, kernel_start);
    } catch (const CudaError& error) {
      EXPECT_CONTAINS(error.what(), "CUDA_ERROR_INVALID_PTX: the ptx code cannot be used");
    }
  }
}

TEST_F(LinkerTest, HostObjectsAndArchivesAreLinkedAndChecked) {
  const std::string fatbin = compressed_fatbin(part(kHelper, CodeType::ptx)).code();
  const std::string names("\0.shstrtab\0__nv_relfatbin\0.nvFatBinSegment\0\0\0\0\0\0", 48);
  const Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_REL,
                          .e_machine = EM_X86_64,
                          .e_version = EV_CURRENT,
                          .e_shoff = sizeof(Elf64_Ehdr) + names.size() + fatbin.size(),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = 4,
                          .e_shstrndx = 1};
  const Elf64_Shdr sections[] = {
      {},
      {.sh_name = 1, .sh_type = SHT_STRTAB, .sh_offset = sizeof(header), .sh_size = names.size()},
      {.sh_name = 11, .sh_type = SHT_PROGBITS, .sh_offset = sizeof(header) + names.size(), .sh_size = fatbin.size()},
      {.sh_name = 26, .sh_type = SHT_PROGBITS}};
  const auto bytes_of = [](const auto& value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  const std::string object = bytes_of(header) + names + fatbin + bytes_of(sections);
  std::string member = "helper.o/       0           0     0     644     " + std::to_string(object.size());
  member.resize(sizeof(ar_hdr) - 2, ' ');
  const std::string archive = ARMAG + member + ARFMAG + object;

  for (const ObjectCode& whole : {ObjectCode(CodeType::object, object), ObjectCode(CodeType::library, archive)}) {
    EXPECT_EQ(Linker({part(kCaller, CodeType::cubin), whole}).link().kernels(), Strings{"call"});
    EXPECT_ERROR(whole.handle(), StateError, "link it into a cubin first");
    for (std::size_t length = SARMAG + 1; length < whole.code().size(); ++length) {
      ASSERT_THROW(ObjectCode(whole.type(), whole.code().substr(0, length)).image(), CudaError) << length;
    }
  }
}

TEST_F(LinkerTest, AnIncrementalLinkAndOneToLtoIrCanBeLinkedAgain) {
  for (const CodeType format : {CodeType::cubin, CodeType::ltoir}) {
    const ObjectCode half = Linker({part(kCaller, format)}, {.incremental = true}).link(format);
    EXPECT_EQ(half.type(), format);
    EXPECT_EQ(Linker({half, part(kHelper, format)}).link().kernels(), Strings{"call"});
  }
  EXPECT_ERROR(Linker({part(kHelper, CodeType::ptx)}).link(CodeType::ltoir), ValueError, "holds no LTO-IR");
}

}  // namespace
}  // namespace cupola
