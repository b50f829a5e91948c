// Launches that are traced with abstract arrays, and run later.

#include "cupola/launch/tracing.hpp"

#include "compiler/compressed_fatbin.hpp"
#include "cupola/cupola.hpp"
#include "gpu/gpu_test.hpp"
#include "launch/xla_abi.hpp"

namespace cupola {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kSource = R"(
#include <cupola/kernel.cuh>
__constant__ float table[2];
__device__ const int kPrimes[] = {2, 3, 5};
struct Pair { int a, b; };
template <class T> __global__ void scale(T a, const T* x, cupola::view<T> y) {
  if (threadIdx.x < y.size()) y(threadIdx.x) = a * x[threadIdx.x];
}
__global__ void only_reads(int* x, int* y) { *y = kPrimes[*x] + table[0]; }
__global__ void numbers(long long* out, unsigned long long u, int i, bool b, Pair p, const int* none) {
  out[0] = u >> 60, out[1] = i, out[2] = b, out[3] = p.a - p.b, out[4] = !none, out[5] = gridDim.y * blockDim.z;
}
)";
constexpr const char* kCounter = "__device__ int calls; __global__ void count(int* x) { *x = ++calls; }";
constexpr std::int64_t kThree[] = {3};

template <class... Args>
std::vector<Argument> arguments(const Args&... args) {
  return {to_argument(args)...};
}

class Tracing : public GpuTest {
 protected:
  std::string record_scale() const {
    return record_launch(register_kernel(ops["scale"]), {}, WorkSize(3), arguments(2.0, input, output));
  }

  const Module ops{kSource};
  const AbstractArray input{dtype_of<float>(), {3}, {}, true};
  const AbstractArray output{dtype_of<float>(), {3}};
  const AbstractArray integer{dtype_of<int>(), {1}};
};

TEST_F(Tracing, KeysTellModulesApartAndFindTheirKernels) {
  const std::string key = register_kernel(ops["only_reads"]);
  EXPECT_EQ(key, register_kernel(ops.kernel("only_reads")));
  EXPECT_EQ(key, register_module(ops) + "/only_reads");
  EXPECT_NE(key, register_kernel(Module(kSource)["only_reads"]));
  EXPECT_EQ(std::get<ModuleKernel>(registered_kernel(key)).module(), ops);
  const Kernel plain(*ops.kernel("only_reads").code(), "only_reads");
  EXPECT_EQ(std::get<Kernel>(registered_kernel(register_kernel(plain))), plain);
  EXPECT_THAT([] { registered_kernel("0x1.0/k"); }, ThrowsMessage<ValueError>(HasSubstr("another process")));
}

TEST_F(Tracing, OnlyALookupKeepsAModule) {
  std::optional<Module> named(kCounter), used(kCounter);
  const std::string first = register_module(*named), second = register_module(*used);
  registered_kernel(second + "/count");
  named = used = std::nullopt;
  EXPECT_THROW(registered_module(first), ValueError);
  EXPECT_THAT(registered_module(second).kernel_names(), ElementsAre("count"));
}

TEST_F(Tracing, EffectsAreWhatTheCodeWrites) {
  const LaunchEffects scaled = trace_effects(ops["scale"], arguments(2.0, output, output), gpu());
  EXPECT_THAT(scaled.is_written, ElementsAre(false, false, true));
  const LaunchEffects read = trace_effects(ops["only_reads"], arguments(integer, integer), gpu());
  EXPECT_THAT(read.is_written, ElementsAre(false, true));
  EXPECT_EQ(scaled.unseen_memory + read.unseen_memory, "");
  EXPECT_THROW(trace_effects(ops["only_reads"], arguments(integer), gpu()), TypeError);
}

TEST_F(Tracing, MemoryBesidesTheArraysIsNoticedAndNotRecorded) {
  const Module source(R"(
    struct Box { int* p; };
    __global__ void boxed(Box box, int* x) { *x = *box.p; }
    __global__ void first(int* const* rows, int* x) { *x = **rows; }
    __global__ void cast(const long long* rows, size_t at, int* x) { *x = ((const char*)*rows)[at]; }
    __global__ void gather(const long long* at, const char* from, int* x) { *x = from[*at]; })");
  const Module table("__constant__ int* rows[2]; __global__ void row(int i, int* x) { *x = *rows[i]; }");
  const AbstractArray wide(dtype_of<long long>(), {1}, {}, true), bytes(dtype_of<std::int8_t>(), {1}, {}, true);
  const auto check = [&](const ModuleKernel& kernel, const char* text, const auto&... args) {
    EXPECT_THAT(trace_effects(kernel, arguments(args...), gpu()).unseen_memory, HasSubstr(text));
    EXPECT_THAT([&] { record_launch(register_kernel(kernel), {}, std::nullopt, arguments(args...)); },
                ThrowsMessage<ValueError>(HasSubstr(text)));
  };
  int* const address = reinterpret_cast<int*>(1LL << 40);
  check(Module(kCounter)["count"], "__device__ variable", integer);
  check(ops["only_reads"], "raw address in argument 1", 1LL << 40, integer);
  check(ops["only_reads"], "raw address in argument 1", address, integer);
  check(source["boxed"], "raw address in argument 1", std::array{address}, integer);
  check(source["first"], "raw address in argument 1", wide, integer);
  check(source["cast"], "from an array or a variable", wide, 3, integer);
  check(table["row"], "from an array or a variable", 1, integer);
  const Kernel plain(*table.kernel("row").code(), "row");
  EXPECT_THAT(trace_effects(plain, arguments(1, integer), gpu()).unseen_memory, HasSubstr("or a variable"));
  // A later instance reaches the module's variables through pointers of Cupola's.
  const Module late("__constant__ int one = 1; template <class T> __global__ void set(T* x) { *x = one; }");
  late.variable("one");
  EXPECT_EQ(trace_effects(late["set"], arguments(integer), gpu()).unseen_memory, "");
  EXPECT_EQ(trace_effects(source["gather"], arguments(wide, bytes, integer), gpu()).unseen_memory, "");
}

