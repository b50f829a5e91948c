#include "ptx/analysis.hpp"

#include <random>

#include "cupola/compiler/program.hpp"
#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

using Role = ParameterUse::Role;
using Store = ParameterUse::Store;

/// A letter for each parameter: r if nothing is stored through it, and otherwise w.
std::string letters(const std::vector<ParameterUse>& uses) {
  std::string result;
  for (const ParameterUse& use : uses) result += use.store == Store::none ? 'r' : 'w';
  return result;
}

/// For a kernel with its two parameters in %a and %b.
std::vector<ParameterUse> uses_in(std::string_view body, std::string_view before = "") {
  const std::string text =
      concat(".version 8.0\n.target sm_90\n", before, ".visible .entry k(.param .u64 a, .param .u64 b) {",
             "ld.param.u64 %a, [a]; ld.param.u64 %b, [b];\n", body, "\nret; }");
  return ptx::analyze_parameters(ptx::syntax::parse(text)).back();
}

TEST(PtxAnalysis, FindsEachWayToStore) {
  for (const char* body : {
           "st.global.u32 [%a+4], %r;",
           "@!%p st.volatile.v2.u32 [%a+-8], {%r, %s};",
           "atom.global.add.u32 %r, [%a], 1;",
           "atom.cas.b64 _, [%a], %x, %y;",
           "red.relaxed.gpu.global.add.L2::cache_hint.f32 [%a], %f, %policy;",
           "multimem.st.global.f32 [%a], %f;",
           "discard.global.L2 [%a], 128;",
           "wmma.store.d.sync.aligned.row.m16n16k16.global.f32 [%a], {%f, %g}, %r;",
           "cp.async.bulk.global.shared::cta.bulk_group [%a], [%r], 16;",
           "cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%a], [%r], 16;",
           "mov.b64 %m, a; cvta.param.u64 %m, %m; cp.async.bulk.tensor.2d.global.shared::cta [%m, {%x, %y}], [%r];",
           "sust.b.1d.b32.trap [%a, {%x}], {%r};",
           "tensormap.replace.tile.rank.global.b1024.b32 [%a], 1;",
           "later.generation %r, %a;",
           "selp.b64 %c, %a, 0, %p; and.b64 %d, %c, -16; st.u8 [%d], 0;",
           "$L: st.u8 [%c], 0; mov.b64 %c, %a; bra $L;",
           "mov.b64 {%l, %h}, %a; shfl.sync.idx.b32 %m|%p, %h, 0, 31, -1; mov.b64 %c, {%l, %m}; st.u8 [%c], 0;",
           "shr.u64 %c, %a, 32; and.b64 %d, %c, 255; shl.b64 %e, %d, 32; st.u8 [%e], 0;",
           "and.b64 %c, %a, 1+0xffffffffffff; st.u8 [%c], 0;",
           "st.local.u64 [%x], %a; ld.u64 %c, [%y]; st.u8 [%c], 0;",
           "st.u64 [%x], %a; ld.shared.u64 %c, [%y]; st.u8 [%c], 0;",
           "atom.global.exch.b64 %z, [%x], %a; ld.global.nc.u64 %c, [%y]; st.u8 [%c], 0;",
           "st.global.u64 [%x], %a; cp.async.ca.shared.global [%r], [%x], 8; ld.shared.u64 %c, [%r]; st.u8 [%c], 0;",
           "mov.b64 %m, a; cvta.param.u64 %n, %m; ld.u64 %c, [%n]; st.u8 [%c], 0;",
           "{ .param .b64 p; st.param.b64 [p+0], %a; call.uni elsewhere, (p); }",
           "{ .param .b64 p; st.param.b64 [p], %a; f: .callprototype ()_ (.param .b64 _); call %fn, (p), f; }",
           "st.local.u64 [%x], %a; call elsewhere;",
           ".param .b64 %P<2>; st.param.b64 [%P1], %a; call elsewhere, (%P1);",
           ".loc 1 2 3, function_name $L+4, inlined_at 1 5 6\nst.u8 [%a], 0;",
       }) {
    EXPECT_EQ(letters(uses_in(concat("ld.global.u32 %v, [%b];", body))), "wr") << body;
  }
  EXPECT_EQ(letters(uses_in(".unheard_of 1\nst.u8 [%a], 0;")), "ww");
}

