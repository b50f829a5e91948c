// When code is loaded and unloaded.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "compiler/compiler_test.hpp"
#include "compiler/image/object_code.hpp"
#include "cupola/launch/compile_kernel.hpp"
#include "cupola/support/text.hpp"

namespace cupola {
namespace {

constexpr const char* kSource = R"(
#define KERNEL(name) extern "C" __global__ void name(float* x)
__device__ float factor;
namespace { __global__ void put(float value) { factor = value; } }
KERNEL(get) { *x = factor; }
template <class T> __global__ void scale(T* x) { *x *= factor; }
)";

class LoadedCode : public CompilerTest {
 protected:
  static CUlibrary library(const Kernel& kernel) { return kernel.code().value().handle(); }
  static bool has_loaded() { return std::string(fake_ledger()).find("library") != std::string::npos; }
};

TEST_F(LoadedCode, KernelsOfOneSourceShareItsVariables) {
  for (const ProgramOptions& options : {ProgramOptions{}, {.debug = true}, {.no_cache = true}}) {
    CUlibrary first = library(kernel(kSource, "put", options));
    const Kernel get = kernel(kSource, "get", options);
    EXPECT_EQ(library(get), first);
    EXPECT_EQ(get.signature().string(), "get(float*)");
  }
  EXPECT_NE(library(kernel(kSource, "get", {.define_macro = {"A"}})), library(kernel(kSource, "get")));
}

TEST_F(LoadedCode, AnInstanceServesTheOtherKernelsToo) {
  CUlibrary first = library(kernel(kSource, "scale<float>"));
  EXPECT_EQ(library(kernel(kSource, "put")), first);
  EXPECT_EQ(kernel(kSource, "scale<int>").name(), "scale<int>");
}

TEST_F(LoadedCode, ARepeatedCallNeitherCompilesNorLoads) {
  setenv("CUPOLA_CACHE", "off", 1);
  CUkernel first = kernel(kSource, "get").handle();
  const auto misses = cache_info().misses;
  fake_reset();
  EXPECT_EQ(kernel(kSource, "get").handle(), first);
  EXPECT_EQ(cache_info().misses, misses);
  EXPECT_THAT(fake_calls(), Not(HasSubstr("cuLibrary")));
}

TEST_F(LoadedCode, AnEditedHeaderOrFileGivesNewCode) {
  write("k.cu", "#include \"t.h\"\nextern \"C\" __global__ void k(T* x) {}");
  for (const char* type : {"int", "float", "int"}) {
    write("t.h", concat("typedef ", type, " T;"));
    EXPECT_EQ(kernel_from_file(Device(0), "k.cu", "k").signature().string(), concat("k(", type, "*)"));
  }
  write("k.cu", "__global__ void k(double x) {}");
  EXPECT_EQ(kernel_from_file(Device(0), "k.cu", "k").signature().string(), "k(double)");
}

TEST_F(LoadedCode, ThreadsMeetInOneLibrary) {
  std::vector<CUlibrary> found(4);
  std::vector<std::jthread> threads;
  threads.reserve(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) {
    threads.emplace_back([&, i] { found[i] = library(kernel(Device(0), kSource, i % 2 ? "get" : "put")); });
  }
  threads.clear();
  EXPECT_THAT(found, testing::Each(found[0]));
}

TEST_F(LoadedCode, AForkedChildGetsAnError) {
  const Device gpu(0);
  kernel(gpu, kSource, "get");
  const pid_t child = fork();
  if (child == 0) _exit(message_of<CudaError>([&] { kernel(gpu, kSource, "get"); }).find("fork") == std::string::npos);
  int status = 1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(LoadedCode, OnlyCodeWithoutVariablesIsEverDropped) {
  const std::weak_ptr<const void> with_variables = kernel(kSource, "get").code()->share();
  const auto numbered = [](int number) {
    write("k.ptx", concat(".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k() { ret; } // ", number));
    return kernel_from_file(Device(0), "k.ptx", "k", {.arch = "compute_90"});
  };
  const std::weak_ptr<const void> oldest = numbered(0).code()->share();
  for (int number = 1; number < 256; ++number) numbered(number);
  EXPECT_FALSE(oldest.expired());
  numbered(256);
  EXPECT_TRUE(oldest.expired());
  EXPECT_FALSE(with_variables.expired());
}

TEST_F(LoadedCode, TellsWhichCodeHasVariables) {
  for (const CodeType type : {CodeType::ptx, CodeType::cubin}) {
    const auto has_variables = [&](const char* declaration) {
      const std::string source = concat(declaration, R"( __global__ void k() { printf("%d", x[threadIdx.x]); })");
      return compiler::facts_of(compile(source, {}, type)).has_variables;
    };
    for (const char* each : {"__device__ int x[4];", "__constant__ int x[4];", "__managed__ int x[4] = {1};"}) {
      EXPECT_TRUE(has_variables(each)) << each;
    }
    EXPECT_FALSE(has_variables("__shared__ int x[4];"));
  }
}

TEST_F(LoadedCode, ABorrowedKernelHoldsItsCode) {
  std::optional<Kernel> own = Kernel(compile(kFill, {}, CodeType::cubin), "fill");
  Kernel borrowed = Kernel::borrow(own->handle());
  own.reset();
  EXPECT_TRUE(has_loaded());
  EXPECT_EQ(borrowed.signature().string(), "fill(float*, float, int)");
  fake_reset();
  borrowed.close();
  EXPECT_FALSE(has_loaded());
  const std::string calls = fake_calls();
  EXPECT_LT(calls.find("cuThreadExchangeStreamCaptureMode"), calls.find("cuLibraryUnload"));
}

}  // namespace
}  // namespace cupola
