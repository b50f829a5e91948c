"""Source code that the compiler's tests share."""

FILL = """
extern "C" __global__ void fill(float* out, float value, int n) { if (threadIdx.x < n) out[threadIdx.x] = value; }
template <class T> __global__ void twice(T* x) { x[threadIdx.x] *= 2; }
"""

# The same `fill`, in two parts.
CALLER = """
extern __device__ float same(float);
extern "C" __global__ void fill(float* out, float value, int n) { if (threadIdx.x < n) out[threadIdx.x] = same(value); }
"""
HELPER = "__device__ float same(float x) { return x; }"

IR = """
target triple = "nvptx64-unknown-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-\
v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare float @__nv_fabsf(float)
define void @fill(float* %out, float %value, i32 %n) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %place = getelementptr float, float* %out, i32 %thread
  %same = call float @__nv_fabsf(float %value)
  store float %same, float* %place
  ret void
}
@llvm.used = appending global [1 x i8*] [i8* bitcast (void (float*, float, i32)* @fill to i8*)], section "llvm.metadata"
!nvvm.annotations = !{!0}
!0 = !{void (float*, float, i32)* @fill, !"kernel", i32 1}
!nvvmir.version = !{!1}
!1 = !{i32 2, i32 0, i32 3, i32 1}
"""
