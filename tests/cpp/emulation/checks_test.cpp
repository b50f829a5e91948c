// Each check reports a wrong kernel, and passes the right one that is most like it.

#include "cupola/cupola.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

struct Case {
  const char* name;
  const char* wrong;
  const char* right;
  const char* report;
};

constexpr Case kCases[] = {
    {"SharedOverrun", "s[t + 1] = t; __syncthreads(); y[t] = s[t | 1];", "s[t] = t; __syncthreads(); y[t] = s[t | 1];",
     "out-of-bounds write"},
    {"Misaligned", "y[t] = *(int*)((char*)x + 2);", "y[t] = *(int*)((char*)x + 4);", "misaligned read"},
    {"SharedRace", "s[t] = t; y[t] = s[63 - t];", "s[t] = t; __syncthreads(); y[t] = s[63 - t];", "race on"},
    {"LanesInStep", "s[t] = t; y[t] = s[t ^ 1];", "s[t] = t; __syncwarp(); y[t] = s[t ^ 1];", "race on"},
    {"GlobalRace", "*x = t;", "*x = 7;", "race on"},
    {"UnwrittenBranch", "if (y[t] > 3) atomicAdd(x, 1);", "y[t] = t; if (y[t] > 3) atomicAdd(x, 1);",
     "decides a branch"},
    {"UnwrittenAddress", "y[t] = x[y[t] & 63];", "y[t] = x[x[t] & 63];", "is used as an address"},
    {"UnwrittenThroughMaths", "if (t) s[t] = t; __syncthreads(); y[t] = 9 * sinf(s[63 - t]);",
     "if (t) s[t] = t; __syncthreads(); y[t] = (t != 63) * int(9 * sinf(s[63 - t]));", "uninitialized value"},
    {"BitsNeverCleared", "y[t] |= 1 << x[t];", "struct F { unsigned a : 3; }; ((F*)y)[t].a = x[t];",
     "reaches the host"},
    {"BarrierGoneAround", "if (t < 32) { y[t] = 1; __syncthreads(); } x[t] += 1;",
     "if (t >= 32) { y[t] = 0; return; } s[t] = x[t]; __syncthreads(); y[t] = s[31 - t];", "never reach a barrier"},
    {"ShuffleInABranch", "if (t < 16) y[t] = __shfl_sync(~0u, t, 0); __syncthreads();",
     "if (t < 16) y[t] = __shfl_sync(0xffff, t, 0); __syncthreads();", "never reach a warp intrinsic"},
    {"Deadlock", "volatile int* f = s; *f = 0; __syncthreads(); while (!*f) {}",
     "volatile int* f = s; *f = 0; __syncthreads(); if (t == 63) *f = 1; while (!*f) {}", "deadlock"},
};

class Checks : public testing::TestWithParam<Case> {
 protected:
  Checks() { emulate(); }
  ~Checks() override { clear_emulator_fault(); }

  /// x holds zeros and y was never written. The body stands on line 3.
  static void run(const char* body) {
    const std::string source =
        concat("__global__ void k(int* x, int* y) {\n__shared__ int s[64]; const int t = threadIdx.x;\n", body, "\n}");
    const Device gpu(0);
    const Stream stream = gpu.create_stream();
    const auto x = upload(std::vector(64, 0), stream);
    const auto y = allocate<int>(64, stream);
    launch(stream, {.grid = 1, .block = 64}, kernel(gpu, source, "k"), x, y);
    y.to_vector(stream);
  }
};

TEST_P(Checks, TheWrongKernelIsReportedAtItsLine) {
  EXPECT_THAT(message_of<CudaError>([] { run(GetParam().wrong); }),
              AllOf(HasSubstr(GetParam().report), HasSubstr("default_program:3 in kernel k")));
}

TEST_P(Checks, TheRightKernelPasses) {
  run(GetParam().right);
  EXPECT_EQ(finish_emulated_work(), "");
}

TEST_F(Checks, ALineThatHasReadManyUnwrittenAllocationsIsStillNamed) {
  std::string report;
  for (int i = 0; i < 300; ++i) {
    report = message_of<CudaError>([] { run("y[t] += 1;"); });
    clear_emulator_fault();
  }
  EXPECT_THAT(report, AllOf(HasSubstr("read of memory that was never written"), HasSubstr("default_program:3")));
}

INSTANTIATE_TEST_SUITE_P(Emulator, Checks, testing::ValuesIn(kCases), [](const auto& info) { return info.param.name; });

}  // namespace
}  // namespace cupola
