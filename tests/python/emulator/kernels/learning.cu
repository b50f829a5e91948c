#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class Combine>
__device__ float over_warp(float value, Combine combine) {
  for (int step = 16; step > 0; step /= 2) value = combine(value, __shfl_xor_sync(0xffffffff, value, step));
  return value;
}

__device__ float warp_sum(float value) {
  return over_warp(value, [](float a, float b) { return a + b; });
}

// A warp for each row.
__global__ void softmax(const float* x, float* y, int width) {
  const int start = (blockIdx.x * blockDim.y + threadIdx.y) * width;
  float largest = -3e38f, sum = 0;
  for (int i = threadIdx.x; i < width; i += 32) largest = fmaxf(largest, x[start + i]);
  largest = over_warp(largest, [](float a, float b) { return fmaxf(a, b); });
  for (int i = threadIdx.x; i < width; i += 32) sum += __expf(x[start + i] - largest);
  sum = warp_sum(sum);
  for (int i = threadIdx.x; i < width; i += 32) y[start + i] = __fdividef(__expf(x[start + i] - largest), sum);
}

// A warp for each row of 64.
__global__ void layer_norm(const half2* x, half2* y) {
  const int i = blockIdx.x * 32 + threadIdx.x;
  const half2 centred = x[i] - __float2half2_rn(warp_sum(__low2float(x[i]) + __high2float(x[i])) / 64);
  const float2 squares = __half22float2(centred * centred);
  y[i] = centred * __float2half2_rn(rsqrtf(warp_sum(squares.x + squares.y) / 64));
}

__global__ void gelu(const nv_bfloat162* x, nv_bfloat162* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float2 value = __bfloat1622float2(x[i]);
  y[i] = x[i] * __floats2bfloat162_rn(normcdff(value.x), normcdff(value.y));
}

constexpr int kHead = 16, kKeys = 32;

// Causal attention with a running softmax. Each thread has one query, and keys come in tiles.
__global__ void attention(const float* queries, const float* keys, const float* values, float* out) {
  __shared__ float key[kKeys][kHead], value[kKeys][kHead];
  const int row = blockIdx.x * kKeys + threadIdx.x;
  float sums[kHead] = {}, largest = -3e38f, total = 0;
  for (int tile = 0; tile <= blockIdx.x; ++tile) {
    for (int i = threadIdx.x; i < kKeys * kHead; i += kKeys) {
      key[i / kHead][i % kHead] = keys[tile * kKeys * kHead + i];
      value[i / kHead][i % kHead] = values[tile * kKeys * kHead + i];
    }
    __syncthreads();
    for (int j = 0; j < kKeys && tile * kKeys + j <= row; ++j) {
      float score = 0;
      for (int d = 0; d < kHead; ++d) score += queries[row * kHead + d] * key[j][d] * rsqrtf(kHead);
      const float raised = fmaxf(largest, score), decay = expf(largest - raised), weight = expf(score - raised);
      for (int d = 0; d < kHead; ++d) sums[d] = sums[d] * decay + weight * value[j][d];
      total = total * decay + weight;
      largest = raised;
    }
    __syncthreads();
  }
  for (int d = 0; d < kHead; ++d) out[row * kHead + d] = sums[d] / total;
}

// Neighbouring halves of one word are updated by different threads.
__global__ void scatter_add(const int* rows, const half* x, half* sums, nv_bfloat16* coarse_sums) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&sums[rows[i]], x[i]);
  atomicAdd(&coarse_sums[rows[i]], __float2bfloat16(x[i]));
}

__global__ void quantized_product(const int* weights, const int* x, int words, signed char* y) {
  int sum = 0;
  for (int i = 0; i < words; ++i) sum = __dp4a(weights[threadIdx.x * words + i], x[i], sum);
  y[threadIdx.x] = max(-128, min(127, __float2int_rn(sum / 256.0f)));
}