TEST(PtxAnalysis, ReadsAreNotStores) {
  for (const char* body : {
           "ld.global.u64 %i, [%b]; add.s64 %c, %a, %i; st.u8 [%c], 0;",
           "setp.lt.u64 %p, %b, %a; selp.b64 %i, 0, 1, %p; add.s64 %c, %a, %i; st.u8 [%c], 0;",
           "neg.s64 %n, %b; and.b64 %i, %n, 15; add.s64 %c, %a, %i; st.u8 [%c], 0;",
           "bfe.u64 %i, %b, 2, 2; rem.u64 %j, %b, %n; add.s64 %k, %i, %j; add.s64 %c, %a, %k; st.u8 [%c], 0;",
           "cp.async.cg.shared.global [%r], [%b], 16; prefetch.global.L2 [%b]; st.u8 [%a], 0;",
           "cp.async.bulk.prefetch.L2.global [%b], 16; st.u8 [%a], 0;",
           "cp.async.bulk.tensor.1d.shared::cluster.global.tile [%r], [%b, {%x}], [%m]; st.u8 [%a], 0;",
           "wmma.load.a.sync.aligned.row.m16n16k16.f16 {%x, %y}, [%b], %r; st.u32 [%a], %x;",
           "st.local.u64 [%x], %b; ld.global.u64 %i, [%b]; add.s64 %c, %a, %i; st.global.u8 [%c], 0;",
       }) {
    EXPECT_EQ(letters(uses_in(body)), "wr") << body;
  }
}

TEST(PtxAnalysis, FollowsCallsAndKeepsTheirArgumentsApart) {
  const char* functions = R"(
    .func (.param .b64 r) same(.param .b64 p) { ld.param.u64 %x, [p]; st.param.b64 [r], %x; ret; }
    .func get(.param .b64 p) { ld.param.u64 %x, [p]; ld.u8 %y, [%x]; ret; }
    .func put(.reg .b64 p) { st.u8 [p], 0; call put, (p); ret; }
  )";
  EXPECT_EQ(letters(uses_in(R"({ .param .b64 p; st.param.b64 [p], %b; call get, (p); }
                               { .param .b64 p; .param .b64 r; st.param.b64 [p], %a; call (r), same, (p);
                                 ld.param.b64 %c, [r]; }
                               call put, (%c);)",
                            functions)),
            "wr");
}

TEST(PtxAnalysis, TellsAddressesFromNumbers) {
  const auto roles = [](const char* body) {
    const auto uses = uses_in(body);
    return std::pair(uses[0].role, uses[1].role);
  };
  EXPECT_EQ(roles("setp.eq.s64 %p, %b, 0; st.u8 [%a], 0;"), std::pair(Role::address, Role::unused));
  EXPECT_EQ(roles("ld.v2.u32 {%l, %h}, [%a]; mov.b64 %p, {%l, %h}; add.s64 %c, %p, %b; ld.u8 %x, [%c];"),
            std::pair(Role::address, Role::address_part));
  EXPECT_EQ(roles("st.u64 [%a], %b;"), std::pair(Role::address, Role::number));
  EXPECT_EQ(roles("shl.b64 %i, %b, 2; add.s64 %c, %a, %i; ld.u8 %x, [%c];"), std::pair(Role::address, Role::number));
  EXPECT_EQ(roles("add.s64 %c, %a, %b; ld.u8 %x, [%c];"), std::pair(Role::address_part, Role::address_part));
  EXPECT_EQ(roles("mov.u64 %t, table; add.s64 %c, %t, %b; ld.u8 %x, [%c]; tex.1d.v4.f32.s32 {%x}, [%a, {%i}];"),
            std::pair(Role::number, Role::address_part));
}

