#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>

// All matrices are square and in row-major order.

__global__ void tiled(const float* a, const float* b, float* c, int n) {
  __shared__ float left[16][16], right[16][16];
  const int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    right[y][x] = column < n && start + y < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

// cp.async fetches the next tiles while these are multiplied.
__global__ void double_buffered(const float* a, const float* b, float* c, int n) {
  __shared__ float left[2][16][16], right[2][16][16];
  const int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * 16 + x, row = blockIdx.y * 16 + y;
  const auto fetch = [&](int tile) {
    if (tile < n / 16) {
      __pipeline_memcpy_async(&left[tile % 2][y][x], &a[row * n + tile * 16 + x], 4);
      __pipeline_memcpy_async(&right[tile % 2][y][x], &b[(tile * 16 + y) * n + column], 4);
    }
    __pipeline_commit();
  };
  float sum = 0;
  fetch(0);
  for (int tile = 0; tile < n / 16; ++tile) {
    fetch(tile + 1);
    __pipeline_wait_prior(1);
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[tile % 2][y][k] * right[tile % 2][k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// Each thread keeps four by four results in registers.
__global__ void register_tiles(const float* __restrict__ a, const float4* __restrict__ b, float4* c, int n) {
  float4 sums[4] = {};
  for (int k = 0; k < n; ++k) {
    const float4 right = b[k * n / 4 + threadIdx.x];
    for (int i = 0; i < 4; ++i) {
      const float left = a[(4 * threadIdx.y + i) * n + k];
      sums[i] = {sums[i].x + left * right.x, sums[i].y + left * right.y, sums[i].z + left * right.z,
                 sums[i].w + left * right.w};
    }
  }
  for (int i = 0; i < 4; ++i) c[(4 * threadIdx.y + i) * n / 4 + threadIdx.x] = sums[i];
}

template <class Element, int kDepth, class Stored, class Sum>
__device__ void with_wmma(const Stored* a, const Stored* b, Sum* c, int n) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, kDepth, Element, row_major> left;
  fragment<matrix_b, 16, 16, kDepth, Element, row_major> right;
  fragment<accumulator, 16, 16, kDepth, Sum> sum;
  const int row = blockIdx.y * 16, column = blockIdx.x * 16;
  fill_fragment(sum, 0);
  for (int k = 0; k < n; k += kDepth) {
    load_matrix_sync(left, a + row * n + k, n);
    load_matrix_sync(right, b + k * n + column, n);
    mma_sync(sum, left, right, sum);
  }
  for (Sum& element : sum.x) element *= 2;
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}

// These give twice the product.
__global__ void wmma_half(const half* a, const half* b, float* c, int n) { with_wmma<half, 16>(a, b, c, n); }
__global__ void wmma_bfloat16(const nv_bfloat16* a, const nv_bfloat16* b, float* c, int n) {
  with_wmma<nv_bfloat16, 16>(a, b, c, n);
}
__global__ void wmma_tf32(const float* a, const float* b, float* c, int n) {
  with_wmma<nvcuda::wmma::precision::tf32, 8>(a, b, c, n);
}
__global__ void wmma_int8(const signed char* a, const signed char* b, int* c, int n) {
  with_wmma<signed char, 16>(a, b, c, n);
}

// A warp computes 16 by 8 results, with cp.async, ldmatrix and mma.
__global__ void mma_half(const half* a, const half* b, float* c, int n) {
  __shared__ __align__(16) half left[16][16], right[16][8];
  const int lane = threadIdx.x, row = blockIdx.y * 16, column = blockIdx.x * 8;
  const auto address = [](const half* place) { return (unsigned)__cvta_generic_to_shared(place); };
  float sum[4] = {};
  for (int k = 0; k < n; k += 16) {
    __pipeline_memcpy_async(&left[lane / 2][lane % 2 * 8], &a[(row + lane / 2) * n + k + lane % 2 * 8], 16);
    if (lane < 16) __pipeline_memcpy_async(right[lane], &b[(k + lane) * n + column], 16);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncwarp();
    unsigned x[4], y[2];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(address(&left[lane % 16][lane / 16 * 8])));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(y[0]), "=r"(y[1])
                 : "r"(address(right[lane % 16])));
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
    __syncwarp();
  }
  for (int i = 0; i < 4; ++i) c[(row + lane / 4 + i / 2 * 8) * n + column + lane % 4 * 2 + i % 2] = sum[i];
}

// At the matrix's edge, part of the tile is never written.
__global__ void transpose(const float* a, float* b, int n) {
  __shared__ float tile[32][33];
  const int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int y = threadIdx.y; y < 32; y += blockDim.y) {
    if (top + y < n && left + x < n) tile[y][x] = a[(top + y) * n + left + x];
  }
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += blockDim.y) {
    const float value = tile[x][y];
    if (left + y < n && top + x < n) b[(left + y) * n + top + x] = value;
  }
}

// Eight lanes share a row.
__global__ void sparse_product(const int* starts, const int* columns, const float* values, const float* x, float* y) {
  const int row = (blockIdx.x * blockDim.x + threadIdx.x) / 8, part = threadIdx.x % 8;
  float sum = 0;
  for (int i = starts[row] + part; i < starts[row + 1]; i += 8) sum += values[i] * __ldg(&x[columns[i]]);
  for (int step = 4; step > 0; step /= 2) sum += __shfl_xor_sync(0xffu << (threadIdx.x & 24), sum, step, 8);
  if (part == 0) y[row] = sum;
}

__global__ void cholesky(double* a) {
  const int column = threadIdx.x, row = threadIdx.y, n = blockDim.x;
  for (int k = 0; k < n; ++k) {
    const double pivot = sqrt(a[k * n + k]);
    __syncthreads();
    if (column == k) a[row * n + k] = row < k ? 0 : a[row * n + k] / pivot;
    __syncthreads();
    if (column > k && row >= column) a[row * n + column] -= a[row * n + k] * a[column * n + k];
    __syncthreads();
  }
}