TEST_F(Tracing, CompressedCodeMayHideAVariableWithAnAddress) {
  if (is_emulated()) GTEST_SKIP() << "the emulated GPU cannot read compressed code";
  const Program program("__constant__ int* row; __global__ void k(int* x) { *row = *x; }", {.arch = "sm_80"});
  const Kernel kernel(compressed_fatbin(program.compile(CodeType::ptx), "80"), "k");
  EXPECT_THAT(trace_effects(kernel, arguments(integer), gpu()).unseen_memory, HasSubstr("or a variable"));
}

TEST_F(Tracing, ARecordKeepsEveryKindOfArgument) {
  struct Pair {
    int a, b;
  };
  const std::string record =
      record_launch(register_kernel(ops["numbers"]), {.grid = {1, 1}, .block = 1}, std::nullopt,
                    arguments(AbstractArray(dtype_of<long long>(), {6}), UINT64_MAX, -7, true, Pair{9, 4}, nullptr));
  const auto out = zeros<long long>({6});
  gpu().sync();
  launch_recorded(record, stream().ref(), {}, std::array{RecordedArray{out.ptr(), out.shape()}});
  stream().sync();
  EXPECT_THAT(out.to_vector<long long>(), ElementsAre(15, -7, 1, 5, 1, 1));
  EXPECT_THROW(launch_recorded(record, stream().ref(), {}, std::array{RecordedArray{out.ptr(), kThree}}), ValueError);
  EXPECT_THROW(launch_recorded(record.substr(0, 60), stream().ref(), {}, {}), ValueError);
}

TEST_F(Tracing, RecordingChecksTheArgumentsAndTheirRoles) {
  const auto recording = [&](const std::string& key, const auto&... args) {
    return [=] { record_launch(key, {}, std::nullopt, arguments(args...)); };
  };
  const std::string key = register_kernel(ops["scale<float>"]);
  EXPECT_THAT(recording(key, 2.0, input, input), ThrowsMessage<ValueError>(HasSubstr("an input never changes")));
  EXPECT_THAT(recording(key, 2.0, output, output), ThrowsMessage<ValueError>(HasSubstr("never writes it")));
  EXPECT_THAT(recording(key, 2.0, input, integer), ThrowsMessage<TypeError>(HasSubstr("int32")));
  EXPECT_THAT(recording(key, 1e300, input, output), ThrowsMessage<OverflowError>(HasSubstr("does not fit")));
  EXPECT_THAT(recording(key, 2.0, zeros<float>({3}), output), ThrowsMessage<TypeError>(HasSubstr("framework's own")));
  EXPECT_THROW(launch(stream(), {}, ops["scale"], 2.0, input, output), TypeError);
}

TEST_F(Tracing, TheXlaHandlerRunsOnXlasStreamAndReportsErrors) {
  static std::string message;
  xla::Api api{};
  api.create_error = [](xla::ErrorRequest* request) -> void* { return &(message = request->message); };
  api.get_stream = [](xla::StreamRequest* request) -> void* {
    request->stream = request->context;
    return nullptr;
  };
  const auto x = array(std::vector<float>{1, 2, 3}), y = zeros<float>({3});
  gpu().sync();
  xla::Buffer from{.data = reinterpret_cast<void*>(x.ptr()), .rank = 1, .shape = kThree};
  xla::Buffer to{.data = reinterpret_cast<void*>(y.ptr()), .rank = 1, .shape = kThree};
  const std::string record = record_scale();
  xla::Text text{record.data(), record.size()};
  xla::Buffer* const buffers[] = {&from, &to};
  void* const attribute = &text;
  xla::CallFrame frame{.api = &api,
                       .context = stream().handle(),
                       .operands = {.count = 1, .items = buffers},
                       .results = {.count = 1, .items = buffers + 1},
                       .attributes = {.count = 1, .types = &xla::kStringAttribute, .values = &attribute}};
  const auto handler = reinterpret_cast<void* (*)(xla::CallFrame*)>(xla_handler());
  EXPECT_EQ(handler(&frame), nullptr);
  stream().sync();
  EXPECT_THAT(y.to_vector<float>(), ElementsAre(2, 4, 6));

  frame.operands.count = 0;
  EXPECT_NE(handler(&frame), nullptr);
  EXPECT_THAT(message, HasSubstr("other arrays"));
}

}  // namespace
}  // namespace cupola