TEST(PtxAnalysis, AChainOfAnyLengthAndOrderIsFollowed) {
  constexpr int kLength = 20000;
  std::vector<std::string> lines;
  lines.reserve(kLength);
  for (int i = 0; i < kLength; ++i) lines.push_back(concat("add.s64 %r", i + 1, ", %r", i, ", 8;"));
  std::ranges::shuffle(lines, std::mt19937(1));  // NOLINT(bugprone-random-generator-seed)
  EXPECT_EQ(letters(uses_in(concat("st.u8 [%r", kLength, "], 0;", join(lines, "\n"), "mov.b64 %r0, %b;"))), "rw");
}

// Each kernel's name ends in what is expected of its parameters.
constexpr const char* kKernels = R"(
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#define KERNEL extern "C" __global__ void
struct Box { float* data; };
template <class T> __device__ __noinline__ T fetch(T* x, int i) { return x[i]; }
__device__ __noinline__ void put(float* x, float value) { *x = value; }
__device__ float* saved;

KERNEL gather_wrr(float* out, float* in, long* index) { out[index[threadIdx.x]] = in[index[threadIdx.x + 1]]; }
KERNEL helpers_wr(float* out, float* in) { put(out, fetch(in, threadIdx.x) + fetch(out, 0)); }
KERNEL prints_wr(float* out, float* in) { printf("%p %f", in, *in); assert(*in > 0); *out = 1; }
KERNEL optional_wr(float* out, float* in) { *out = in ? *in : 0; }
KERNEL peels_wr(float* out, float* in) { int head = (size_t)in / 4 % 4; out[head] = in[head]; }
KERNEL boxes_wr(Box out, Box in) { *out.data = *in.data; }
KERNEL table_rr(float** outs, float* in) { *outs[threadIdx.x] = *in; }
KERNEL counts_wr(int* bins, unsigned char* in) { atomicAdd(bins + in[threadIdx.x], 1); }
KERNEL assembly_wr(int* out, int* in) { asm volatile("st.global.u32 [%0], %1;" ::"l"(out), "r"(*in)); }
KERNEL picks_wwr(float* a, float* b, int* which) { float* both[4] = {a, b, a, b}; *both[*which] = 1; }
KERNEL shares_w(float* out) { __shared__ float* volatile slot; slot = out; __syncthreads(); *slot = 1; }
KERNEL saves_w(float* out) { saved = out; __syncthreads(); **(float* volatile*)&saved = 1; }
KERNEL indirect_wr(float* out, void (**call)(float*)) { (*call)(out); }
KERNEL cub_wr(float* out, float* in) {
  float items[4];
  cub::BlockLoad<float, 64, 4, cub::BLOCK_LOAD_VECTORIZE>().Load(in, items);
  *out = cub::BlockReduce<float, 64>().Sum(items);
}
)";

TEST(PtxAnalysis, ReadsWhatTheCompilerWrites) {
  for (const bool debug : {false, true}) {
    const ObjectCode code =
        Program(kKernels, {.name = "kernels.cu", .arch = "sm_90", .debug = debug, .lineinfo = !debug})
            .compile(CodeType::ptx);
    ASSERT_EQ(code.kernels().size(), 14U);
    for (const std::string& name : code.kernels()) {
      const std::string expected = name.substr(name.rfind('_') + 1);
      std::string found = letters(code.kernel_types(name).uses);
      // Unoptimised code keeps objects on its stack, where their pointers cannot be told apart.
      if (debug && (name == "boxes_wr" || name == "cub_wr" || name == "indirect_wr")) found.back() = 'r';
      EXPECT_EQ(found, expected) << name << (debug ? " with -G" : "");
    }
  }
}

}  // namespace
}  // namespace cupola
