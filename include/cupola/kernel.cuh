// For kernels. A source that Cupola compiles finds this header with no include path.

// Unlike #pragma once, a guard also holds between this file and the copy in the library.
#ifndef CUPOLA_KERNEL_CUH
#define CUPOLA_KERNEL_CUH

// These name types that CUDA 13 deprecates, and the warnings would bury the user's own.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1215, 1444
#include <cuda/std/limits>
#include <cuda/std/mdspan>
#pragma nv_diagnostic pop

namespace cupola {

/// An array with a shape and strides, as a kernel's parameter. `x(i, j)` is an element, and `x.extent(0)` a size.
template <class T, int Rank = 1, class Layout = cuda::std::layout_stride>
using view = cuda::std::mdspan<T, cuda::std::dextents<long long, Rank>, Layout>;

/// Combines `start` from each thread, and `value_at(i)` for each `i` below `count`, and gives the result to every
/// thread. All the threads of a block must call it. Unlike CUB's, it needs no block size at compile time.
template <class T, class ValueAt, class Combine>
__device__ T block_reduce(long long count, ValueAt value_at, T start, Combine combine) {
  __shared__ T parts[32];
  const unsigned threads = blockDim.x * blockDim.y * blockDim.z;
  const unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned lane = rank % 32;
  const unsigned lanes = min(32u, threads - (rank - lane));
  T value = start;
  for (long long i = rank; i < count; i += threads) value = combine(value, T(value_at(i)));
  for (unsigned step = 16; step > 0; step /= 2) {
    const T other = __shfl_sync(~0u >> (32 - lanes), value, min(lane + step, lanes - 1));
    if (lane + step < lanes) value = combine(value, other);
  }
  if (lane == 0) parts[rank / 32] = value;
  __syncthreads();
  value = parts[0];
  for (unsigned warp = 1; warp * 32 < threads; ++warp) value = combine(value, parts[warp]);
  __syncthreads();
  return value;
}

/// The type in which such values are combined: float for the 16-bit floats, and otherwise their own.
template <class T>
using widened = typename cuda::std::conditional<(sizeof(T) < sizeof(float)), float, T>::type;

/// The sum of `value_at(i)`.
template <class ValueAt>
__device__ auto block_sum(long long count, ValueAt value_at) {
  using T = widened<decltype(+value_at(0LL))>;
  return block_reduce(count, value_at, T(0), [](T a, T b) { return a + b; });
}

/// The largest `value_at(i)`, or a NaN if there is one.
template <class ValueAt>
__device__ auto block_max(long long count, ValueAt value_at) {
  using T = widened<decltype(+value_at(0LL))>;
  using Limits = cuda::std::numeric_limits<T>;
  static_assert(Limits::is_specialized, "use block_reduce for this type");
  const T least = Limits::has_infinity ? T(T(0) - Limits::infinity()) : Limits::lowest();
  return block_reduce(count, value_at, least, [](T a, T b) { return a > b || a != a ? a : b; });
}

}  // namespace cupola

#endif
