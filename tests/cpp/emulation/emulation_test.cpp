#include <cstdlib>

#include "compiler/emulation/image_ptx.hpp"
#include "cupola/compiler/cache.hpp"
#include "cupola/cupola.hpp"
#include "cupola/pathfinder/search.hpp"
#include "cupola/system/diagnosis.hpp"
#include "pathfinder/emulator.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

using compiler::find_ptx;

constexpr const char* kCount = R"(extern "C" __global__ void count(int* out, int n) {
  if (threadIdx.x <= n) out[threadIdx.x] = threadIdx.x + 1;
})";
constexpr const char* kCaller = R"(extern __device__ int next(int);
extern "C" __global__ void count(int* out, int n) { if (threadIdx.x <= n) out[threadIdx.x] = next(threadIdx.x); })";
constexpr const char* kCallee = "__device__ int next(int x) { return x + 1; }";

/// Has a new cache.
class EmulationTest : public testing::Test {
 protected:
  EmulationTest() {
    setenv("CUPOLA_CACHE", mkdtemp(cache.data()), 1);
    emulate();
  }
  ~EmulationTest() override {
    clear_emulator_fault();
    std::filesystem::remove_all(cache);
  }

  static ObjectCode build(const char* source, CodeType type, bool is_part = false) {
    return Program(source, {.name = "count.cu", .relocatable_device_code = is_part}).compile(type);
  }

  static std::vector<int> run(const ObjectCode& code, int n = 2) {
    const Stream stream = Device(0).create_stream();
    const auto out = upload(std::vector(3, 0), stream);
    launch(stream, {.grid = 1, .block = 32}, Kernel(code, "count"), out, n);
    return out.to_vector(stream);
  }

  std::string cache = std::filesystem::temp_directory_path() / "cupola-test-XXXXXX";
  const std::vector<int> counted{1, 2, 3};
};

TEST_F(EmulationTest, AFaultIsThrownWithItsLine) {
  const ObjectCode cubin = build(kCount, CodeType::cubin);
  EXPECT_EQ(run(cubin), counted);
  EXPECT_THAT(message_of<CudaError>([&] { run(cubin, 3); }),
              AllOf(StartsWith("CUDA_ERROR_ILLEGAL_ADDRESS: "), HasSubstr("count.cu:2"), Not(HasSubstr("sanitizer"))));
  EXPECT_EQ(finish_emulated_work(), "");
  clear_emulator_fault();
  EXPECT_EQ(run(cubin), counted);
}

TEST_F(EmulationTest, AFaultThatNoCallHasThrownIsGivenAtTheEnd) {
  const Stream stream = Device(0).create_stream();
  const auto out = upload(std::vector(3, 0), stream);
  const Kernel count(build(kCount, CodeType::cubin), "count");
  launch(stream, {.grid = 1, .block = 32}, count, out, 3);
  EXPECT_THAT(finish_emulated_work(), HasSubstr("count.cu:2"));
  clear_emulator_fault();
}

TEST_F(EmulationTest, LinesAreAddedOnlyWhereItWasChosen) {
  EXPECT_THAT(build(kCount, CodeType::ptx).code(), HasSubstr(".loc"));
  unsetenv("CUPOLA_DRIVER");
  EXPECT_THAT(build(kCount, CodeType::ptx).code(), Not(HasSubstr(".loc")));
}

TEST_F(EmulationTest, EachMixOfInputsLinks) {
  for (const CodeType caller : {CodeType::ptx, CodeType::cubin, CodeType::ltoir}) {
    for (const CodeType callee : {CodeType::ptx, CodeType::cubin, CodeType::ltoir}) {
      const Linker linker({build(kCaller, caller, true), build(kCallee, callee, true)}, {.arch = "sm_80"});
      EXPECT_EQ(run(linker.link()), counted) << to_string(caller) << " calls " << to_string(callee);
    }
  }
}

TEST_F(EmulationTest, AFatbinGivesItsNewestTargetThatRuns) {
  const ObjectCode fatbin = Program(kCount).compile_fatbin({"sm_75", "sm_90", "sm_80"});
  ASSERT_EQ(find_ptx(fatbin.code()).size(), 1);
  EXPECT_THAT(find_ptx(fatbin.code()).front().text, HasSubstr(".target sm_80"));
  EXPECT_EQ(run(fatbin), counted);
  EXPECT_ERROR(run(Program(kCount).compile_fatbin({"sm_90"})), CudaError, "sm_90");
}

TEST_F(EmulationTest, ACubinIsKnownByAllOfItsOwnBytesAndNoOthers) {
  std::string cubin = build(kCount, CodeType::cubin).code();
  EXPECT_EQ(find_ptx(cubin + std::string(100, 'x')), find_ptx(cubin));
  cubin.at(cubin.rfind("count.cu")) = 'm';
  EXPECT_TRUE(find_ptx(cubin).empty());
  EXPECT_THAT(message_of<CudaError>([&] { run(ObjectCode(CodeType::cubin, cubin)); }),
              AllOf(StartsWith("CUDA_ERROR_NO_BINARY_FOR_GPU: cannot load the cubin"), HasSubstr("PTX")));
  EXPECT_THROW(find_ptx(cubin.substr(0, cubin.size() / 2)), ValueError);
}

TEST_F(EmulationTest, ClearingTheCacheRemovesThePtxButNotFromThisProcess) {
  const ObjectCode cubin = build(kCount, CodeType::cubin);
  const auto files = [&] {
    return std::ranges::count_if(std::filesystem::recursive_directory_iterator(cache + "/ptx/entries"),
                                 [](const auto& entry) { return entry.is_regular_file(); });
  };
  EXPECT_EQ(files(), 1);
  EXPECT_EQ(clear_cache(), 1);
  EXPECT_EQ(files(), 0);
  EXPECT_EQ(run(cubin), counted);
}

TEST_F(EmulationTest, OptionsAreChecked) {
  EXPECT_TRUE(is_emulated());
  EXPECT_ERROR(emulate({.devices = 17}), ValueError, "devices must be from 0 to 16, not 17");
  Device(0).create_stream();
  EXPECT_ERROR(emulate({.checks = false}), StateError, "already started with CUPOLA_EMULATOR_CHECKS=on, not off");
}

TEST_F(EmulationTest, TheVariableConfinesTheSearchForTheDriver) {
  using namespace pathfinder;
  Environment environment{.variables = {{"CUPOLA_DRIVER", "emulated"}}, .system_root = "/nowhere"};
  EXPECT_EQ(search(Kind::library, "cuda", environment).found.value().path, emulator_folder() / "libcuda.so.1");
  EXPECT_THAT(search(Kind::library, "nvml", environment).explain(), HasSubstr("the emulated GPU does not have it"));

  environment.variables["CUPOLA_DRIVER"] = "";
  EXPECT_FALSE(search(Kind::library, "cuda", environment).found);
  EXPECT_THAT(search(Kind::library, "cuda", environment).explain(), HasSubstr("CUPOLA_DRIVER=emulated"));

  environment.variables["CUPOLA_DRIVER"] = "fake";
  EXPECT_ERROR(search(Kind::library, "cuda", environment), ValueError, R"(CUPOLA_DRIVER must be "emulated")");
}

TEST_F(EmulationTest, TheDoctorSaysSo) { EXPECT_THAT(system::diagnose().text(), HasSubstr("The GPU is emulated")); }

}  // namespace
}  // namespace cupola
